# SPDX-License-Identifier: GPL-2.0
"""The workloads of the FPR paper: stock, under latr, and under latr with `recycle` too."""

from pathlib import Path

from bench import apache, table, wrk
from bench.sample import (
    Sample,
    Workload,
    boot,
    clock_label,
    interrupts,
    interrupts_since,
    measure,
    parse,
)
from lab import build
from lab.build import Kernel, progress
from lab.guest import Guest, Machine
from lab.initramfs import with_libraries

type Results = dict[str, list[Sample]]
"""For each workload, its figures under each of SETTINGS."""

TRACING = "/sys/kernel/tracing"
SETTINGS = {
    "stock": "latrctl disable",
    "latr": "latrctl enable",
    "recycle": "echo on >/sys/kernel/latr/features/recycle/state",
}
PRELOAD = "LATR_RECYCLE_PATHS=/mnt:/tmp/www LD_PRELOAD=/bin/libfpr.so"

# tmpfs is never recycled.
DISK = """
    mke2fs -b 4096 /dev/ram0; mount -t ext4 /dev/ram0 /mnt
    mkdir /mnt/www /tmp/www; mount --bind /mnt/www /tmp/www"""

# A thread's own munmap() shows as a local flush (3) and a send (4), unless it is recycled.
ANY_KIND, NOT_ITS_OWN = "reason >= 0", "reason != 3 && reason != 4"

LARGE, SMALL = 8192, 256
MIXES = {
    2: {
        "1: all I/O": ("ii", LARGE),
        "2: one I/O": ("ic", LARGE),
        "2: one I/O, 1 MiB file": ("ic", SMALL),
        "5: all mixed": ("mm", LARGE),
    },
    4: {
        "1: all I/O": ("iiii", LARGE),
        "2: one I/O": ("iccc", LARGE),
        "3: one computes": ("iiic", LARGE),
        "4: half and half": ("iicc", LARGE),
        "5: all mixed": ("mmmm", LARGE),
    },
}
RECORDS = 49152


def start(kernel: Kernel, cpus: int, files: dict[str, Path] | None = None) -> Guest:
    machine = Machine(cpus=cpus, cmdline="brd.rd_size=196608", modules=("brd", "ext4"))
    guest = boot(kernel, machine, files)
    guest.run(DISK)
    return guest


def traced(guest: Guest, workload: Workload, wanted: str) -> tuple[Sample, list[int]]:
    """Run a workload, and count each CPU's tlb:tlb_flush events that pass the filter `wanted`."""
    guest.run(f"""
        cd {TRACING}; echo 0 >tracing_on; echo >trace
        cd events/tlb/tlb_flush; echo '{wanted}' >filter; echo 1 >enable""")
    sample = workload(guest)
    # What a full buffer has overwritten is counted as overrun.
    counts = guest.run(f"""
        echo 0 >{TRACING}/events/tlb/tlb_flush/enable
        awk '/^entries:/ {{ kept = $2 }} /^overrun:/ {{ print kept + $2 }}' \
            {TRACING}/per_cpu/cpu?/stats""")
    return sample, [int(count) for count in counts.split()]


def mix(roles: str, pages: int, milliseconds: int = 1500) -> Workload:
    """Flushes are those of the compute threads' CPUs, or of all CPUs if there is no such thread."""

    def once(guest: Guest) -> Sample:
        return parse(guest.run(f"mixes /mnt/pages {pages} {milliseconds} {roles}"))

    def run(guest: Guest) -> Sample:
        # Tracing would slow down the side with more flushes, so time a run without it.
        timed = once(guest)
        counted, flushes = traced(guest, once, ANY_KIND if "c" in roles else NOT_ITS_OWN)
        watched = [n for n, role in zip(flushes, roles, strict=True) if role == "c"] or flushes
        each = sum(watched) / len(watched)
        return {
            "per_1000": each * 1000 / counted["reads"],
            "per_second": each * 1e9 / counted["ns"],
            "reads": timed["reads"] * 1e9 / timed["ns"],
            "computations": timed["computations"] * 1e9 / timed["ns"],
        }

    return run


