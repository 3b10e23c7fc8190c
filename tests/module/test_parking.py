# SPDX-License-Identifier: GPL-2.0
"""The kernel swaps, evicts, moves and merges pages while tests/c/writers.c checks every one."""

import pytest
from machines import BALANCING, ENABLE, KSM, can_park, on, stats
from retries import tries
from squeezing import STOP, WAIT

pytestmark = on("parallel")

LRU = "/sys/kernel/mm/lru_gen/enabled"
# The kernel's default comes last, and so stays.
ON_BOTH_LRUS = f"""
    for lru in $([ $(cat {LRU}) = 0x0000 ] && echo y n || echo n y); do
        echo $lru >{LRU}; rises reclaim_parked_ahead 500; rises pages_rescued 10; rises {{}} 500
    done"""
EVENTS = {
    "swap": "squeeze max anonymous" + ON_BOTH_LRUS.format("pswpin"),
    "eviction": "squeeze 0 file" + ON_BOTH_LRUS.format("workingset_refault_file"),
    "numa": f"""
        echo 1 >{BALANCING}; writers anonymous &
        rises numa_deferred 10; rises numa_pte_updates 1000; rises numa_pages_migrated 300""",
    "ksm": f"""
        echo 1 >{KSM}/run; writers mergeable &
        rises migrate_parked 500; rises cow_ksm 100""",
}


@pytest.fixture(autouse=True)
def kernel_can_park(guest):
    if not can_park(guest):
        pytest.skip("this kernel has no NUMA balancing, so latr parks nothing")


@pytest.mark.parametrize("event", EVENTS)
def test_no_wrong_byte_during(guest, event):
    guest.run(f"{WAIT}\n{EVENTS[event]}\n{STOP}", timeout=120)


def test_no_wrong_byte_during_compaction(guest, kernel):
    parks = kernel.series == "6.1"
    assert ("KSM only" in guest.run("latrctl status")) != parks
    before = stats(guest)["migrate_parked"]
    # Compaction leaves pages at the top of a zone alone, so a file takes those first.
    sizes = (16, 32, 64, 128, 200)
    for mib, _ in zip(sizes, tries(len(sizes), "compaction parked nothing"), strict=True):
        guest.run(f"""
            dd if=/dev/zero of=/tmp/filler bs=1M count={mib}
            writers anonymous &
            until [ $(ls /proc/$!/task | wc -l) = 3 ]; do kill -0 $!; done
            rm /tmp/filler; echo 1 >/proc/sys/vm/compact_memory
            {STOP}
        """)
        parked = stats(guest)["migrate_parked"] > before
        if parked or not parks:
            break
    assert parked == parks


def test_no_wrong_byte_during_rmmod(guest):
    """KSM can merge so much that reclaim ends, so it runs only in the middle."""
    guest.run(f"""
        {WAIT}
        echo 1 >{BALANCING}; squeeze max mergeable
        rises reclaim_parked_ahead 100; rises numa_deferred 1
        echo 1 >{KSM}/run; rises migrate_parked 1
        rmmod latr; {ENABLE}; echo 2 >{KSM}/run
        rises reclaim_parked_ahead 100
        {STOP}
    """)
