# SPDX-License-Identifier: GPL-2.0
"""No counter of the module goes without a test, or without a line in the manual."""

import re

import pytest

from lab.build import SOURCE


def text_of(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in SOURCE.glob(pattern))


@pytest.mark.parametrize("places", [("tests/**/*.py", "t*/**/checks/*.c"), ("docs/*.md",)])
def test_every_counter_is_named_in(places):
    counters = set(re.findall(r"\t[A-Z]+\(\w+, (\w+)\)", text_of("src/base/stats.h")))
    assert {"ipis_sent", "fallback_busy", "migrate_parked"} <= counters
    assert not counters - set(re.findall(r"\w+", text_of(*places)))


def test_latrctl_explains_every_counter():
    counters = set(re.findall(r"\tX\(\w+, (?!forced_|kernel_)(\w+)\)", text_of("src/base/stats.h")))
    assert "steered" in counters
    assert not counters - set(re.findall(r'"(\w+)"', text_of("tools/latrctl/module/counters.c")))