def compare(guest: Guest, workloads: dict[str, Workload], runs: int = 3) -> Results:
    results: Results = {name: [] for name in workloads}
    for command in SETTINGS.values():
        guest.run(command)
        for name, workload in workloads.items():
            results[name].append(measure(guest, workload, runs))
    return results


def show(title: str, results: Results, columns: dict[str, str]) -> None:
    """`columns` maps headings to the keys of samples."""
    first, *others = SETTINGS
    header = [cell for name in columns for cell in (f"{name}: {first}", *others)]
    rows: list[list[str | float]] = [
        [name, *(sample[key] for key in columns.values() for sample in samples)]
        for name, samples in results.items()
    ]
    table.show(f"{title}, {clock_label()}", ["Workload", *header], rows)


def mixes_on(kernel: Kernel, cpus: int, runs: int = 3) -> None:
    progress(f"booting {cpus} vCPUs to measure the thread mixes")
    with start(kernel, cpus) as guest:
        results = compare(guest, {name: mix(*spec) for name, spec in MIXES[cpus].items()}, runs)
    title = f"Linux {kernel.release}, {cpus} vCPUs"
    flushes = {"Per 1,000 reads": "per_1000", "Per second": "per_second"}
    show(f"{title}, TLB flushes of each compute thread, or of each thread", results, flushes)
    show(f"{title}, work per second", results, {"Reads": "reads", "Computations": "computations"})


def mixes(kernel: Kernel) -> None:
    for cpus in MIXES:
        mixes_on(kernel, cpus)


def lmdb_files() -> dict[str, Path]:
    """Built only here, as the tests' lab has no LMDB. Dynamic, so that it takes the preload."""
    program = build.BUILD / "lookups"
    source = build.SOURCE / "bench/lmdb/lookups.c"
    build.run("cc", "-O2", "-Wall", "-Wextra", "-pthread", "-o", program, source, "-llmdb")
    files = with_libraries(str(program))
    return {"bin/lookups": files.pop(str(program).lstrip("/")), **files}


def lmdb(guest: Guest) -> Sample:
    """Look up random records of a 64 MiB database, in a cgroup of 16 MiB."""
    guest.run("echo 1 >/proc/sys/vm/drop_caches")
    before = interrupts(guest)
    job = f"echo 0 >/sys/fs/cgroup/lmdb/cgroup.procs; {PRELOAD} exec lookups /mnt {RECORDS} 8000"
    run = parse(guest.run(f"sh -c '{job}'"))
    return {**interrupts_since(guest, before, run["lookups"]), "ns": run["ns"] / run["lookups"]}


def with_sweeps(workload: Workload) -> Workload:
    """Add the time in µs, and latr's sweeps for each munmap that it defers."""

    def counters(guest: Guest) -> Sample:
        names = "sweeps munmap_deferred recycle_deferred"
        return parse(guest.run(f"cd /sys/kernel/latr/stats; grep . {names} | tr : ="))

    def run(guest: Guest) -> Sample:
        before = counters(guest)
        sample = workload(guest)
        risen = {key: value - before[key] for key, value in counters(guest).items()}
        deferred = max(risen["munmap_deferred"] + risen["recycle_deferred"], 1)
        return {**sample, "us": sample["ns"] / 1000, "sweeps": risen["sweeps"] / deferred}

    return run


def programs(kernel: Kernel) -> None:
    progress("booting 2 vCPUs to measure Apache and LMDB")
    with start(kernel, 2, apache.files() | lmdb_files()) as guest:
        guest.run(f"""
            lookups /mnt {RECORDS}
            mkdir /sys/fs/cgroup/lmdb; echo 16M >/sys/fs/cgroup/lmdb/memory.max""")
        wrk.start_server(guest, f"{PRELOAD} apache2 -f /apache.conf")
        apache.load(2)(guest)
        results = compare(guest, {"Apache": with_sweeps(apache.load(3)), "LMDB": with_sweeps(lmdb)})
    title = f"Linux {kernel.release}, 2 vCPUs"
    show(f"{title}, per request or lookup", results, {"Shootdowns": "shootdowns", "µs": "us"})
    # LMDB unmaps nothing while it runs.
    show(f"{title}, per deferred munmap", {"Apache": results["Apache"]}, {"Sweeps": "sweeps"})
