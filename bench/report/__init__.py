# SPDX-License-Identifier: GPL-2.0
"""The performance page and its plots, made from the record of a run."""
