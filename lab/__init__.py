# SPDX-License-Identifier: GPL-2.0
"""Builds and QEMU guests. Everything here runs inside `lab/enter`."""
