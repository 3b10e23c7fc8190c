# SPDX-License-Identifier: GPL-2.0
"""What `latrctl top` calls removable is, within 15 points, what latr then removes."""

import json
from pathlib import Path

import pytest
from machines import THP

from bench.harness.plan import Plan
from bench.harness.sample import SIDES, boot
from bench.parts import patterns, tlbmalloc
from bench.programs import meters, part
from bench.programs.program import NOTING_PEAK, Program
from lab.initramfs import with_libraries

BPFTRACE = "/usr/bin/bpftrace"
POINTS = 15
# A share of fewer shootdowns than this is mostly chance.
FEW = 200
# latr's policy decides these by the IPIs that it has timed, so their clock must not be the host's.
TIMED = ("mapped_reads", "purge_cold", "sparse_writes")

START = """
    rm -f /tmp/notices; latrctl top --json 3600 >/tmp/top.json 2>/tmp/notices &
    echo $! >/tmp/top.pid; until [ -s /tmp/notices ]; do sleep 0.2; done"""
STOP = """
    top=$(cat /tmp/top.pid); kill $top || cat /tmp/notices >&2
    while [ -d /proc/$top ]; do sleep 0.2; done; cat /tmp/top.json"""


class Lld(Program):
    """It reads fresh pages and then writes them, and is over in a moment."""

    name, unit = "lld", "links"

    def files(self, scratch):
        return with_libraries("/usr/bin/ld.lld") | {"c.a": Path("/usr/lib/x86_64-linux-gnu/libc.a")}

    def work(self, guest):
        link = f"{NOTING_PEAK} ld.lld --threads=2 -r --whole-archive /c.a -o /tmp/c.o"
        guest.run(f"for link in $(seq {self.units}); do {link}; done")

    def finish(self, guest):
        guest.run("grep -q strlen /tmp/c.o; rm /tmp/c.o")


class Mimalloc(Program):
    name, unit = "mimalloc", "rounds"
    library = "/usr/lib/x86_64-linux-gnu/libmimalloc.so.3"

    def files(self, scratch):
        tlbmalloc.prepare()
        return with_libraries(self.library) | {"bin/malloc_loop": tlbmalloc.OUT / "malloc_loop"}

    def work(self, guest):
        settings = f"MIMALLOC_PURGE_DELAY=0 LD_PRELOAD={self.library}"
        guest.run(f"{NOTING_PEAK} env {settings} malloc_loop listing 2 8 {self.units} 0 >/tmp/out")

    def finish(self, guest):
        guest.run("grep -q = /tmp/out")


def predicted(processes, opt_in=True):
    total = sum(process["shootdowns"] for process in processes)
    removable = sum(
        each["shootdowns"] * (each["removable_share"] - (0 if opt_in else each["opt_in_share"]))
        for each in processes
    )
    return 100 * removable / max(total, 1)


def check(rows):
    """Each row has a name, the prediction, and the shootdowns on stock and under latr."""
    missed = []
    for name, prediction, stock, lazy in rows:
        removed = 100 * (1 - lazy / max(stock, 1))
        print(f"{name:24} predicted {prediction:3.0f}%, removed {removed:4.0f}% of {stock:.0f}")
        if stock >= FEW and abs(prediction - max(removed, 0)) > POINTS:
            missed.append(name)
    assert not missed


@pytest.mark.parametrize("timed", [False, True], ids=["most", "timed"])
def test_each_pattern(kernel, timed):
    machine = patterns.COUNTING_ON_DISK if timed else patterns.ON_DISK
    with boot(kernel, machine, with_libraries(BPFTRACE)) as guest:
        guest.run(patterns.PREPARE)
        names = [name for name in patterns.names(guest) if (name in TIMED) == timed]
        steps = {name: patterns.steps_for(guest, name, 500e6) for name in names}
        counted = patterns.compare(guest, steps, ["A sibling spins"])
        guest.run(f"{SIDES['stock']}; {START}")
        pids = {}
        for name, count in steps.items():
            patterns.run(guest, name, count if name == "mapped_reads" else min(count, 1000))
            pids[name] = int(guest.run("cat /tmp/pattern.pid"))
        processes = json.loads(guest.run(STOP))["processes"]
    check(
        (
            name,
            predicted([process for process in processes if process["pid"] == pids[name]]),
            *(side["shootdowns"] * steps[name] for side in pair),
        )
        for (name, _), pair in counted.items()
    )


@pytest.mark.parametrize("huge_pages", ["always", "madvise"])
def test_each_program(kernel, huge_pages):
    plan = Plan("emulator", kernel, [kernel])
    programs = [*part.sized(plan, 0.5), Lld(15), Mimalloc(200)]
    rows = []
    with part.start(plan, part.MACHINE, programs, [BPFTRACE]) as guest:
        guest.run(f"echo {huge_pages} >{THP}/enabled")
        counted = part.compare(guest, programs, meters.shootdowns, 1)
        guest.run(SIDES["stock"])
        for program in programs:
            program.start(guest)
            guest.run(START)
            program.work(guest)
            processes = json.loads(guest.run(STOP))["processes"]
            program.finish(guest)
            sides = counted[program.name].values()
            stock, defaults, more = (runs[0]["shootdowns"] * program.units / 1000 for runs in sides)
            rows.append((program.name, predicted(processes, opt_in=False), stock, defaults))
            rows.append((f"{program.name}, opt-in", predicted(processes), stock, more))
    check(rows)
