# SPDX-License-Identifier: GPL-2.0
"""The kernels that the suite can run on, and what a guest of each must show first and last."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from machines import BALANCING, FEW_FEATURES, LATR

from lab import build, other_kernels

FAILSLAB = "/sys/kernel/debug/failslab"
FAIL_PAGES = "/sys/kernel/debug/fail_page_alloc"
KMEMLEAK = "/sys/kernel/debug/kmemleak"
UNPARKED = ("writeback", "zeropage", "protnone")
PLENTY = 1_000_000_000

# The debug kernel's drivers are built in, so this picks the allocations with latr on their stack.
AIM_AT_LATR = f"""
    echo 0 >{FAIL_PAGES}/min-order; echo N >{FAIL_PAGES}/ignore-gfp-highmem
    for injector in {FAILSLAB} {FAIL_PAGES}; do
        echo 0xffffffffa0000000 >$injector/require-start
        echo 0xffffffffff000000 >$injector/require-end
        echo 0 >$injector/verbose; echo {PLENTY} >$injector/times
    done"""
STOP_FAILING = f"echo 0 >{FAILSLAB}/probability; echo 0 >{FAIL_PAGES}/probability"

# latr wraps this fault. The huge page is the kernel's own allocation, and a test counts them.
SPARE_HUGE_FAULTS = f"""
    set -- $(grep -A1 ' do_huge_pmd_anonymous_page$' /proc/kallsyms)
    echo 0x$1 >{FAIL_PAGES}/reject-start; echo 0x$4 >{FAIL_PAGES}/reject-end"""

# kmemleak reports only what is five seconds old, and was the same in the scan before.
AUDIT = f"""
    {STOP_FAILING}
    [ ! -d /sys/module/latr ] || rmmod latr
    echo scan >{KMEMLEAK}; sleep 5; echo scan >{KMEMLEAK}
    ! grep . {KMEMLEAK} || exit
    grep 'debug_locks: *1' /proc/lockdep_stats"""


def fail_in_hooks(percent):
    """Once enabled, latr never waits for memory, so fail only the allocations that do not."""
    return f"""{AIM_AT_LATR}
        for injector in {FAILSLAB} {FAIL_PAGES}; do
            echo Y >$injector/ignore-gfp-wait; echo 12 >$injector/stacktrace-depth
            echo {percent} >$injector/probability
        done"""


def supports(*features):
    """A run proves nothing of a feature that is off. recycle is on only in its own tests."""
    return f"""
        if [ -d {LATR} ] && [ ! -e {FEW_FEATURES} ]; then
            for feature in {" ".join(features)}; do
                [ $feature != refill ] || ! grep -q page_poison=1 /proc/cmdline || continue
                grep -qx on {LATR}/features/$feature/state || {{ latrctl; exit 1; }}
            done
            grep -qx off {LATR}/features/recycle/state
        fi"""


@dataclass(frozen=True)
class Flavour:
    """`first` runs after a guest's setup, and `last` after its last test."""

    kernels: Callable[[str], list[build.Kernel]]
    first: str = ""
    last: str = ""
    # The names of coherence tests that do not apply.
    left_out: tuple[str, ...] = ()


# This kernel has no BTF, so the prototypes go unchecked on it.
#
# A test with NUMA balancing can fail here on a fault of 6.12's own. The tick queues a scan under
# the run queue's lock, and KASAN now and then allocates a page to record that call. Lockdep then
# reports "Invalid wait context" beneath task_tick_fair(), with no frame of latr's. Run it again.
DEBUG = Flavour(
    lambda wanted: [other_kernels.debug(series) for series in wanted.split() or ["6.12"]],
    supports("munmap", "dontneed", "refill", "numa", "reclaim", "migrate", *UNPARKED),
    AUDIT,
)


def just(kernel):
    """For one kernel that the command line names. It may lack what the limits page says."""
    lacks = ("protnone",) if kernel.series == "6.14" else ()
    features = supports("munmap", "dontneed", "refill", *sorted({*UNPARKED} - {*lacks}))
    parking = supports("numa", "reclaim", "migrate")
    return Flavour(lambda _: [kernel], f"{features}\nif [ -e {BALANCING} ]; then {parking}\nfi")


FLAVOURS = {
    "stock": Flavour(build.kernels),
    # This kernel has no NUMA balancing or huge pages, so the tests of those skip.
    "rt": Flavour(
        lambda _: [other_kernels.debian("rt-amd64")],
        f"grep -q PREEMPT_RT /proc/version {supports('munmap', 'dontneed', 'refill', *UNPARKED)}",
    ),
    "debug": DEBUG,
    "failing": replace(
        DEBUG,
        first=DEBUG.first + SPARE_HUGE_FAULTS + fail_in_hooks(20),
        last=f"{AUDIT}; [ $(cat {FAILSLAB}/times) -lt {PLENTY} ]",
        left_out=(
            # With no memory for its list of gaps or for a bin's index, latr rightly flushes.
            "mmap_is_steered_and_needs_no_flush",
            "kept_frames_yield_the_budget_to_a_recycled_unmap",
            # The set-up of these needs dozens of pages in a row.
            "page_ahead_of_a_run_that_stops_is_the_zero_page_again",
            "page_given_for_a_read_stays_in_no_batch_of_its_cpu",
            "store_to_a_page_ahead_of_a_run_reaches_every_thread",
        ),
    ),
}
