# SPDX-License-Identifier: GPL-2.0
"""Loads that several parts and the tests run in a guest."""
