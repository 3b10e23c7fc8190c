# SPDX-License-Identifier: GPL-2.0
"""MADV_DONTNEED, stock against latr: loops, real programs, and the choice of the size limit."""

from bench import allocators, table
from bench.sample import boot, clock_label, compare, loop, measure, parse
from lab import build
from lab.guest import Machine

LOOPS = {
    "4 pages, reused": loop("purge", "threads", 5000),
    "4 pages, reused, every thread": loop("purge", "everyone", 5000),
    "4 pages, never reused": loop("abandon", "threads", 5000),
    "64 pages, never reused": loop("abandon", "threads", 500, pages=64),
}


def loops(kernel: build.Kernel) -> None:
    build.progress("purge loops")
    with boot(kernel, Machine()) as guest:
        results = compare(guest, list(LOOPS.values()), runs=3)
    table.show(
        f"Linux {kernel.release}, 2 vCPUs, {clock_label()}",
        ["Per purge", "Shootdowns: stock", "latr", "µs: stock", "latr", "Gone after, ms"],
        [
            [
                name,
                *(side["shootdowns"] for side in sides),
                *(side["ns"] / 1000 for side in sides),
                sides[1]["release_ms"],
            ]
            for name, sides in zip(LOOPS, results, strict=True)
        ],
    )

    build.progress("counting instructions")
    names = {"purge": "4 pages, reused", "abandon": "4 pages, never reused"}
    with boot(kernel, Machine(count_instructions=True)) as guest:
        limits = [measure(guest, loop(name, "processes", 2000), runs=3)["ns"] for name in names]
        guest.run("latrctl enable")
        costs = [measure(guest, loop(name, "threads", 2000), runs=1)["ns"] for name in names]
    table.show(
        f"Linux {kernel.release}, instructions of both vCPUs, emulated",
        ["Per purge", "Limit", "latr", "Ratio"],
        [
            [title, limit, cost, cost / limit]
            for title, limit, cost in zip(names.values(), limits, costs, strict=True)
        ],
    )


def programs(kernel: build.Kernel) -> None:
    build.progress("Redis and Caddy")
    workloads = {f"Redis, {name}": allocators.redis(name) for name in allocators.ALLOCATORS}
    workloads["Caddy"] = allocators.caddy
    with boot(kernel, Machine(), allocators.files()) as guest:
        results = compare(guest, list(workloads.values()), runs=3)
    table.show(
        f"Linux {kernel.release}, 2 vCPUs, {clock_label()}",
        ["Program", "Kernel", "Shootdowns per 1,000 requests", "Requests/s", "p99, ms", "RSS, MiB"],
        [
            [name, side, run["shootdowns"] * 1000, 1e9 / run["ns"], run["p99_ms"], run["rss_mib"]]
            for name, sides in zip(workloads, results, strict=True)
            for side, run in zip(("stock", "latr"), sides, strict=True)
        ],
    )


def costs_on_this_machine() -> None:
    build.progress("the parts of a purge, on this machine's CPUs and without the module")
    sizes = map(parse, build.run(build.programs()["bin/purge_cost"]).splitlines())
    table.show(
        "This machine's own CPUs, µs",
        ["Purge", "Stock: madvise", "Stock: refault", "latr: clear", "latr: scan if unused"],
        [
            [f"{size['kib']:.0f} KiB", size["purge"], size["refault"], size["clear"], size["scan"]]
            for size in sizes
        ],
    )
