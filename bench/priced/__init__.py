# SPDX-License-Identifier: GPL-2.0
"""Priced time: counts from a guest, each times what it costs on this machine's own CPUs."""
