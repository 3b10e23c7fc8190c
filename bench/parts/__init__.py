# SPDX-License-Identifier: GPL-2.0
"""The measurements. catalogue.py lists them in the order in which they run."""
