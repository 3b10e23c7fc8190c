# SPDX-License-Identifier: GPL-2.0
"""Run a program once, between two readings of a meter. A meter's counts only ever rise."""

import json
import socket
from collections.abc import Callable
from pathlib import Path

from bench.harness.sample import Sample, Workload, interrupts
from bench.programs.program import PEAKS, Program
from lab.guest import Guest

type Meter = Callable[[Guest], Sample]

# latr gives back what it holds within half a second. That work is part of the program's cost.
SETTLE = "sleep 1"


def shootdowns(guest: Guest) -> Sample:
    """The kernel's counts of interrupts, and each of the module's counters by its name."""
    lines = guest.run("cd /sys/kernel/latr/stats; grep . *").splitlines()
    counters = {name: float(count) for name, count in (line.split(":") for line in lines)}
    return counters | interrupts(guest)


class Instructions:
    """Asks QEMU how many instructions a guest under -icount has run, on all of its vCPUs.

    The guest's clock will not do for programs that wait, because it also advances while
    every vCPU is idle.
    """

    def __init__(self, scratch: Path) -> None:
        self._path = scratch / "qmp"
        self.qemu_options = ("-qmp", f"unix:{self._path},server=on,wait=off")

    def __call__(self, guest: Guest) -> Sample:
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self._path))
            monitor.sendall(b'{"execute": "qmp_capabilities"} {"execute": "query-replay"}')
            with monitor.makefile() as lines:
                answers = (json.loads(line) for line in lines)
                # The greeting and any events are neither.
                replies = (each for each in answers if "return" in each or "error" in each)
                next(replies)
                return {"instructions": next(replies)["return"]["icount"]}


def measured(program: Program, meter: Meter) -> Workload:
    """Its sample has the meter's counts for 1,000 units, and `rss_mib`.

    A command is counted from its start to its end, and a server only under its load. RSS is the
    sum of the peaks of the program's processes, without its clients and without Redis's child.
    """

    def run(guest: Guest) -> Sample:
        guest.run(f"rm -f {PEAKS}")
        program.start(guest)
        guest.run(f"sync -f /mnt; {SETTLE}")
        before = meter(guest)
        program.work(guest)
        guest.run(SETTLE)
        after = meter(guest)
        program.finish(guest)
        counts = {name: 1000 * (after[name] - before[name]) / program.units for name in after}
        return counts | {"rss_mib": sum(map(int, guest.run(f"cat {PEAKS}").split())) / 1024}

    return run
