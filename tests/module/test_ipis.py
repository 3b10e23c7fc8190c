# SPDX-License-Identifier: GPL-2.0
"""The saving in shootdowns, by /proc/interrupts. Times and instructions are for `make bench`."""

import pytest
from machines import LATR, SWITCH_ON, THP, can_park, on

from bench.harness.sample import loop, parse
from bench.workloads import apache, pressure


def check_savings(guest, cases):
    """Each case is a name, its workload under latr, that on stock, and the share that may stay.

    The guest's clock counts instructions, so a busy host changes no count, and one run decides.
    """
    guest.run("latrctl disable")
    stock = [workload(guest)["shootdowns"] for _, _, workload, _ in cases]
    guest.run(SWITCH_ON)
    for (name, workload, _, share), before in zip(cases, stock, strict=True):
        assert before > 0.01, f"{name} causes no shootdowns on the stock kernel"
        assert workload(guest)["shootdowns"] <= share * before, name


def loops(operations, company, share, calls, stock_calls):
    return [
        ((name, company), loop(name, company, calls), loop(name, company, stock_calls), share)
        for name in operations
    ]


def test_loops_apache_and_the_kernels_scanners_stop_interrupting(guest, kernel):
    guest.run("dd if=/dev/zero of=/mnt/large bs=1M count=12")
    apache.start(guest)
    # Its first requests start threads and copy pages, which latr leaves to the kernel.
    briefly = apache.load(kernel.slowdown, one_cpu=True)
    briefly(guest)
    cases = [
        *loops(("anonymous", "file", "purge"), "threads", 0.01, 3000, 300),
        *loops(("anonymous", "file", "purge"), "everyone", 0.01, 3000, 1000),
        *loops(("abandon",), "threads", 0.05, 2000, 300),
        ("Apache", apache.load(2 * kernel.slowdown, one_cpu=True), briefly, 0.1),
    ]
    parking = [
        ("swap", pressure.swap(8), pressure.swap(4), 0.05),
        ("eviction", *[pressure.evict("/mnt/large", 6, 8000)] * 2, 0.2),
        ("KSM", pressure.merge(4), pressure.merge(1), 0.02),
        ("AutoNUMA", pressure.numa(1), pressure.numa(1), 0.1),
    ]
    check_savings(guest, cases + parking if can_park(guest) else cases)
    apache.stop(guest)
    guest.run("rm /mnt/large")


def pattern(arguments, share):
    def workload(guest):
        return parse(guest.run(f"cd /mnt; patterns {arguments}"))

    return arguments, workload, workload, share


def test_patterns_of_real_programs_stop_interrupting(guest, kernel):
    cases = [pattern("two_writers 5", 0.04), pattern("purge_nodump 300", 0.05)]
    if not guest.attempt("[ -e /dev/kvm ]").status:
        cases.append(pattern("-k frame_chunk 500", 0.02))
    # Later kernels replace their huge zero page with a huge page.
    usual = guest.run(f"grep -so '[[].*]' {THP}/enabled | tr -d '[]'")
    if usual == "always" and kernel.version <= (6, 12):
        cases.append(pattern("zero_page_cow 1000", 0.1))
    check_savings(guest, cases)


def test_states_retire_after_munmap_has_dropped_its_lock(guest):
    event = "/sys/kernel/tracing/events/latr/latr_retire"
    stacks = guest.run(f"""
        echo >/sys/kernel/tracing/trace; echo stacktrace >{event}/trigger
        patterns frame_chunk 500 >/dev/null
        echo '!stacktrace' >{event}/trigger; cat /sys/kernel/tracing/trace""")
    assert stacks.count("=> task_work_run") >= 3
    assert "=> make_room" not in stacks


@pytest.mark.one_kernel
@on("8_cpus")
def test_loops_stop_interrupting_seven_siblings(guest):
    cases = [
        *loops(("anonymous", "file"), "threads", 0.01, 1000, 20),
        *loops(("anonymous", "file"), "everyone", 0.01, 600, 100),
    ]
    check_savings(guest, cases)


@on("nohz_debug")
def test_loops_seldom_interrupt_a_sibling_with_no_tick(guest):
    # Each deadline costs one IPI, and the debug kernel makes only a few calls in that time.
    guest.run(f"[ $SLOWDOWN = 1 ] || echo 1000 >{LATR}/deadline_ms")
    check_savings(guest, loops(("anonymous", "file"), "threads", 0.05, 2000, 200))
