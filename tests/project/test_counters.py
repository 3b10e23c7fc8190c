# SPDX-License-Identifier: GPL-2.0
"""No counter of the module goes without a test, or without a line in the manual."""

import re

import pytest

from lab.build import SOURCE

# The self-test's stand-in, which has no file.
UNLISTED = {"nobody_reads"}


def text_of(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in SOURCE.glob(pattern))


@pytest.mark.parametrize("places", [("tests/**/*.py", "t*/**/checks/*.c"), ("docs/*.md",)])
def test_every_counter_is_named_in(places):
    shared = re.findall(r"\tX\(\w+, (\w+)\)", text_of("src/base/stats.h"))
    own = re.findall(r"^LATR_\w*COUNTER\((\w+)\)", text_of("src/**/*.c"), re.M)
    assert "ipis_sent" in shared and "munmap_deferred" in own
    assert not {*shared, *own} - UNLISTED - set(re.findall(r"\w+", text_of(*places)))
