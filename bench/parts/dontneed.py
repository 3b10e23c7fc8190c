# SPDX-License-Identifier: GPL-2.0
"""MADV_DONTNEED, stock against latr: loops, real programs, and the choice of the size limit."""

from bench.harness.plan import Plan
from bench.harness.sample import Sides, headings, in_turns, loop, medians, parse, rates, spreads
from bench.harness.table import Cell, Table
from bench.workloads import allocators
from lab import build
from lab.guest import Machine

PURGE_STEPS = {
    "Stock: madvise": "purge",
    "Stock: refault": "refault",
    "latr: clear": "clear",
    "latr: scan, if never reused": "scan",
}


def loops(plan: Plan) -> list[Table]:
    """Write to some pages and purge them. The shootdowns include those of latr's own release."""
    calls = plan.calls(3000)
    workloads = {
        "4 pages, reused": loop("purge", "threads", calls),
        "4 pages, reused, every thread": loop("purge", "everyone", calls),
        "4 pages, never reused": loop("abandon", "threads", calls),
        "64 pages, never reused": loop("abandon", "threads", max(calls // 10, 5), pages=64),
    }
    with plan.start(Machine()) as guest:
        results = in_turns(guest, workloads, plan.runs)
    rows: list[list[Cell]] = [
        [
            name,
            *medians(sides, "shootdowns"),
            *spreads(sides, "ns", 1e-3),
            medians(sides, "release_ms")[1],
        ]
        for name, sides in results.items()
    ]
    header = ["Per purge", *headings("Shootdowns", "µs"), "Gone after, ms"]
    return [plan.reportable(Table("purges", plan.title("Purges on 2 CPUs"), header, rows))]


def programs(plan: Plan) -> list[Table]:
    """Redis on each allocator, and Caddy.

    Redis leaves many of the pages that it purges unused, so the policy hands some of its purges to
    the kernel. Where stock sends only a few shootdowns a second, latr has little to save: its
    release flushes up to four times a second for each CPU.
    """
    requests = max(plan.calls(700), 50)
    workloads = {
        f"Redis, {name}": allocators.redis(name, requests) for name in allocators.ALLOCATORS
    }
    workloads["Caddy"] = allocators.caddy(plan.size(3, 1))
    with plan.start(Machine(), allocators.files()) as guest:
        results = in_turns(guest, workloads, plan.few_runs)
    rows: list[list[Cell]] = [
        [
            name,
            *spreads(sides, "shootdowns", 1000),
            *rates(sides),
            *medians(sides, "p99_ms"),
            *medians(sides, "rss_mib"),
        ]
        for name, sides in results.items()
    ]
    header = ["Program", *headings("Shootdowns", "Requests/s", "p99, ms", "RSS, MiB")]
    title = plan.title("Programs that purge, on 2 CPUs, with shootdowns per 1,000 requests")
    facts: dict[str, str | float] = {"requests": requests, "keys": allocators.KEYS}
    return [plan.reportable(Table("purging-programs", title, header, rows, facts=facts))]


def costs_on_this_machine(plan: Plan) -> list[Table]:
    """Time each step of a purge with purge_cost.c, which needs neither the module nor a guest.

    Memory that is reused costs the kernel madvise and the refault, and latr the clearing. Memory
    that never is costs the kernel only madvise, and latr the clearing and the scan.
    """
    sizes: Sides = {}
    for _ in range(plan.runs):
        for sample in map(parse, build.run(build.programs()["bin/purge_cost"]).splitlines()):
            sizes.setdefault(f"{sample['kib']:,.0f} KiB", []).append(sample)
    columns = [spreads(sizes, key) for key in PURGE_STEPS.values()]
    rows: list[list[Cell]] = [list(row) for row in zip(sizes, *columns, strict=True)]
    title = "The steps of a purge on this machine's own CPUs, µs"
    return [Table("purge-steps", title, ["Purge", *PURGE_STEPS], rows)]
