# SPDX-License-Identifier: GPL-2.0
"""Make latr's allocations fail on the debug kernel. kmemleak checks each guest at its end."""

from dataclasses import replace
from pathlib import Path

import pytest
from flavours import AIM_AT_LATR, AUDIT, FAIL_PAGES, FAILSLAB, PLENTY, STOP_FAILING, fail_in_hooks
from machines import BALANCING, HOOKS, KINDS, LATR, OPT_IN, on, stats
from squeezing import STOP, WAIT

from lab.guest import Machine
from lab.initramfs import with_libraries

LOAD = "/kmod/insmod /latr.ko"
ENABLE = f"/bin/echo 1 >{LATR}/enabled"
# How many allocations fail in a row when memory runs out.
FAMINE = 5000
DEFAULT_STATES = f"$(ls features/*/state | grep -Ev '{'|'.join(OPT_IN)}')"

# These may wait for memory, and what the kernel allocates on their behalf may fail as well.
FAIL_ANY_KIND = f"""{AIM_AT_LATR}
    for injector in {FAILSLAB} {FAIL_PAGES}; do
        echo N >$injector/ignore-gfp-wait; echo 32 >$injector/stacktrace-depth
    done"""


def kmod():
    """Busybox's insmod would hide a failure, as it tries again with another system call."""
    return {**with_libraries("/usr/bin/kmod"), "kmod/insmod": Path("/usr/bin/kmod")}


# The lab's CPU needs a module of its own, whose allocation for latr's tracepoint would fail too.
KINDS["kmod"] = replace(KINDS["unloaded"], machine=Machine(), files=kmod)


def failures(guest):
    left = guest.run(f"cat {FAILSLAB}/times {FAIL_PAGES}/times").split()
    return sum(PLENTY - int(times) for times in left)


@pytest.fixture
def starve(guest):
    yield guest.run
    guest.run(STOP_FAILING)


def fail_one(guest, command, number):
    """Fail the command's allocation of this number. None if it makes fewer."""
    before = failures(guest)
    result = guest.attempt(f"sh -c 'echo {number} >/proc/self/fail-nth; exec {command}'")
    return result if failures(guest) > before else None


def run_out(guest, command, after):
    """Let the command and its workers have so many bytes of slab memory, and then none for long.

    Not for good, as the kernel's mas_store_gfp() tries without end once it has some of its nodes.
    """
    return guest.attempt(f"""
        echo {after} >{FAILSLAB}/space; echo {FAMINE} >{FAILSLAB}/times
        echo 100 >{FAILSLAB}/probability
        {command}; status=$?
        {STOP_FAILING}; echo {PLENTY} >{FAILSLAB}/times; exit $status""")


def starved_runs(request, guest, command, undo):
    """Run a command with one allocation failing after another, then with memory running out."""
    every = request.config.getoption("long")
    number = 1
    while result := fail_one(guest, command, number):
        yield result
        if not result.status:
            guest.run(undo)
        number += 1 if every else 1 + number // 4
    guest.run(undo)

    # kvmalloc() survives a single failure, and the self-test runs in a worker.
    assert not run_out(guest, command, PLENTY).status
    needed = PLENTY - int(guest.run(f"cat {FAILSLAB}/space"))
    guest.run(undo)
    steps = 100 if every else 8
    for step in range(steps):
        result = run_out(guest, command, needed * step // steps)
        yield result
        if not result.status:
            guest.run(undo)
    guest.run(f"echo 0 >{FAILSLAB}/space")


@on("kmod")
def test_load_without_memory_leaves_nothing(request, guest, starve):
    starve(FAIL_ANY_KIND)
    refused = 0
    for result in starved_runs(request, guest, LOAD, "rmmod latr"):
        if result.status:
            refused += 1
            assert "Cannot allocate memory" in result.err
            guest.run(f"for left in /sys/module/latr {LATR} /proc/latr_*; do [ ! -e $left ]; done")
        else:
            assert "unsupported" not in guest.run(f"cat {LATR}/features/*/state")
    assert refused >= 10


@on("kmod")
def test_enable_without_memory_changes_nothing(request, guest, starve):
    guest.run(LOAD)
    starve(FAIL_ANY_KIND)
    reasons = set()

    def runs():
        yield from starved_runs(request, guest, ENABLE, "latrctl disable")
        # Those steps may pass over the self-test, which needs little. Only it never waits.
        starve(fail_in_hooks(100))
        yield guest.attempt(ENABLE)
        guest.run(STOP_FAILING)

    for result in runs():
        states = set(guest.run(f"cd {LATR}; cat enabled {DEFAULT_STATES}").split())
        if result.status:
            reason = guest.run(f"cat {LATR}/error")
            reasons.add(reason)
            assert reason.endswith("free some memory and try again")
            assert (states, guest.run(f"cat {HOOKS} {LATR}/scope")) == ({"0", "off"}, "")
        else:
            assert states == {"1", "on"}
    assert any("self-test" in reason for reason in reasons), reasons
    guest.run("latrctl enable; coherence retired_state_leaves_no_translation")


@on("kmod")
def test_unload_frees_the_filters_that_a_starved_enable_could_not_empty(guest, starve):
    guest.run(LOAD)
    starve(FAIL_ANY_KIND)
    assert run_out(guest, ENABLE, 300_000).status
    guest.run(f"echo 0 >{FAILSLAB}/space; {AUDIT}")


@on("kmod")
def test_enable_outlasts_a_brief_lack_of_free_memory(guest, starve):
    guest.run(LOAD)
    starve(f"{fail_in_hooks(100)}; echo 0 >{FAIL_PAGES}/probability; echo 3 >{FAILSLAB}/times")
    guest.run(f"echo on >{LATR}/features/munmap/state")
    assert guest.run(f"cat {FAILSLAB}/times") == "0"


@on("kmod")
def test_self_test_blames_no_hook_for_a_failed_allocation(guest, starve):
    state = f"{LATR}/features/munmap/state"
    guest.run(LOAD)
    starve(f"{fail_in_hooks(50)}; echo 0 >{FAIL_PAGES}/probability")
    for _ in range(10):
        error = guest.run(f"echo on >{state} && echo off >{state} || cat {LATR}/error")
        assert not error or error.endswith("free some memory and try again")
    assert failures(guest)


def test_munmap_and_dontneed_without_memory_take_the_stock_path(guest, starve):
    starve(fail_in_hooks(100))
    before = stats(guest)
    guest.run("model 1 500")
    after = stats(guest)
    assert after["fallback_no_memory"] > before["fallback_no_memory"]
    for name in ("munmap_deferred", "dontneed_zeroed"):
        assert after[name] == before[name]


def test_numa_without_memory_scans_on_the_stock_path(guest, starve):
    starve(fail_in_hooks(100))
    before = stats(guest)["numa_deferred"]
    guest.run(f"""{WAIT}
        echo 1 >{BALANCING}; writers anonymous &
        rises numa_pte_updates 1000; rises numa_pages_migrated 100
        {STOP}""")
    assert stats(guest)["numa_deferred"] == before


def test_recycle_without_memory_flushes_at_once(guest, starve):
    """The process has its record by then, so it is the bin that can take no page."""
    guest.run(f"""{WAIT}
        echo on >{LATR}/features/recycle/state
        mixes /mnt/pages 64 600000 ii &
        rises recycle_reused 20
        {fail_in_hooks(100)}
        echo 1 >/proc/sys/vm/drop_caches; rises forced_recycle 50
        kill $!; wait; rm /mnt/pages""")
    assert failures(guest) >= 50
