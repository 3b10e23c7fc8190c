# SPDX-License-Identifier: GPL-2.0
"""Count what each job does in a guest, under each setting, and turn those counts into time.

The guest has the lab's CPU with a TLB of a real size. It counts instructions, page faults,
shootdowns and TLB misses. A step's cost is the difference between a long run and a short one.

The same commands also run on this machine's own CPUs, without latr. Four prices are fitted to the
real times of a few patterns there, and checked against those of all the other jobs. One price
serves every instruction. That overprices a program's own work and the clearing of a page, which
latr leaves as they are, and so it understates a gain.
"""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.harness.plan import Part, Plan
from bench.harness.sample import Sample, boot, interrupts, parse
from bench.harness.table import Cell, Spread, Table
from bench.priced import jobs
from bench.priced.jobs import Job
from bench.programs.meters import Instructions
from lab.build import BUILD, progress
from lab.cpu import LabCpu
from lab.guest import Guest, Machine

ENTRIES = 2048
MACHINE = Machine(
    memory_mib=1536,
    cmdline="transparent_hugepage=madvise pti=off cryptomgr.notests",
    lab_cpu=LabCpu(shift=0, five_levels=False, entries=ENTRIES),
    count_instructions=True,
)
COUNTS = ("instructions", "faults", "shootdowns", "misses")
# Two steps let an allocator settle.
SHORT = 2
# The host runs a job so much longer than a guest does.
HOST_FACTOR = 20

MTHP = "/sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled"
THRESHOLDS = "glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=1073741824"
# Each is what makes the setting, and what goes before each command.
SETTINGS = {
    "Stock": ("latrctl disable", ""),
    "mTHP": (f"echo always >{MTHP}", ""),
    "glibc's thresholds": (f"echo never >{MTHP}", f"export GLIBC_TUNABLES={THRESHOLDS};"),
    "latr's defaults": ("latrctl enable", ""),
    "With `prefault`": ("latrctl enable --features default,prefault", ""),
    "And `dontneed`": ("latrctl enable --features default,prefault,dontneed", ""),
}
LATR = list(SETTINGS)[3:]
FREE = "Free shootdown"

type Counted = dict[str, dict[str, Sample]]
"""By setting, and then by job."""


def per_step(run: Callable[[int], Sample], steps: int) -> Sample:
    short, long = run(SHORT), run(SHORT + steps)
    return {key: max(long[key] - short[key], 0) / steps for key in long}


def count_jobs(plan: Plan, inputs: dict[str, Path], scratch: Path) -> Counted:
    instructions = Instructions(scratch)
    machine = replace(MACHINE, qemu_options=instructions.qemu_options)

    def read(guest: Guest) -> Sample:
        return parse(guest.run("counts")) | interrupts(guest) | instructions(guest)

    def count(guest: Guest, job: Job, prefix: str = "") -> Sample:
        def run(steps: int) -> Sample:
            before = read(guest)
            # latr gives back what it holds within half a second, which is part of its cost.
            guest.run(f"{prefix} {job.command.format(steps)} >/dev/null; sleep 0.6", timeout=900)
            return {key: value - before[key] for key, value in read(guest).items()}

        return per_step(run, plan.size(job.steps, 1))

    counted: Counted = {}
    with boot(plan.kernel, machine, jobs.programs() | inputs) as guest:
        has_mthp = not guest.attempt(f"[ -e {MTHP} ]").status
        guest.run(f"{jobs.python('numpy', 4, 1).command.format(1)}")
        for name, (setting, prefix) in SETTINGS.items():
            progress(f"priced time: {name}")
            guest.run(setting if has_mthp or MTHP not in setting else "")
            # The patterns do not use malloc().
            chosen = [job for job in jobs.JOBS if not (prefix and job.is_pattern)]
            chosen = chosen if has_mthp or name != "mTHP" else []
            counted[name] = {job.name: count(guest, job, prefix) for job in chosen}
            if name == "Stock":
                others = [*calibration(), *(job.alone() for job in jobs.JOBS if job.is_pattern)]
                counted[name] |= {job.name: count(guest, job) for job in others}
    stock = counted["Stock"]
    counted[FREE] = {
        job.name: stock[job.alone().name if job.is_pattern else job.name] | {"shootdowns": 0}
        for job in jobs.JOBS
    }
    return counted


def calibration() -> list[Job]:
    return [each for job in jobs.CALIBRATION for each in (job, job.alone())]


