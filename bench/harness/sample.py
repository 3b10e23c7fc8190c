# SPDX-License-Identifier: GPL-2.0
"""What one run of a workload cost, and how to compare runs with latr off and on."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from bench.harness.table import Spread
from lab import build
from lab.build import progress
from lab.guest import Guest, Machine

type Sample = dict[str, float]
"""Per operation: `ns` by the guest's clock, `ipis` and `shootdowns`. A workload may add keys."""

type Workload = Callable[[Guest], Sample]

type Sides = dict[str, list[Sample]]
"""The runs of one workload under each setting, or on each allocator."""

# Only a guest of the running kernel sets LATR_SCOPE.
SIDES = {
    "stock": "latrctl disable",
    "latr": "latrctl enable --features default,dontneed $LATR_SCOPE",
}


def parse(text: str) -> Sample:
    """Read `key=number` words."""
    return {key: float(value) for key, value in (word.split("=") for word in text.split())}


def interrupts(guest: Guest) -> Sample:
    """The function-call and TLB rows of /proc/interrupts. A shootdown shows in both."""
    lines = guest.run("cat /proc/interrupts").splitlines()
    rows = {row[0]: row[1:] for row in map(str.split, lines)}
    return {
        key: sum(int(word) for word in rows[name] if word.isdigit())
        for key, name in (("ipis", "CAL:"), ("shootdowns", "TLB:"))
    }


def interrupts_since(guest: Guest, before: Sample, operations: float) -> Sample:
    return {key: (count - before[key]) / operations for key, count in interrupts(guest).items()}


def boot(kernel: build.Kernel, machine: Machine, files: dict[str, Path] | None = None) -> Guest:
    """A guest with latr loaded, and disabled."""
    guest = Guest(
        kernel, machine, {**build.programs(), "latr.ko": build.module(kernel), **(files or {})}
    )
    # The kernel goes on with work of its own for some seconds after boot.
    guest.run(f"insmod /latr.ko; sleep {8 if machine.count_instructions else 0}")
    return guest


def measure(guest: Guest, workload: Workload, runs: int) -> Sample:
    """The median of each figure."""
    samples = [workload(guest) for _ in range(runs)]
    return {key: median(sample[key] for sample in samples) for key in samples[0]}


def turns(names: Sequence[str], runs: int) -> Iterator[str]:
    """Forwards and backwards, so that drift meets all alike."""
    for turn in range(runs):
        yield from reversed(names) if turn % 2 else names


def in_turns[Name](
    guest: Guest, workloads: Mapping[Name, Workload], runs: int, settings: Mapping[str, str] = SIDES
) -> dict[Name, Sides]:
    """Run every workload under each setting, which is a name and the command that makes it."""
    results: dict[Name, Sides] = {name: {side: [] for side in settings} for name in workloads}
    for side in turns(list(settings), runs):
        guest.run(settings[side])
        for name, workload in workloads.items():
            progress(f"{side}: {', '.join(map(str, name)) if isinstance(name, tuple) else name}")
            results[name][side].append(workload(guest))
    return results


def spreads(sides: Sides, key: str, scale: float = 1) -> list[Spread]:
    """One figure of each side."""
    return [Spread.of([run[key] * scale for run in runs]) for runs in sides.values()]


def medians(sides: Sides, key: str, scale: float = 1) -> list[float]:
    return [spread.middle for spread in spreads(sides, key, scale)]


def rates(sides: Sides) -> list[Spread]:
    """Operations per second."""
    return [Spread.of([1e9 / run["ns"] for run in runs]) for runs in sides.values()]


def headings(*names: str, sides: Collection[str] = SIDES) -> list[str]:
    return [f"{name}: {side}" for name in names for side in sides]


def loop(
    operation: str, company: str, count: int, pages: int | None = None, flags: str = ""
) -> Workload:
    """One run of loop.c."""
    command = f"loop {flags} {operation} {company} {count} {pages or ''}"
    return lambda guest: parse(guest.run(command))
