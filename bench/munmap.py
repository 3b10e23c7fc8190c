# SPDX-License-Identifier: GPL-2.0
"""The munmap loops and Apache, stock against latr, in each of the four measures."""

from bench import apache, table
from bench.sample import Sample, Workload, boot, clock_label, compare, loop, measure
from lab.build import Kernel, progress
from lab.guest import NOHZ_DEBUG, Machine

LOOPS = {"anonymous": "1 anonymous page", "file": "10 KiB file"}
IDLE_LOOPS = {"switch": "2 context switches", "untouched": "mmap and munmap, untouched"}


def loops(company: str, calls: int) -> dict[str, Workload]:
    suffix = ", every thread" if company == "everyone" else ""
    return {title + suffix: loop(name, company, calls) for name, title in LOOPS.items()}


def run(
    kernel: Kernel, machine: Machine, workloads: dict[str, Workload], runs: int
) -> dict[str, tuple[Sample, Sample]]:
    progress(f"booting {machine.cpus} vCPUs to measure: {'; '.join(workloads)}")
    with boot(kernel, machine, apache.files()) as guest:
        if "Apache" in workloads:
            apache.start(guest)
            apache.load(2)(guest)
        return dict(zip(workloads, compare(guest, list(workloads.values()), runs), strict=True))


def show_costs(title: str, results: dict[str, tuple[Sample, Sample]]) -> None:
    header = ["Per call or request", "Shootdowns: stock", "latr", "All IPIs: stock", "latr"]
    rows: list[list[str | float]] = []
    for name, (stock, lazy) in results.items():
        counts = [side[key] for key in ("shootdowns", "ipis") for side in (stock, lazy)]
        rows.append([name, *counts, stock["ns"] / 1000, lazy["ns"] / 1000])
    table.show(title, [*header, "µs: stock", "latr"], rows)


def demo(kernel: Kernel) -> None:
    workloads = {**loops("threads", 10000), "Apache": apache.load(5)}
    results = run(kernel, Machine(), workloads, runs=1)
    show_costs(f"Linux {kernel.release}, 2 vCPUs, {clock_label()}", results)
    print("\nEvery body that Apache served was intact. Counts of IPIs carry over to hardware.")
    print("Emulated times do not: docs/performance.md says how to read them.")


def ipis_and_time(kernel: Kernel) -> None:
    for cpus, calls in ((2, 10000), (4, 500), (8, 500)):
        workloads = {**loops("threads", calls), **loops("everyone", calls)}
        workloads["Background: no sibling"] = loop("anonymous", "processes", calls)
        if cpus < 8:
            workloads["Apache"] = apache.load(5)
        results = run(kernel, Machine(cpus=cpus), workloads, runs=3 if cpus < 8 else 1)
        show_costs(f"Linux {kernel.release}, {cpus} vCPUs, {clock_label()}", results)

    results = run(kernel, Machine(cmdline=NOHZ_DEBUG), loops("threads", 10000), runs=1)
    show_costs(f"Linux {kernel.release}, 2 vCPUs, `{NOHZ_DEBUG}`, {clock_label()}", results)


def instructions(kernel: Kernel) -> None:
    progress(f"{kernel.series}: counting instructions")
    rows: list[list[str | float]] = []
    with boot(kernel, Machine(count_instructions=True), apache.files()) as guest:
        alone = [loop(name, "processes", 5000) for name in (*LOOPS, *IDLE_LOOPS)]
        idle = dict(zip((*LOOPS, *IDLE_LOOPS), compare(guest, alone, runs=5), strict=True))
        guest.run("latrctl enable")
        for name, title in LOOPS.items():
            lazy = measure(guest, loop(name, "threads", 5000), runs=5)
            rows.append([f"{title}, beside a thread", idle[name][0]["ns"], lazy["ns"]])
        guest.run("latrctl disable")
        for name, title in {**LOOPS, **IDLE_LOOPS}.items():
            rows.append([f"{title}, no sibling", idle[name][0]["ns"], idle[name][1]["ns"]])

        apache.start(guest)
        apache.load(1)(guest)
        [(stock, lazy)] = compare(guest, [apache.load(1)], runs=1)
        rows.append(["Apache (against stock)", stock["ns"], lazy["ns"]])
    table.show(
        f"Linux {kernel.release}, instructions of both vCPUs, emulated",
        ["Per call or request", "Limit", "latr", "Ratio"],
        [[*row, float(row[2]) / float(row[1])] for row in rows],
    )


def memory(kernel: Kernel) -> None:
    workloads = {
        "1 page": loop("anonymous", "threads", 5000),
        "256 KiB": loop("large", "threads", 500),
    }
    rows: list[list[str | float]] = []
    for cmdline in ("", "nohz_full=1"):
        for name, (_, lazy) in run(kernel, Machine(cmdline=cmdline), workloads, runs=5).items():
            rows.append([f"{name} {cmdline}".strip(), lazy["held_kib"], lazy["release_ms"]])
    table.show(
        f"Linux {kernel.release}, memory after the last munmap, {clock_label()}",
        ["Loop", "Held, KiB", "Gone after, ms"],
        rows,
    )
