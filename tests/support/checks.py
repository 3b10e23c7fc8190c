# SPDX-License-Identifier: GPL-2.0
"""Run the coherence checks, with their guards and without."""

from dataclasses import dataclass
from functools import cache

import pytest
from machines import FAULTS, KINDS
from retries import tries

from lab import build

PASSED, BROKEN, NOT_SHOWN, SKIPPED = range(4)
KILLED = 128 + 9
# How often a check may run before it must have shown its lazy path. Where CPUs run in parallel, a
# busy host can keep its threads from racing. Failed allocations can keep latr from its path.
TRIES = 12
# `make test-guards` holds each check to noticing that its guard is gone in nine runs of ten.
LEAST_RATE = 0.9
# So these many runs of the real build catch that regression 99 times in 100.
RUNS = 2


@dataclass(frozen=True)
class Check:
    """`needs_lab_cpu`: no program can see its fault, only the lab's CPU."""

    guards: str
    features: set[str]
    needs_lab_cpu: bool


@cache
def listed(program="coherence"):
    rows = build.run(build.programs()[f"bin/{program}"]).splitlines()
    return {
        name: Check(guards, set(features.split()), flag == "1")
        for name, guards, features, flag in (row.split(":") for row in sorted(rows))
    }


def guarded():
    """Unguarded, a stale store may land in the kernel's pages, and a record in the next test."""
    return [
        pytest.param(name, marks=[pytest.mark.spoils_guest])
        if name.startswith("stale_store") or check.guards in ("RECORD", "EXIT")
        else name
        for name, check in listed().items()
        if check.guards
    ]


def verdict(guest, command):
    """A run that never met its race shows nothing, and is repeated. A broken one never is."""
    reasons = []
    for _ in tries(TRIES, reasons):
        result = guest.attempt(command)
        if result.status != NOT_SHOWN:
            break
        reasons[:] = [result.err]
    if result.status == SKIPPED:
        pytest.skip(result.err)
    return result


def require_pass(guest, command, runs=RUNS):
    for _ in range(runs):
        result = verdict(guest, command)
        assert result.status == PASSED, result.err


def miss(guest, name, guards=None):
    """Run a check once without its guards, or these. Returns None if it fails, else its result."""
    check = listed()[name]
    with guest.dangling_allowed() as dangling:
        result = guest.attempt(f"echo {guards or check.guards} >{FAULTS}; coherence {name}")
        # What the run has left pending may dangle too, so drain it here.
        guest.run(KINDS["test_build"].reset)
    if result.status == SKIPPED:
        pytest.skip(result.err)
    noticed = dangling if check.needs_lab_cpu else result.status in (BROKEN, KILLED)
    return None if noticed else result
