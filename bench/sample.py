# SPDX-License-Identifier: GPL-2.0
"""What one run of a workload cost, and how to compare runs with latr off and on."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from lab import build
from lab.guest import Guest, Machine, has_kvm

type Sample = dict[str, float]
"""Per operation: `ns` by the guest's clock, `ipis` and `shootdowns`. A workload may add keys."""

type Workload = Callable[[Guest], Sample]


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


def clock_label() -> str:
    return f"{'under KVM' if has_kvm() else 'emulated'} on {os.cpu_count()} cores"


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


def compare(guest: Guest, workloads: Sequence[Workload], runs: int) -> list[tuple[Sample, Sample]]:
    """For each workload, its figures on the stock kernel and under latr."""
    stock = [measure(guest, workload, runs) for workload in workloads]
    guest.run("latrctl enable")
    lazy = [measure(guest, workload, runs) for workload in workloads]
    guest.run("latrctl disable")
    return list(zip(stock, lazy, strict=True))


def loop(operation: str, company: str, count: int, pages: int | None = None) -> Workload:
    """One run of loop.c."""
    return lambda guest: parse(guest.run(f"loop {operation} {company} {count} {pages or ''}"))
