# SPDX-License-Identifier: GPL-2.0
"""What `latrctl top` calls removable is, within 15 points, what latr then removes."""

import json

from bench.harness.plan import Plan
from bench.harness.sample import SIDES, boot
from bench.parts import patterns
from bench.programs import meters, part
from lab.initramfs import with_libraries

BPFTRACE = "/usr/bin/bpftrace"
POINTS = 15
# A share of fewer shootdowns than this is mostly chance.
FEW = 200

START = """
    rm -f /tmp/notices; latrctl top --json 3600 >/tmp/report 2>/tmp/notices &
    echo $! >/tmp/top.pid; until [ -s /tmp/notices ]; do sleep 0.2; done"""
STOP = """
    top=$(cat /tmp/top.pid); kill $top || cat /tmp/notices >&2
    while [ -d /proc/$top ]; do sleep 0.2; done; cat /tmp/report"""


def predicted(processes):
    total = sum(process["shootdowns"] for process in processes)
    removable = sum(process["shootdowns"] * process["removable_share"] for process in processes)
    return 100 * removable / max(total, 1)


def check(rows):
    """Each row has a name, the prediction, and the shootdowns on stock and under latr."""
    missed = []
    for name, prediction, stock, lazy in rows:
        removed = 100 * (1 - lazy / max(stock, 1))
        print(f"{name:16} predicted {prediction:3.0f}%, removed {removed:4.0f}% of {stock:.0f}")
        if stock >= FEW and abs(prediction - max(removed, 0)) > POINTS:
            missed.append(name)
    assert not missed


def test_each_pattern(kernel):
    with boot(kernel, patterns.ON_DISK, with_libraries(BPFTRACE)) as guest:
        guest.run(patterns.PREPARE)
        steps = {name: patterns.steps_for(guest, name, 500e6) for name in patterns.names(guest)}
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


def test_each_program(kernel):
    plan = Plan("emulator", kernel, [kernel])
    programs = part.sized(plan, 0.5)
    rows = []
    with part.start(plan, part.MACHINE, programs, [BPFTRACE]) as guest:
        counted = part.compare(guest, programs, meters.shootdowns, 1)
        guest.run(SIDES["stock"])
        for program in programs:
            program.start(guest)
            guest.run(START)
            program.work(guest)
            processes = json.loads(guest.run(STOP))["processes"]
            program.finish(guest)
            sides = counted[program.name].values()
            totals = (runs[0]["shootdowns"] * program.units / 1000 for runs in sides)
            rows.append((program.name, predicted(processes), *totals))
    check(rows)
