# SPDX-License-Identifier: GPL-2.0
"""The patterns of real programs, stock against latr: shootdowns, instructions and RSS.

bench/c/patterns/ says which program each stands for. Each figure is one run. The shootdowns that
stay are synchronous by design, or belong to a call so large that they do not matter, or are left
to the kernel by the policy, as in `purge_cold`, `sparse_writes` and `mapped_reads`. The policy
goes by the IPIs that it has timed, so those can go either way in one run.
"""

from collections.abc import Sequence
from dataclasses import replace

from bench.harness.plan import Part, Plan
from bench.harness.sample import SIDES, Sample, boot, headings, parse
from bench.harness.table import Cell, Table
from bench.parts.instructions import COUNTING, RANDOM_LAYOUT
from lab.build import progress
from lab.guest import Guest, Machine

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
CGROUP = "/sys/fs/cgroup/patterns"
# AutoNUMA has a part of its own, and slow_unmap only sleeps unless a CPU is tickless.
LEFT_OUT = ("numa_scan", "slow_unmap")
ON_DISK = Machine(modules=("brd", "ext4"), cmdline="brd.rd_size=262144 brd.rd_nr=1")
COUNTING_ON_DISK = replace(COUNTING, modules=ON_DISK.modules, cmdline=ON_DISK.cmdline)
PREPARE = f"""
    mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt; echo madvise >{THP}
    # A mapping that straddles two page tables would add its own cost to some runs.
    echo 0 >{RANDOM_LAYOUT}
    mkdir {CGROUP}; echo 32M >{CGROUP}/memory.max"""

# Each is the mode of transparent huge pages, and what the siblings do.
CONDITIONS = {
    "A sibling spins": ("madvise", ""),
    "It sleeps": ("madvise", "-s"),
    "Both work": ("madvise", "-a"),
    "THP `always`": ("always", ""),
}
# A process has only one break.
IMPOSSIBLE = ("brk_trim", "Both work")
# A run lasts about this long by the guest's clock, which in a counting guest is instructions.
RUN_NS = 100e6
EMULATED_RUN_NS = 500e6

type Pair = tuple[Sample, Sample]
"""Under stock, and under latr."""


def names(guest: Guest) -> list[str]:
    return [name for name in guest.run("patterns").split() if name not in LEFT_OUT]


def run(guest: Guest, name: str, steps: int, flag: str = "") -> Sample:
    enter = f"echo 0 >{CGROUP}/cgroup.procs;" if name == "mapped_reads" else ""
    script = f"cd /mnt; {enter} patterns {flag} {name} {steps} & echo $! >/tmp/pattern.pid; wait $!"
    return parse(guest.run(script, timeout=900))


def steps_for(guest: Guest, name: str, nanoseconds: float) -> int:
    # Reclaim begins only once the cgroup is full.
    if name == "mapped_reads":
        return 24000
    # A program's first steps are slow, so a trial must be long enough to hide them.
    steps = 2
    while (each := run(guest, name, steps)["ns"]) * steps < nanoseconds / 8:
        steps *= 8
    return max(int(nanoseconds / each), 2)


def compare(
    guest: Guest, steps: dict[str, int], conditions: Sequence[str]
) -> dict[tuple[str, str], Pair]:
    sides: list[dict[tuple[str, str], Sample]] = []
    for setting in SIDES.values():
        guest.run(setting, timeout=900)
        sides.append({})
        for condition in conditions:
            mode, flag = CONDITIONS[condition]
            guest.run(f"echo {mode} >{THP}")
            for name, count in steps.items():
                if (name, condition) == IMPOSSIBLE:
                    continue
                sides[-1][name, condition] = run(guest, name, count, flag)
    guest.run(f"echo madvise >{THP}")
    return {key: (stock, sides[1][key]) for key, stock in sides[0].items()}


def per_thousand(pair: Pair) -> list[Cell]:
    return [round(1000 * side["shootdowns"]) for side in pair]


def shootdowns(plan: Plan) -> list[Table]:
    progress("patterns: counting shootdowns")
    with plan.start(ON_DISK) as guest:
        guest.run(PREPARE)
        length = plan.size(EMULATED_RUN_NS, 1)
        steps = {name: steps_for(guest, name, length) for name in names(guest)}
        results = compare(guest, steps, ["A sibling spins"])
    rows = [
        [f"`{name}`", *per_thousand(pair), *(round(side["rss_kib"]) for side in pair)]
        for (name, _), pair in results.items()
    ]
    header = ["Pattern", *headings("Shootdowns per 1,000 steps", "Peak RSS, KiB")]
    return [Table("patterns", plan.title("Patterns"), header, rows)]


def instructions(plan: Plan) -> list[Table]:
    """latr's instructions over stock's under each condition, and the same runs' shootdowns.

    When both threads work, a shootdown is sent only while the other is not waiting for a lock, so
    that count also shows how much the two overlap.
    """
    progress("patterns: counting instructions")
    with boot(plan.kernel, COUNTING_ON_DISK) as guest:
        guest.run(PREPARE)
        steps = {name: steps_for(guest, name, plan.size(RUN_NS, 1)) for name in names(guest)}
        results = compare(guest, steps, list(CONDITIONS))
    ratios: list[list[Cell]] = []
    counts: list[list[Cell]] = []
    for name in steps:
        pairs = [results.get((name, condition)) for condition in CONDITIONS]
        ratios.append([f"`{name}`", *(p[1]["ns"] / p[0]["ns"] if p else "" for p in pairs)])
        words = ["{:,} to {:,}".format(*per_thousand(p)) if p else "" for p in pairs]
        counts.append([f"`{name}`", *words])
    header = ["Pattern", *CONDITIONS]
    return [
        Table("pattern-instructions", "Instructions over stock's, emulated", header, ratios),
        Table("pattern-conditions", "Shootdowns per 1,000 steps, stock to latr", header, counts),
    ]


def special_machines(plan: Plan) -> list[Table]:
    """Where an IPI costs more, laziness pays for patterns that 2 ordinary CPUs leave alone."""
    tickless = Machine(cmdline="nohz_full=1")
    cases = [
        ("`purge_cold` on 8 vCPUs", Machine(cpus=8), "purge_cold", 1000, 40),
        ("`purge_cold` beside a `nohz_full` thread", tickless, "purge_cold", 1000, 40),
        ("`slow_unmap` beside one", tickless, "slow_unmap", 20, 40),
        ("The same with `deadline_ms=0`", tickless, "slow_unmap", 40, 0),
    ]
    if plan.emulated:
        host = Machine(modules=("kvm-amd",))
        cases.append(("`unmap_medium` in the host of a VM", host, "-k unmap_medium", 300, 40))
    rows: list[list[Cell]] = []
    for title, machine, name, steps, deadline in cases:
        progress(f"patterns: {title}")
        with plan.start(machine) as guest:
            guest.run(f"echo {deadline} >/sys/kernel/latr/deadline_ms")
            results = compare(guest, {name: plan.size(steps, 2)}, ["A sibling spins"])
        rows.append([title, *per_thousand(*results.values())])
    header = ["Pattern", *headings("Shootdowns per 1,000 steps")]
    return [Table("pattern-machines", plan.title("Patterns on other machines"), header, rows)]


PARTS: dict[str, Part] = {
    "patterns": shootdowns,
    "pattern-instructions": instructions,
    "pattern-machines": special_machines,
}
