# SPDX-License-Identifier: GPL-2.0
"""The parts of `make bench` for the numa, reclaim and migrate features."""

from functools import partial

from bench import pressure, swapping
from bench.sample import Sample, Workload, boot, clock_label, compare
from bench.table import show
from lab.build import Kernel, progress
from lab.guest import Guest, Machine

RUNS = 3
COLUMNS = {"shootdowns": 1000, "ns": 1e-3, "pages": 1}
TWO_NODES = Machine(
    cmdline="numa_balancing=disable brd.rd_size=65536", modules=("brd", "ext4"), nodes=2
)
DISKS = """
    mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt; mkswap /dev/ram1; swapon /dev/ram1
    dd if=/dev/zero of=/mnt/file bs=1M count=48"""


def on_lru(name: str, workload: Workload, guest: Guest) -> Sample:
    pressure.use_lru(guest, name)
    return workload(guest)


def pages(kernel: Kernel) -> None:
    reclaim = {"Swap-out": pressure.swap(24), "Eviction": pressure.evict("/mnt/file", 16, 20000)}
    jobs: dict[str, Workload] = {
        f"{job}, {lru}": partial(on_lru, lru, workload)
        for job, workload in reclaim.items()
        for lru in pressure.LRUS
    }
    jobs |= {
        "Compaction": pressure.compact(64),
        "KSM": pressure.merge(8),
        "AutoNUMA, 4 s": pressure.numa(4),
    }
    progress("swap-out, eviction, compaction, KSM and AutoNUMA")
    with boot(kernel, TWO_NODES) as guest:
        guest.run(DISKS)
        results = compare(guest, list(jobs.values()), RUNS)
    show(
        f"Linux {kernel.series}, 2 vCPUs, {clock_label()}: shootdowns per 1,000 pages, "
        "microseconds per page, and pages",
        ["", "Stock", "latr", "µs, stock", "µs, latr", "Pages, stock", "Pages, latr"],
        [
            [name, *(run[key] * scale for key, scale in COLUMNS.items() for run in pair)]
            for name, pair in zip(jobs, results, strict=True)
        ],
    )


def memcached(kernel: Kernel) -> None:
    rows: list[list[str | float]] = []
    with boot(kernel, swapping.MACHINE, swapping.files()) as guest:
        for device in swapping.DEVICES:
            progress(f"memcached, swapping to {device}")
            swapping.swap_to(guest, device)
            (pair,) = compare(guest, [swapping.memcached], 1)
            for name, run in zip(("stock", "latr"), pair, strict=True):
                counts = [1000 * run[key] for key in ("shootdowns", "ipis", "pswpout", "rescued")]
                rows.append([f"{device}, {name}", *counts, 1e9 / run["ns"], run["p99_ms"]])
    show(
        f"Linux {kernel.series}, 2 vCPUs, {clock_label()}: memcached, per 1,000 requests",
        ["Swap", "Shootdowns", "All IPIs", "Swapped out", "Rescued", "Requests/s", "p99, ms"],
        rows,
    )
