# SPDX-License-Identifier: GPL-2.0
"""The list of supported kernels in dkms.conf."""

import re
from collections import namedtuple

from lab import build

Row = namedtuple("Row", "series release form maker")
TEXT = re.search(r'LATR_KERNELS="(.*?)"', (build.SOURCE / "dkms.conf").read_text(), re.S)[1]
ROWS = [Row(*line.split(maxsplit=3)) for line in TEXT.strip().splitlines()]
SERIES = list(dict.fromkeys(row.series for row in ROWS))
