# SPDX-License-Identifier: GPL-2.0
"""The parts of `make bench` for the numa, reclaim and migrate features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bench.harness.plan import PLACES, Plan
from bench.harness.sample import (
    Sample,
    Sides,
    Workload,
    headings,
    in_turns,
    medians,
    rates,
    spreads,
)
from bench.harness.table import Cell, Table
from bench.workloads import pressure, swapping
from lab.build import progress
from lab.guest import Guest, Machine

TWO_NODES = Machine(
    cmdline="numa_balancing=disable brd.rd_size=65536", modules=("brd", "ext4"), nodes=2
)
DISKS = """
    mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt; mkswap /dev/ram1; swapon /dev/ram1
    dd if=/dev/zero of=/mnt/file bs=1M count=48"""


def on_lru(name: str, workload: Workload, guest: Guest) -> Sample:
    pressure.use_lru(guest, name)
    return workload(guest)


def pages(plan: Plan) -> list[Table]:
    """The jobs of workloads/pressure.py on the first of two nodes, with a thread on the second."""
    swap_mib, reads, seconds = plan.size((24, 16000, 4), (4, 6000, 1))
    compact_mib, merge_mib = plan.size((64, 4), (2, 1))
    sizes = {
        "Swap-out": pressure.swap(swap_mib),
        "Eviction": pressure.evict("/mnt/file", 16, reads),
    }
    reclaim: dict[str, Workload] = {
        f"{job}, {lru}": partial(on_lru, lru, workload)
        for job, workload in sizes.items()
        for lru in pressure.LRUS
    }
    jobs = reclaim | {
        "Compaction": pressure.compact(compact_mib),
        "KSM": pressure.merge(merge_mib),
        **({"KSM, of a VM": pressure.merge(merge_mib, "merge_vm")} if plan.emulated else {}),
        "AutoNUMA": pressure.numa(seconds),
    }
    machine = replace(TWO_NODES, modules=(*TWO_NODES.modules, *["kvm-amd"] * plan.emulated))
    results: dict[str, dict[str, Sides]] = {}
    for kernel in plan.kernels:
        progress(f"Linux {kernel.series}: swap-out, eviction, compaction, KSM and AutoNUMA")
        with replace(plan, kernel=kernel).start(machine) as guest:
            # On 2 CPUs the policy would leave the eviction of clean pages to the kernel.
            guest.run(f"{DISKS}; echo always >/sys/kernel/latr/policy")
            runs = plan.few_runs if kernel == plan.kernel else 1
            results[kernel.series] = in_turns(guest, jobs, runs)

    def across(label: str, job: str, key: str, scale: float) -> list[Cell]:
        return [label, *(n for each in results.values() for n in medians(each[job], key, scale))]

    counts = Table(
        "reclaim",
        f"2 CPUs, {PLACES[plan.on]}",
        ["Shootdowns per 1,000 pages", *headings(*results)],
        [
            *(across(job, job, "shootdowns", 1000) for job in jobs),
            across("*Pages that AutoNUMA moved*", "AutoNUMA", "pages", 1),
        ],
        facts={
            "swap_mib": swap_mib,
            "reads": reads,
            "compact_mib": compact_mib,
            "merge_mib": merge_mib,
            "seconds": seconds,
        },
    )
    if plan.emulated:
        return [counts]
    timed = results[plan.kernel.series]
    rows: list[list[Cell]] = [[job, *spreads(timed[job], "ns", 1e-3)] for job in reclaim]
    header = ["Per page", *headings("µs")]
    return [counts, Table("reclaim-time", plan.title("Reclaim on 2 CPUs"), header, rows)]


def memcached(plan: Plan) -> list[Table]:
    """Two threads serve 4,000-byte items to cache_load.c, whose keys are uniformly random.

    The remote swap is NVMe over soft-RoCE to a RAM disk in the same guest, so its server shares
    the vCPUs. The ecoTLB paper swaps to another machine over InfiniBand, with 5 million keys and
    Facebook's ETC workload, and gives the mean of five runs.
    """
    mib, requests = plan.size(swapping.WORKING_SET_MIB, 16), plan.calls(2000)
    load = swapping.load(mib, requests)
    rows: list[list[Cell]] = []
    with plan.start(swapping.MACHINE, swapping.files()) as guest:
        for device in swapping.DEVICES:
            progress(f"memcached, swapping to {device}")
            swapping.swap_to(guest, device)
            swapping.start(guest, mib)
            load(guest)
            sides = in_turns(guest, {device: load}, plan.runs)[device]
            swapping.stop(guest)
            columns: list[Sequence[Cell]] = [
                [f"{device}, {side}" for side in sides],
                *(
                    medians(sides, key, 1000)
                    for key in ("shootdowns", "ipis", "pswpout", "rescued")
                ),
                rates(sides),
                spreads(sides, "p99_ms"),
            ]
            rows += map(list, zip(*columns, strict=True))
    header = ["Shootdowns", "All IPIs", "Pages out", "Pages rescued", "Requests/s", "p99, ms"]
    title = plan.title("memcached on 2 CPUs, with counts per 1,000 requests")
    facts: dict[str, str | float] = {"mib": mib, "requests": requests}
    return [plan.reportable(Table("memcached", title, ["Swap", *header], rows, facts=facts))]
