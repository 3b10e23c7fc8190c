# SPDX-License-Identifier: GPL-2.0
"""`make help` keeps up with the makefiles."""

import re

from lab.build import SOURCE, run


def test_help_describes_every_target():
    text = (SOURCE / "Makefile").read_text() + (SOURCE / "lab/targets.mk").read_text()
    rows = run("make", "--no-print-directory", "-C", SOURCE, "help").splitlines()
    assert [row[:18].strip() for row in rows] == re.findall(r"^([a-z][a-z -]*):", text, re.M)
    assert all(row[19].isalpha() for row in rows)
