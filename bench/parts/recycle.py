# SPDX-License-Identifier: GPL-2.0
"""The workloads of the FPR paper: stock, under latr, and under latr with `recycle` too.

The paper's mixes map a null block device, and its kernel reuses frames for other data without a
flush. Ours map a cached file, and latr holds each page until a flush. The paper gives the mean of
at least three runs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.harness.plan import Plan
from bench.harness.sample import (
    SIDES,
    Sample,
    Sides,
    Workload,
    boot,
    in_turns,
    interrupts,
    interrupts_since,
    medians,
    parse,
    rates,
    spreads,
)
from bench.harness.table import Cell, Spread, Table
from bench.parts.instructions import COUNTING
from bench.workloads import apache, wrk
from lab import build
from lab.guest import Guest, GuestError, Machine
from lab.initramfs import with_libraries

TRACING = "/sys/kernel/tracing"
STATE = "/sys/kernel/latr/features/recycle/state"
SETTINGS = {
    "stock": SIDES["stock"],
    "latr": f"{SIDES['latr']}; echo off >{STATE}",
    "recycle": f"{SIDES['latr']}; echo on >{STATE}",
}
PRELOAD = "LATR_RECYCLE_PATHS=/mnt:/tmp/www LD_PRELOAD=/bin/libfpr.so"

# A thread's own munmap() shows as a local flush (3) and a send (4), unless it is recycled.
ANY_KIND, NOT_ITS_OWN = "reason >= 0", "reason != 3 && reason != 4"

LARGE, SMALL = 8192, 256
RECORDS = 49152


def thread_mixes(cpus: int) -> dict[str, tuple[str, int]]:
    """The roles of the threads, and the pages of the file. On two CPUs, 3 and 4 would equal 2."""
    one_reads = "i".ljust(cpus, "c")
    if cpus == 2:
        middle = {"2: one I/O, 1 MiB file": (one_reads, SMALL)}
    else:
        middle = {
            "3: one computes": ("c".rjust(cpus, "i"), LARGE),
            "4: half and half": (("i" * (cpus // 2)).ljust(cpus, "c"), LARGE),
        }
    return {
        "1: all I/O": ("i" * cpus, LARGE),
        "2: one I/O": (one_reads, LARGE),
        **middle,
        "5: all mixed": ("m" * cpus, LARGE),
    }


@contextmanager
def start(plan: Plan, cpus: int, files: dict[str, Path] | None = None) -> Iterator[Guest]:
    """tmpfs is never recycled, so the files are on a disk."""
    machine = Machine(cpus=cpus, cmdline="brd.rd_size=196608", modules=("brd", "ext4"))
    with plan.start(machine, files) as guest:
        if plan.on != "hardware":
            guest.run("mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt")
        guest.run("mkdir /mnt/www /tmp/www; mount --bind /mnt/www /tmp/www")
        yield guest


def mix(roles: str, pages: int, milliseconds: int) -> Workload:
    def run(guest: Guest) -> Sample:
        done = parse(guest.run(f"mixes /mnt/pages {pages} {milliseconds} {roles}"))
        return done | {
            f"{job}/s": done[job] * 1e9 / done["ns"] for job in ("reads", "computations")
        }

    return run


def traced(roles: str, workload: Workload) -> Workload:
    """Count the tlb:tlb_flush events of a compute thread's CPU, or of any if there is none."""
    watched = [cpu for cpu, role in enumerate(roles) if role == "c"] or range(len(roles))
    wanted = ANY_KIND if "c" in roles else NOT_ITS_OWN

    def run(guest: Guest) -> Sample:
        guest.run(f"""
            cd {TRACING}; echo 0 >tracing_on; echo >trace
            cd events/tlb/tlb_flush; echo '{wanted}' >filter; echo 1 >enable""")
        reads = workload(guest)["reads"]
        # What a full buffer has overwritten is counted as overrun.
        events = guest.run(f"""
            cd {TRACING}; echo 0 >events/tlb/tlb_flush/enable
            awk '/^(entries|overrun):/ {{ sum += $2 }} END {{ print sum }}' \
                {" ".join(f"per_cpu/cpu{cpu}/stats" for cpu in watched)}""")
        return {"flushes": float(events) / len(watched) / max(reads, 1)}

    return run


def mixes(plan: Plan) -> list[Table]:
    """Each CPU has one thread of mixes.c. The large file is far larger than a bin.

    Without `recycle`, a thread flushes once a tick, so its flushes for each read fall as the I/O
    thread gets faster, down to one for each ringful of calls. With it, a thread flushes once for
    each binful of up to 768 pages.
    """
    milliseconds = plan.size(700, 100)
    counts: list[list[Cell]] = []
    reads: list[list[Cell]] = []
    computations: list[list[Cell]] = []
    for cpus in plan.cpu_counts:
        build.progress(f"{cpus} CPUs: the thread mixes")
        specs = thread_mixes(cpus)
        workloads = {name: mix(*spec, milliseconds) for name, spec in specs.items()}
        counting = {name: traced(specs[name][0], workloads[name]) for name in specs}
        with start(plan, cpus) as guest:
            # Tracing would slow down the side with more flushes, so it has runs of its own.
            counted = in_turns(guest, counting, 1, SETTINGS)
            if guest.run("cat /sys/kernel/latr/stats/recycle_deferred") == "0":
                raise GuestError("nothing was recycled; keep the lab's cache on a disk, not tmpfs")
            timed = {} if plan.emulated else in_turns(guest, workloads, plan.runs, SETTINGS)
        counts += [[name, cpus, *medians(counted[name], "flushes", 1000)] for name in counted]
        for name, sides in timed.items():
            reads.append([name, cpus, *spreads(sides, "reads/s")])
            if set(specs[name][0]) != {"i"}:
                computations.append([name, cpus, *spreads(sides, "computations/s")])

    def table(name: str, heading: str, rows: list[list[Cell]]) -> Table:
        header = [heading, "CPUs", *SETTINGS]
        rows.sort(key=lambda row: str(row[0]))
        return Table(name, plan.title("Thread mixes"), header, rows, facts={"ms": milliseconds})

    tables = [
        table("mix-flushes", "Flushes of a thread per 1,000 reads", counts),
        table("mix-reads", "Reads per second", reads),
        table("mix-computations", "Computations per second", computations),
    ]
    return [each for each in tables if each.rows]


