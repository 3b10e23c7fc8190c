# SPDX-License-Identifier: GPL-2.0
"""Under KVM's imitation of Hyper-V, where the kernel flushes other CPUs by a hypercall."""

import json

import pytest
from checks import miss, require_pass
from machines import DEFAULTS, FAULTS, HOOKS, SWITCH_ON
from retries import tries

from lab import build
from lab.nested import HYPERV, NestedGuest

TRACING = "/sys/kernel/tracing"
HYPERCALL = f"{TRACING}/events/hyperv/hyperv_mmu_flush_tlb_multi"
STEPS = 300
LOOP = f"patterns frame_chunk {STEPS}"
# Two layers of emulation are slow, so these are one of each kind.
CHECKS = (
    "mmap_after_munmap_sees_new_page",
    "retired_state_leaves_no_translation",
    "thread_never_outruns_its_own_munmap",
    "state_retires_although_its_target_never_sweeps",
    "every_thread_reads_zeroes_at_once",
    "store_to_a_page_ahead_of_a_run_reaches_every_thread",
    "stale_store_never_reaches_a_kept_frame",
)

running = {}


@pytest.fixture(scope="module", autouse=True)
def close_last_guest():
    yield
    while running:
        running.popitem()[1].close()


@pytest.fixture
def hyperv(kernel):
    if kernel not in running:
        while running:
            running.popitem()[1].close()
        files = build.programs() | {"latr-test.ko": build.module(kernel, test=True)}
        running[kernel] = NestedGuest(build.kernels("6.12")[0], kernel, files, HYPERV)
        running[kernel].run("dmesg | grep 'hypercall for remote TLB flush'; insmod /latr-test.ko")
    running[kernel].run(f"echo >{FAULTS}; {SWITCH_ON}; {DEFAULTS}")
    return running[kernel]


def hypercalls(guest):
    """Those of the loop's own process and of latr's workers, by the kernel's trace."""
    trace = guest.run(f"""
        echo >{TRACING}/trace; echo 1 >{HYPERCALL}/enable; {LOOP}
        echo 0 >{HYPERCALL}/enable; cat {TRACING}/trace""")
    return trace.count("hyperv_mmu_flush_tlb_multi:")


def test_munmap_stops_calling_the_host(hyperv):
    assert hyperv.run(f"grep -o '^[a-z]*_flush_tlb_multi' {HOOKS}") == "hyperv_flush_tlb_multi"
    lazy = hypercalls(hyperv)
    hyperv.run("latrctl disable")
    stock = hypercalls(hyperv)
    print(f"hypercalls for {STEPS} unmaps: {stock} on stock, {lazy} under latr")
    assert stock >= STEPS
    assert lazy < stock / 10


def test_forced_proof_is_a_hypercall(hyperv):
    name = "forced_proof_leaves_no_translation"
    require_pass(hyperv, f"coherence {name}")
    # QEMU empties the TLB at each exit from the inner guest, which can come in the check's window.
    attempts = tries(5, "the check did not notice")
    assert any(miss(hyperv, name, "TICK,SWITCH,HYPERCALL") is None for _ in attempts)


def test_ab_counts_hypercalls(hyperv):
    hyperv.run("latrctl disable")
    report = json.loads(hyperv.run(f"latrctl ab --json --runs 2 -- {LOOP}"))
    shootdowns = report["metrics"]["shootdowns"]
    assert min(shootdowns["stock"]["samples"]) >= STEPS > 10 * max(shootdowns["latr"]["samples"])


def test_verify_counts_hypercalls(hyperv):
    hyperv.run("latrctl disable")
    verify = "latrctl verify --json --seconds 1 --only 'mmap_after*'"
    # Exits can empty the TLB before each of its stale reads, and it is then rightly inconclusive.
    report = json.loads(hyperv.attempt(f"taskset -c 0,1 {verify}").out)
    assert {check["result"] for check in report["checks"].values()} == {"passed"}
    assert report["emulated"]
    sides = report["costs"]["munmap"]
    assert sides["stock"]["ipis"] > 0.9 > 5 * sides["latr"]["ipis"]
    assert "by a hypercall" in hyperv.attempt("latrctl doctor").out


@pytest.mark.parametrize("name", CHECKS)
def test_holds(hyperv, name):
    require_pass(hyperv, f"taskset -c 0,1 coherence {name}", runs=1)
