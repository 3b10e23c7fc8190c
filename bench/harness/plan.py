# SPDX-License-Identifier: GPL-2.0
"""What the user asked for, as each part of the benchmark sees it."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from bench.harness import hardware
from bench.harness.sample import boot
from bench.harness.table import Table
from lab.build import Kernel
from lab.guest import Guest, Machine

PLACES = {"emulator": "emulated", "kvm": "under KVM", "hardware": "on hardware"}
# QEMU needs an IOMMU for more.
MOST_VCPUS = 255
# The heading of a column of times, or of rates, starts in one of these ways.
TIMES = ("µs", "Requests/s", "p99, ms", "Gone after, ms")


@dataclass(frozen=True)
class Plan:
    """A part runs on `kernel`, unless it compares all the `kernels`, of which that is one."""

    on: str
    kernel: Kernel
    kernels: list[Kernel]
    quick: bool = False

    def size[T](self, full: T, quick: T) -> T:
        """A quick run only shows that every part works."""
        return quick if self.quick else full

    @property
    def emulated(self) -> bool:
        return self.on == "emulator"

    @property
    def runs(self) -> int:
        return self.size(3 if self.emulated else 5, 1)

    @property
    def few_runs(self) -> int:
        """For what takes long under emulation."""
        return min(self.runs, 2) if self.emulated else self.runs

    def calls(self, emulated: int) -> int:
        """How many calls last about as long here as this many emulated ones."""
        return self.size(emulated if self.emulated else 25 * emulated, max(emulated // 100, 5))

    @property
    def most_cpus(self) -> int:
        """The emulator has as many as are asked for."""
        if self.on == "hardware":
            return hardware.cpus()
        return self.size(64, 8) if self.emulated else min(len(os.sched_getaffinity(0)), MOST_VCPUS)

    @property
    def cpu_counts(self) -> list[int]:
        """A small machine and a larger one."""
        return sorted({2, 4 if self.emulated else self.most_cpus})

    def title(self, text: str) -> str:
        cores = f" on {len(os.sched_getaffinity(0))} cores" if self.emulated else ""
        return f"{text}; Linux {self.kernel.release}, {PLACES[self.on]}{cores}"

    def reportable(self, table: Table) -> Table:
        """The table without its times and their plots, if those are emulated.

        QEMU underprices an IPI while each vCPU has a core, and overprices it once vCPUs wait for
        one. It is also slow to translate an address that it has not seen, and latr uses more
        addresses than stock. And the host's load can move a time by more than latr does.
        """
        return replace(table.without(*TIMES), plots=[]) if self.emulated else table

    def start(
        self, machine: Machine, files: dict[str, Path] | None = None
    ) -> AbstractContextManager[Guest]:
        """A guest with latr loaded, and disabled. On hardware, only `machine.cpus` applies."""
        if self.on == "hardware":
            return hardware.start(machine.cpus, files or {})
        memory = max(machine.memory_mib, 32 * machine.cpus)
        fitted = replace(machine, memory_mib=memory, allow_kvm=not self.emulated)
        return boot(self.kernel, fitted, files)


type Part = Callable[[Plan], list[Table]]
