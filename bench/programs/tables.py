# SPDX-License-Identifier: GPL-2.0
"""Turn the programs' samples into tables. A sample's counts are for 1,000 units of work."""

from collections.abc import Sequence
from statistics import mean

from bench.harness.sample import Sample, Sides, headings, medians, spreads
from bench.harness.table import Cell, Table, figure
from bench.programs.program import Program

type Results = dict[str, Sides]

# A list of causes has at most this many.
CAUSES = 3
# With fewer shootdowns than this in 1,000 units, a ratio would show only noise.
FEW = 10


def share(part: float, whole: float) -> Cell:
    return 100 * part / whole if whole >= FEW else ""


def savings(programs: Sequence[Program], results: Results, where: str) -> Table:
    rows: list[list[Cell]] = []
    for program in programs:
        sides = results[program.name]
        counts = spreads(sides, "shootdowns")
        left = share(min(count.middle for count in counts[1:]), counts[0].middle)
        rows.append([program.name, program.amount, *counts, left, *medians(sides, "rss_mib")])
    counted, sizes = (headings(name, sides=sides) for name in ("Shootdowns", "Peak RSS, MiB"))
    header = ["Program", "Work", *counted, "Left at best, %", *sizes]
    return Table("programs", f"Shootdowns per 1,000 units of work, on {where}", header, rows)


def instructions(programs: Sequence[Program], results: Results) -> Table:
    rows: list[list[Cell]] = []
    for program in programs:
        stock, *others = medians(results[program.name], "instructions", 1e-3)
        rows.append([program.name, program.amount, round(stock), *(n / stock for n in others)])
    header = ["Program", "Work", "Instructions: stock", "Ratio: latr", "Ratio: opt-in"]
    return Table("program-instructions", "Instructions per unit of work, emulated", header, rows)


def average(runs: list[Sample]) -> Sample:
    """Means, because they add up as the counts do."""
    return {name: mean(run[name] for run in runs) for name in runs[0]}


def largest(counts: Sample, prefix: str) -> str:
    """The largest counters whose names start so, without that start."""
    names = [name for name in counts if name.startswith(prefix) and counts[name] > 0.5]
    names.sort(key=lambda name: -counts[name])
    return ", ".join(
        f"{name.removeprefix(prefix)} {figure(round(counts[name]))}" for name in names[:CAUSES]
    )


def causes(results: Results, where: str) -> Table:
    """The kernel's shootdowns by cause, latr's own flushes, and the calls left to the kernel."""
    prefixes = ("kernel_", "forced_", "fallback_")
    rows: list[list[Cell]] = [
        [name, *(largest(average(sides["opt-in"]), prefix) for prefix in prefixes)]
        for name, sides in results.items()
    ]
    header = ["Program", *(f"`{prefix}*`" for prefix in prefixes)]
    return Table(
        "program-causes", f"What remains with the opt-in features, on {where}", header, rows
    )


def claims(results: Results, where: str) -> Table:
    """The saving by the module's counters, against the saving by the kernel's.

    They can differ because a flush reaches only the CPUs that run the process at that moment, and
    threads overlap differently once they no longer wait for each other's IPIs. A busy host widens
    the gap. While it has descheduled a vCPU, a stock thread waits for its first IPI to be answered,
    but under latr the thread goes on, and each of its calls counts as an IPI avoided.
    """
    rows: list[list[Cell]] = []
    for name, sides in results.items():
        stock, lazy = average(sides["stock"]), average(sides["opt-in"])
        avoided, sent = lazy["ipis_avoided"], lazy["ipis_sent"]
        gone = stock["shootdowns"] - lazy["shootdowns"]
        rows.append([name, avoided, sent, gone, share(avoided - sent, gone)])
    header = ["Program", "`ipis_avoided`", "`ipis_sent`", "Really gone", "Claimed, % of gone"]
    return Table("program-claims", f"The module's own count, on {where}", header, rows)
