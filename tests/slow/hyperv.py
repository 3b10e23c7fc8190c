# SPDX-License-Identifier: GPL-2.0
"""Under KVM's imitation of Hyper-V, where the kernel flushes other CPUs by a hypercall."""

import json

import pytest
from checks import miss, require_pass
from machines import DEFAULTS, FAULTS, HOOKS, SWITCH_ON

from lab import build
from lab.nested import HYPERV, NestedGuest

TRACING = "/sys/kernel/tracing"
HYPERCALL = f"{TRACING}/events/hyperv/hyperv_mmu_flush_tlb_multi"
STEPS = 300
LOOP = f"patterns frame_chunk {STEPS}"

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
    assert "native_flush_tlb_multi" not in hyperv.run(f"cat {HOOKS}")
    lazy = hypercalls(hyperv)
    hyperv.run("latrctl disable")
    stock = hypercalls(hyperv)
    print(f"hypercalls for {STEPS} unmaps: {stock} on stock, {lazy} under latr")
    assert stock >= STEPS
    assert lazy < stock / 10


def test_forced_proof_is_a_hypercall(hyperv):
    name = "forced_proof_leaves_no_translation"
    require_pass(hyperv, f"coherence {name}")
    assert miss(hyperv, name, "TICK,SWITCH,HYPERCALL") is None


def test_ab_counts_hypercalls(hyperv):
    report = json.loads(hyperv.run(f"latrctl disable >/dev/null; latrctl ab --json -n 2 -- {LOOP}"))
    shootdowns = report["metrics"]["shootdowns"]
    print(shootdowns)
    assert min(shootdowns["stock"]["samples"]) >= STEPS > 10 * max(shootdowns["latr"]["samples"])


def test_verify_passes_and_counts_hypercalls(hyperv):
    verify = "latrctl verify --features default,dontneed,recycle,prefault --seconds 1 --json"
    result = hyperv.attempt(f"latrctl disable >/dev/null; taskset -c 0,1 {verify}", timeout=900)
    print(result.out)
    assert result.status == 0, result.err
    assert "Hyper-V" in hyperv.run("latrctl doctor || true")
