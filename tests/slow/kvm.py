# SPDX-License-Identifier: GPL-2.0
"""Under KVM's paravirtual flush, with two vCPUs that take turns on one CPU.

There the kernel sends no IPI to a preempted vCPU, and has the host flush it before it next runs.
"""

import pytest
from machines import DEFAULTS, FAULTS, LATR, SWITCH_ON, stats
from retries import tries

from bench.harness.sample import loop
from lab import build
from lab.nested import NestedGuest

running = {}


@pytest.fixture(scope="module", autouse=True)
def close_last_guest():
    yield
    while running:
        running.popitem()[1].close()


@pytest.fixture
def nested(kernel):
    if kernel not in running:
        while running:
            running.popitem()[1].close()
        files = build.programs() | {"latr-test.ko": build.module(kernel, test=True)}
        running[kernel] = NestedGuest(build.kernels("6.12")[0], kernel, files)
        running[kernel].run("dmesg | grep 'KVM setup pv remote TLB flush'; insmod /latr-test.ko")
    running[kernel].run(f"echo >{FAULTS}; {SWITCH_ON}; {DEFAULTS}")
    return running[kernel]


def test_munmap_stops_interrupting(nested):
    """With no deadline, since a vCPU that is preempted for longer is rightly flushed."""
    nested.run(f"echo 0 >{LATR}/deadline_ms")
    lazy = loop("anonymous", "threads", 300)(nested)["shootdowns"]
    nested.run("latrctl disable")
    stock = loop("anonymous", "threads", 300)(nested)["shootdowns"]
    print(f"shootdowns for each call: {stock:.3f} on stock, {lazy:.3f} under latr")
    assert stock > 0.02
    assert lazy < stock / 5


def ipis_for_each_proof(guest):
    """A budget of a few pages makes latr force a proof every few calls, from two siblings."""
    before = stats(guest)
    guest.run(f"echo 16 >{LATR}/budget_kb")
    loop("anonymous", "threads", 1000)(guest)
    gained = {name: value - before[name] for name, value in stats(guest).items()}
    assert gained["forced_budget"] >= 10
    return gained["ipis_sent"] / gained["forced_budget"]


def test_forced_proof_does_not_wait_for_a_preempted_vcpu(nested):
    """Only one sibling can be running, so a second IPI for one proof went to a preempted vCPU."""
    guarded = ipis_for_each_proof(nested)
    nested.run(f"echo PREEMPTED >{FAULTS}")
    unguarded = ipis_for_each_proof(nested)
    print(f"IPIs for each proof: {guarded:.2f}, and {unguarded:.2f} without the guard")
    assert guarded < 1.1 < unguarded


def test_coherence_beside_a_preempted_peer(nested):
    """The peer has vCPU 1, and the loop on vCPU 2 takes half its time."""
    nested.run("taskset -c 2 sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $! >/tmp/hog")
    verify = "latrctl verify --features default,dontneed,prefault --seconds 1"
    # QEMU empties the TLB at each exit from the inner guest, so few stale entries last, or none.
    for _ in tries(3, "verify saw no stale entry"):
        result = nested.attempt(f"latrctl disable; taskset -c 0,1 {verify}", timeout=600)
        if "no stale TLB entry was seen" not in " ".join(result.out.split()):
            break
    nested.run("kill $(cat /tmp/hog)")
    print(result.out)
    assert result.status == 0, result.err
    assert "(emulated)" in result.out