def real_ns(plan: Plan, job: Job, directory: Path) -> float:
    """A step on this machine's own CPUs, with no latr."""
    environment = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}

    def run(steps: int) -> Sample:
        began = time.perf_counter_ns()
        command = ["sh", "-c", job.command.format(steps)]
        subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
        return {"ns": time.perf_counter_ns() - began}

    steps = job.steps * plan.size(HOST_FACTOR, 1)
    return median(per_step(run, steps)["ns"] for _ in range(plan.runs))


def fit(samples: Sequence[Sample], times: Sequence[float]) -> Sample:
    """The prices, in nanoseconds, with the least squares of relative error."""
    rows = [[each[key] / ns for key in COUNTS] for each, ns in zip(samples, times, strict=True)]
    prices = import_module("scipy.optimize").nnls(rows, [1] * len(rows))[0]
    return dict(zip(COUNTS, map(float, prices), strict=True))


def priced(sample: Sample, prices: Sample) -> float:
    return sum(sample[key] * prices[key] for key in COUNTS)


def over(
    counted: Counted, base: str, columns: Sequence[str], cost: Callable[[Sample], float]
) -> list[list[Cell]]:
    """Each job's cost under each setting, over that under `base`."""
    return [
        [
            job.name,
            *(
                cost(counted[name][job.name]) / cost(counted[base][job.name])
                if job.name in counted[name]
                else ""
                for name in columns
            ),
        ]
        for job in jobs.JOBS
    ]


def tables(counted: Counted, real: dict[str, float], prices: Sample) -> list[Table]:
    def time_of(sample: Sample) -> float:
        return priced(sample, prices)

    counted["latr's best"] = {
        job.name: min((counted[name][job.name] for name in LATR), key=time_of) for job in jobs.JOBS
    }
    columns = [FREE, "mTHP", "glibc's thresholds", LATR[0], "latr's best"]
    times = [
        [name, time_of(counted["Stock"][str(name)]) / 1e3, real[str(name)] / 1e3, *ratios]
        for name, *ratios in over(counted, "Stock", columns, time_of)
    ]
    fitted: list[list[Cell]] = [
        [job.name, time_of(counted["Stock"][job.name]) / 1e3, real[job.name] / 1e3]
        for job in calibration()
    ]
    counts: list[list[Cell]] = [
        [job.name, name, *(counted[name][job.name][key] for key in COUNTS)]
        for job in jobs.JOBS
        for name in ("Stock", *LATR)
    ]
    stock = ["Stock, priced µs", "Stock, real µs"]
    return [
        Table(
            "priced",
            "Priced time over stock's, an estimate; the facts are the prices in ns",
            ["Job", *stock, *columns],
            times,
            facts={**prices},
        ),
        Table("price-fit", "The patterns that the prices were fitted to", ["Job", *stock], fitted),
        Table(
            "priced-instructions",
            "Instructions over a free shootdown's, emulated",
            ["Job", "Stock", *LATR],
            over(counted, FREE, ["Stock", *LATR], lambda sample: sample["instructions"]),
        ),
        Table("priced-counts", "Counts for a step, emulated", ["Job", "Setting", *COUNTS], counts),
    ]


def priced_time(plan: Plan) -> list[Table]:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        inputs = jobs.write_inputs(scratch)
        progress("priced time: real times on this machine")
        real = {job.name: real_ns(plan, job, scratch) for job in (*calibration(), *jobs.JOBS)}
        counted = count_jobs(plan, inputs, scratch)
    names = [job.name for job in calibration()]
    prices = fit([counted["Stock"][name] for name in names], [real[name] for name in names])
    return tables(counted, real, prices)


def misses(plan: Plan) -> list[Table]:
    """What 10,000 unmaps a second cost each CPU's TLB, by bench/c/misses.c.

    Each run has another address-space layout, which decides how often a page table is freed.
    """
    layouts, command = plan.size(14, 1), f"misses {plan.size(100, 10)}"
    keys = {"misses0": "Caller's misses", "flushes0": "Caller's full flushes"}
    keys |= {"misses1": "Sibling's misses", "flushes1": "Sibling's full flushes"}
    rows: list[list[Cell]] = []
    with boot(plan.kernel, MACHINE) as guest:
        for side in ("Stock", LATR[0]):
            guest.run(SETTINGS[side][0])
            runs = [parse(guest.run(command)) for _ in range(layouts)]
            rows.append([side, *(Spread.of([run[key] for run in runs]) for key in keys)])
    title = "Events for each second, emulated"
    facts: dict[str, str | float] = {"entries": ENTRIES, "layouts": layouts}
    return [Table("misses", title, ["Setting", *keys.values()], rows, facts=facts)]


PARTS: dict[str, Part] = {"priced": priced_time, "misses": misses}
