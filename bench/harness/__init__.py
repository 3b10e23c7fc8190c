# SPDX-License-Identifier: GPL-2.0
"""What every part of the benchmark uses: guests, samples, tables and the record of a run."""
