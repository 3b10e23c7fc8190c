# SPDX-License-Identifier: GPL-2.0
"""The Spin model of latr's protocol, and the program that checks it."""
