# SPDX-License-Identifier: GPL-2.0
"""The lab's CPU has PCIDs and reports dangling TLB entries. lab_cpu.h says how it is built."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lab import build

PROGRAM = "qemu-lab"


@dataclass(frozen=True)
class LabCpu:
    """All that QEMU can emulate, with PCID and INVPCID, and with or without these.

    `takes_turns`: the guest has one thread of the host and a clock that counts instructions.
    `shift`: by that clock, an instruction takes 2 to this power of nanoseconds.
    `tce`: INVLPG drops only the cached tables of its own address, as on AMD's CPUs.
    `entries`: if not 0, the TLB has so many, and the CPU measures instead of testing.
    """

    takes_turns: bool = True
    shift: int = 3
    five_levels: bool = True
    tce: bool = False
    invlpgb: bool = False
    entries: int = 0

    def __post_init__(self) -> None:
        if self.invlpgb and not self.takes_turns:
            raise ValueError("an INVLPGB could miss a walk on a CPU that runs at the same time")

    def command(self) -> list[str]:
        wanted = {"LAB_CPU_TCE=1": self.tce, "LAB_CPU_INVLPGB=1": self.invlpgb}
        wanted[f"LAB_CPU_ENTRIES={self.entries}"] = self.entries > 0
        # QEMU copies strings byte by byte, so a guest that believes them fast is slow.
        model = f"max,erms=off,fsrm=off,fsrs=off,la57={'on' if self.five_levels else 'off'}"
        turns = f"tcg,thread=single -icount shift={self.shift},sleep=off -rtc clock=vm".split()
        return [
            *("env", *(name for name in wanted if wanted[name]), PROGRAM, "-cpu", model),
            *("-accel", *(turns if self.takes_turns else ["tcg,thread=multi"])),
        ]


@cache
def reporter(kernel: build.Kernel) -> Path:
    """The module through which a guest tells its CPU of freed frames."""
    sources = ("lab/cpu/frames/Kbuild", "lab/cpu/frames/frames.c", "lab/cpu/calls.h")
    return build.small_module(kernel, "frames", *sources)
