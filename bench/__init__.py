# SPDX-License-Identifier: GPL-2.0
"""Workloads, and the measurements of them that docs/performance.md reports."""
