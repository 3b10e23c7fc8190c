# SPDX-License-Identifier: GPL-2.0
"""Unmodified Debian programs on their default settings, stock against latr."""
