# SPDX-License-Identifier: GPL-2.0
"""The performance page, its tables and its plots, made from the record of a run."""
