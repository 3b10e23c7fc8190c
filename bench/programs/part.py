# SPDX-License-Identifier: GPL-2.0
"""The part `programs` of `make bench`, and `make demo`: choose the work, and boot the guests."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness.plan import Plan
from bench.harness.sample import Sides, in_turns
from bench.harness.table import Table
from bench.parts.instructions import COUNTING
from bench.programs import meters, tables
from bench.programs.databases import MariaDB, RedisSaving
from bench.programs.fio import WRITES_PER_SYNC, Fio
from bench.programs.java import JavaTasks
from bench.programs.program import TIME, Program
from bench.programs.searches import GitGrep, Ripgrep
from bench.programs.web import CONNECTIONS, Apache, Caddy
from lab.build import progress
from lab.guest import Guest, Machine
from lab.initramfs import with_libraries

# The units of an emulated run.
UNITS: dict[type[Program], int] = {
    Ripgrep: 2000,
    GitGrep: 2000,
    Apache: 2000,
    JavaTasks: 2000,
    Caddy: 2000,
    Fio: 4000,
    MariaDB: 400,
    RedisSaving: 10000,
}
# Factors for those: on real CPUs, in a guest that counts instructions, and in a quick run.
REAL, COUNTED, QUICK = 5, 0.25, 0.1
# The programs choose how many threads to start by the number of CPUs.
MOST_CPUS = 8
DEMO = {"munmap": Apache(1000), "purges": JavaTasks(1000), "writeback": Fio(2000)}

SIDES = {
    "stock": "latrctl disable",
    "latr": "latrctl disable; latrctl enable $LATR_SCOPE",
    "opt-in": "latrctl enable --features default,dontneed,prefault $LATR_SCOPE",
}

# With less memory, Java would choose another collector than it does on a server.
MACHINE = Machine(
    memory_mib=2560,
    cmdline="brd.rd_nr=1 brd.rd_size=1048576",
    modules=("brd", "ext4"),
)
# In RAM, so that a guest that counts instructions never waits for the host's disk.
MKE2FS = "/usr/sbin/mke2fs"
DISK = f"""
    {MKE2FS} -q -t ext4 -b 4096 -E nodiscard,assume_storage_prezeroed=1 /dev/ram0
    mount -t ext4 /dev/ram0 /mnt"""
SETTINGS = r"""
    sed 's/.*\[\(.*\)\].*/\1/' /sys/kernel/mm/transparent_hugepage/enabled || echo never
    df -PT /mnt/. | awk 'NR == 2 { print $2 }'"""


@contextmanager
def start(
    plan: Plan, machine: Machine, programs: Sequence[Program], tools: Sequence[str] = ()
) -> Iterator[Guest]:
    """A guest that has these programs and their inputs. On hardware, /mnt is the lab's disk."""
    with TemporaryDirectory() as scratch:
        files = with_libraries(TIME, MKE2FS, *tools)
        for number, program in enumerate(programs):
            inputs = Path(scratch, str(number))
            inputs.mkdir()
            files |= program.files(inputs)
        with plan.start(machine, files) as guest:
            if plan.on != "hardware":
                guest.run(DISK)
            yield guest


def compare(
    guest: Guest, programs: Sequence[Program], meter: meters.Meter, runs: int
) -> dict[str, Sides]:
    workloads = {program.name: meters.measured(program, meter) for program in programs}
    return in_turns(guest, workloads, runs, SIDES)


def count_instructions(plan: Plan, programs: Sequence[Program]) -> dict[str, Sides]:
    """All that the guest executes: the program, its clients and the kernel.

    The runs are short, so the start of a command or of a client is a large share.
    """
    progress("counting instructions")
    with TemporaryDirectory() as scratch:
        meter = meters.Instructions(Path(scratch))
        options = COUNTING.qemu_options + meter.qemu_options
        machine = replace(MACHINE, count_instructions=True, qemu_options=options)
        with start(plan, machine, programs) as guest:
            return compare(guest, programs, meter, 1)


def sized(plan: Plan, factor: float) -> list[Program]:
    return [kind(round(units * plan.size(factor, QUICK))) for kind, units in UNITS.items()]


def programs(plan: Plan) -> list[Table]:
    chosen = sized(plan, 1 if plan.emulated else REAL)
    cpus = 2 if plan.emulated else min(plan.most_cpus, MOST_CPUS)
    with start(plan, replace(MACHINE, cpus=cpus), chosen) as guest:
        huge_pages, filesystem = guest.run(SETTINGS).split()
        results = compare(guest, chosen, meters.shootdowns, plan.few_runs)
    facts: dict[str, str | float] = {
        "cpus": cpus,
        "runs": plan.few_runs,
        "host_load": os.getloadavg()[1],
        "huge_pages": huge_pages,
        "filesystem": filesystem,
        "connections": CONNECTIONS,
        "writes_per_sync": WRITES_PER_SYNC,
        "few": tables.FEW,
    }
    where = plan.title(f"{cpus} CPUs")
    made = [
        replace(tables.savings(chosen, results, where), facts=facts),
        tables.causes(results, where),
        tables.claims(results, where),
    ]
    if plan.on != "hardware":
        counted = sized(plan, COUNTED)
        made.insert(1, tables.instructions(counted, count_instructions(plan, counted)))
    return made


def demo(plan: Plan) -> Table:
    """One program for each kind of shootdown, and one run on each side."""
    chosen = list(DEMO.values())
    with start(plan, MACHINE, chosen) as guest:
        results = compare(guest, chosen, meters.shootdowns, 1)
    table = tables.savings(chosen, results, plan.title(f"{MACHINE.cpus} CPUs"))
    rows = [[kind, *row] for kind, row in zip(DEMO, table.rows, strict=True)]
    return replace(table, header=["Cause", *table.header], rows=rows)
