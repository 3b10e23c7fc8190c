# SPDX-License-Identifier: GPL-2.0
"""The saving in IPIs, by /proc/interrupts. Times and instructions are for `make bench`."""

import pytest
from machines import EIGHT_CPUS, NOHZ_DEBUG, PLAIN, booted_with

from bench import apache, sample

LOOPS = ("anonymous", "file")


@pytest.fixture(autouse=True)
def no_other_guest(guests):
    guests.discard()


@pytest.mark.parametrize(
    ("machine", "companies", "calls", "share"),
    [
        pytest.param(PLAIN, ("threads", "everyone"), 5000, 0.01, id="2_cpus"),
        pytest.param(EIGHT_CPUS, ("threads", "everyone"), 1000, 0.01, id="8_cpus"),
        pytest.param(booted_with(PLAIN, NOHZ_DEBUG), ("threads",), 5000, 0.05, id="nohz_debug"),
    ],
)
def test_munmap_loops_stop_interrupting(kernel, machine, companies, calls, share):
    cases = [(operation, company) for operation in LOOPS for company in companies]
    with sample.boot(kernel, machine) as guest:
        stock = [sample.loop(*case, calls // 10)(guest) for case in cases]
        guest.run("latrctl enable")
        lazy = [sample.loop(*case, calls)(guest) for case in cases]
    for case, before, after in zip(cases, stock, lazy, strict=True):
        print(case, before, after)
        assert before["shootdowns"] > 0.1
        assert after["shootdowns"] <= share * before["shootdowns"], case


def test_apache_takes_fewer_shootdowns_and_serves_intact_bodies(kernel):
    with sample.boot(kernel, PLAIN, apache.files()) as guest:
        apache.start(guest)
        apache.load(2)(guest)
        [(stock, lazy)] = sample.compare(guest, [apache.load(5)], runs=1)
    print(stock, lazy)
    assert stock["shootdowns"] > 0.01
    assert lazy["shootdowns"] <= 0.1 * stock["shootdowns"]
