# SPDX-License-Identifier: GPL-2.0
"""Run the coherence tests: on the release build, and then with each test's guards removed."""

import pytest
from machines import FAULTS, HOOKS, SWITCH_ON, on

from lab import build

PASSED, BROKEN, NOT_SHOWN, SKIPPED = range(4)
KILLED = 128 + 9
# How often a test may run before it must have shown its lazy path. A busy host can keep its threads
# from racing, and failed allocations can start its process on the kernel's own path.
TRIES = 12


def listed(program):
    """Map each of a program's tests to its guards."""
    rows = build.run(build.programs()[f"bin/{program}"]).splitlines()
    return {name: guards for name, _, guards in (row.partition(" ") for row in sorted(rows))}


GUARDS = listed("coherence")


def without_guards(name):
    """Unguarded, a stale store may land in the kernel's pages, and a record in the next test."""
    spoils = name.startswith("stale_store") or GUARDS[name] in ("RECORD", "EXIT")
    return pytest.param(name, marks=[pytest.mark.spoils_guest] if spoils else [])


def verdict(guest, command):
    """A run that never met its race shows nothing, and is repeated. A broken one never is."""
    for _ in range(TRIES):
        result = guest.attempt(command)
        if result.status != NOT_SHOWN:
            break
    if result.status == SKIPPED:
        pytest.skip(result.err)
    return result


@on("plain")
@pytest.mark.parametrize("name", GUARDS)
def test_holds(guest, name):
    result = verdict(guest, f"coherence {name}")
    assert result.status == PASSED, result.err


@pytest.mark.one_kernel
@on("nohz_debug")
@pytest.mark.parametrize("name", GUARDS)
def test_holds_with_pti_beside_a_tickless_peer(guest, name):
    test_holds(guest, name)


@pytest.mark.parametrize("name", listed("coherence32"))
def test_holds_in_a_32_bit_process(guest, name):
    result = verdict(guest, f"coherence32 {name}")
    assert result.status == PASSED, result.err


@on("unloaded")
def test_purges_hold_where_the_system_call_is_wrapped(guest):
    """That is the way on a kernel whose compiler has split do_madvise(), such as RHEL 9's."""
    guest.run(f"insmod /latr-test.ko rename=do_madvise,no_such_function; {SWITCH_ON}")
    assert "do_madvise" not in guest.run(f"cat {HOOKS}")
    for name in (
        "every_thread_reads_zeroes_at_once",
        "purge_across_holes_clears_each_mapping_and_reports_them",
        "bad_purges_fail_as_on_the_stock_kernel",
        "purged_private_file_mapping_reads_its_file_again",
    ):
        test_holds(guest, name)


@on("test_build")
@pytest.mark.parametrize("name", [without_guards(name) for name in GUARDS if GUARDS[name]])
def test_breaks_without_its_guard(guest, kernel, name):
    if (kernel.series, name) == ("RHEL-10.0", "rest_of_a_trimmed_huge_page_can_be_pinned"):
        pytest.skip("this kernel has an oops of its own when a pin's migration fails")
    others = GUARDS[name].rpartition(",")[0]
    if others:
        result = verdict(guest, f"echo {others} >{FAULTS}; coherence {name}")
        assert result.status == PASSED, f"the last guard alone does not hold: {result.err}"

    # Most of these faults are races, which a busy host can hide for a whole run.
    for _ in range(25):
        result = verdict(guest, f"echo {GUARDS[name]} >{FAULTS}; coherence {name}")
        if result.status in (BROKEN, KILLED):
            return
    pytest.fail(f"the test does not notice that its guard is gone: {result}")