def instructions(plan: Plan) -> list[Table]:
    """The I/O thread alone, beside one that spins.

    Recycling adds the work of its bin: a lookup for each page, and with the large file also
    putting the page in and taking it out.
    """
    machine = replace(COUNTING, cmdline="brd.rd_size=196608", modules=("brd", "ext4"))
    files = {"32 MiB file": LARGE, "1 MiB file": SMALL}
    workloads = {name: mix("is", pages, plan.size(100, 2)) for name, pages in files.items()}
    with boot(plan.kernel, machine) as guest:
        guest.run("mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt")
        results = in_turns(guest, workloads, plan.runs, SETTINGS)
    rows: list[list[Cell]] = [
        [name, *(Spread.of([1e9 / run["reads/s"] for run in runs]) for runs in sides.values())]
        for name, sides in results.items()
    ]
    header = ["Instructions per read", *SETTINGS]
    return [Table("mix-instructions", "Recycling, in instructions, emulated", header, rows)]


def lmdb_files() -> dict[str, Path]:
    """Built only here, as the tests' lab has no LMDB. Dynamic, so that it takes the preload."""
    program = build.BUILD / "lookups"
    source = build.SOURCE / "bench/c/lmdb/lookups.c"
    build.run("cc", "-O2", "-Wall", "-Wextra", "-pthread", "-o", program, source, "-llmdb")
    files = with_libraries(str(program))
    return {"bin/lookups": files.pop(str(program).lstrip("/")), **files}


def look_up(guest: Guest, lookups: int) -> Sample:
    """Look up random records of a 64 MiB database, in a cgroup of 16 MiB."""
    guest.run("echo 1 >/proc/sys/vm/drop_caches")
    before = interrupts(guest)
    job = f"{PRELOAD} exec lookups /mnt {RECORDS} {lookups}"
    run = parse(guest.run(f"sh -c 'echo 0 >/sys/fs/cgroup/lmdb/cgroup.procs; {job}'"))
    return {**interrupts_since(guest, before, run["lookups"]), "ns": run["ns"] / run["lookups"]}


def with_sweeps(workload: Workload) -> Workload:
    """Add latr's sweeps for each munmap that it defers."""

    def counters(guest: Guest) -> Sample:
        names = "sweeps munmap_deferred recycle_deferred"
        return parse(guest.run(f"cd /sys/kernel/latr/stats; grep . {names} | tr : ="))

    def run(guest: Guest) -> Sample:
        before = counters(guest)
        sample = workload(guest)
        risen = {key: value - before[key] for key, value in counters(guest).items()}
        deferred = max(risen["munmap_deferred"] + risen["recycle_deferred"], 1)
        return {**sample, "sweeps": risen["sweeps"] / deferred}

    return run


def program_rows(plan: Plan, sides: Sides, operations: str) -> list[list[Cell]]:
    count: list[Cell] = [f"Shootdowns per 1,000 {operations}", *spreads(sides, "shootdowns", 1000)]
    rate: list[Cell] = [f"{operations.capitalize()} per second", *rates(sides)]
    return [count] if plan.emulated else [count, rate]


def web_server(plan: Plan) -> list[Table]:
    cpus = 2 if plan.emulated else plan.most_cpus
    with start(plan, cpus, apache.files()) as guest:
        wrk.start_server(guest, f"{PRELOAD} apache2 -f /apache.conf")
        apache.load(2)(guest)
        load = with_sweeps(apache.load(plan.size(2, 1)))
        sides = in_turns(guest, {"": load}, plan.runs, SETTINGS)[""]
    rows = program_rows(plan, sides, "requests")
    rows.append(["Sweeps per 1,000 deferred calls", "", *medians(sides, "sweeps", 1000)[1:]])
    header = [f"Apache, {cpus} CPUs", *SETTINGS]
    return [Table("recycle-apache", plan.title("Recycling"), header, rows)]


def lmdb(plan: Plan) -> list[Table]:
    """Two threads look up and check uniformly random records of 1 KiB. The paper runs YCSB-C.

    LMDB keeps one mapping for good, so `recycle` has no unmap to work on. Only `reclaim` could save
    a shootdown, and with one other CPU the policy usually leaves clean pages to the kernel.
    """
    lookups = plan.calls(6000)
    with start(plan, 2, lmdb_files()) as guest:
        guest.run(f"""
            lookups /mnt {RECORDS}
            mkdir /sys/fs/cgroup/lmdb; echo 16M >/sys/fs/cgroup/lmdb/memory.max""")
        sides = in_turns(guest, {"": partial(look_up, lookups=lookups)}, plan.runs, SETTINGS)[""]
    header, rows = ["LMDB, 2 CPUs", *SETTINGS], program_rows(plan, sides, "lookups")
    return [
        Table("recycle-lmdb", plan.title("Recycling"), header, rows, facts={"records": RECORDS})
    ]
