# SPDX-License-Identifier: GPL-2.0
"""latr's own cost, in instructions. Under QEMU's -icount the guest's clock counts them.

It counts those of all vCPUs, and each round of a `rep` as one. Spinners give up their turn at
once, so a vCPU that works gets a billion instructions a second. *The limit* is a loop on the stock
kernel with no sibling thread, and so no shootdown, while a process spins on each other vCPU.
latr's side has a sibling thread there, and includes the sweeps and the freeing.

Runs differ because their address spaces do. A mapping costs more where steering leads it into a
block with no other mapping, because its page table is detached and put back each time.

latr can come in below the limit. The stock kernel merges an anonymous page into a neighbouring
mapping and splits it off again. A steered mapping is spared that, and its pages are freed many at
a time.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import mean

from bench.harness.plan import Part, Plan
from bench.harness.sample import Sample, Workload, boot, loop, parse
from bench.harness.table import Cell, Spread, Table
from bench.parts.munmap import ONLINE, doubling
from lab.build import Kernel, progress
from lab.guest import Guest, Machine

# Without RDRAND the kernel's random numbers stay unseeded, and add 5% to any loop.
COUNTING = Machine(count_instructions=True, qemu_options=("-cpu", "qemu64,+rdrand"))
# With 0 here, every run has the same address-space layout.
RANDOM_LAYOUT = "/proc/sys/kernel/randomize_va_space"

# Waiting for a clock costs a turn of every vCPU for each few instructions, so leave out the waits.
MANY_CPUS = "maxcpus=2 norandmaps tsc=reliable cpu_init_udelay=0 lpj=4000000"

LOOPS = {
    "`munmap`, 1 anonymous page": "anonymous",
    "`munmap`, 10 KiB file": "file",
    "Purge of 4 pages, reused": "purge",
    "Purge of 4 pages, never reused": "abandon",
}
# These cost more in some layouts than in others, so their means need more runs.
STEERED = ("anonymous", "file")
PROGRAMS = {
    "A shell that starts 50 programs": "for i in $(seq 50); do /bin/true; done",
    "A pipeline of `sort`, `uniq` and `gzip`": "sort /tmp/text | uniq | gzip -1 >/dev/null",
    "`awk` filling a table": 'awk "{ n[\\$1] = NR }" /tmp/text',
    "`tar` packing and unpacking": "tar c -C / bin/busybox bin/loop | tar x -C /tmp",
}

counted = partial(loop, flags="-i")


def program(command: str) -> Workload:
    return lambda guest: parse(guest.run(f"COMMAND='{command}' loop -i command processes 1"))


def limit_then_latr(guest: Guest, rest: int = 2) -> Iterator[str]:
    """Switch latr off and then on, and each time give the company for that side's loops."""
    for command, company in (
        ("disable", "processes"),
        ("enable --features default,dontneed", "threads"),
    ):
        guest.run(f"latrctl {command}; sleep {rest}", timeout=900)
        yield company


def runs_of[Name](
    guest: Guest, workloads: dict[Name, Workload], runs: int
) -> dict[Name, list[Sample]]:
    return {name: [workload(guest) for _ in range(runs)] for name, workload in workloads.items()}


def average(runs: list[Sample]) -> float:
    return mean(run["ns"] for run in runs)


def ratio(runs: list[Sample], base: list[Sample]) -> Spread:
    """Each run has another address-space layout, so their mean is what a program can expect."""
    ratios = [run["ns"] / average(base) for run in runs]
    return Spread(mean(ratios), min(ratios), max(ratios))


def percent(spread: Spread) -> Spread:
    return Spread(*(100 * (value - 1) for value in (spread.middle, spread.low, spread.high)))


def count_on(plan: Plan, kernel: Kernel) -> dict[str, dict[str, Cell]]:
    """For each table of `costs`, this kernel's column."""
    progress(f"{kernel.series}: counting instructions")
    runs, layouts, calls = plan.size(5, 1), plan.size(25, 1), plan.size(5000, 50)

    def loops(guest: Guest, company: str) -> dict[str, list[Sample]]:
        results: dict[str, list[Sample]] = {}
        for name, op in LOOPS.items():
            workload = counted(op, company, calls // 5 if op == "abandon" else calls)
            results |= runs_of(guest, {name: workload}, layouts if op in STEERED else runs)
        return results

    programs = {name: program(command) for name, command in PROGRAMS.items()}
    with boot(kernel, COUNTING) as guest:
        guest.run("base64 /bin/busybox | head -n 4000 >/tmp/text")
        stock, lazy = [
            loops(guest, company) | runs_of(guest, programs, plan.size(3, 1))
            for company in limit_then_latr(guest)
        ]
    return {
        "loops": {name: percent(ratio(lazy[name], stock[name])) for name in LOOPS},
        "limits": {name: round(average(stock[name])) for name in LOOPS},
        "programs": {name: percent(ratio(lazy[name], stock[name])) for name in PROGRAMS},
    }


def costs(plan: Plan) -> list[Table]:
    columns = {kernel.series: count_on(plan, kernel) for kernel in plan.kernels}
    captions = {
        "loops": "% over the limit",
        "limits": "The limit, in instructions",
        "programs": "% over stock",
    }
    return [
        Table(
            f"instruction-{name}",
            f"Instructions, emulated: {name}",
            [caption, *columns],
            [
                [row, *(column[name][row] for column in columns.values())]
                for row in columns[plan.kernel.series][name]
            ],
            facts={"series": plan.kernel.series},
        )
        for name, caption in captions.items()
    ]


def over_pages(plan: Plan) -> list[Table]:
    """The mean call of the anonymous loop. A mapping of 512 pages can be one huge page."""
    progress("counting instructions for larger and larger mappings")
    sizes, runs = doubling(1, 512), plan.size(3, 1)
    calls = {pages: plan.size(max(12000 // (pages + 3), 40), 2) for pages in sizes}
    with boot(plan.kernel, COUNTING) as guest:
        limit, lazy = [
            runs_of(guest, {n: counted("anonymous", company, calls[n], n) for n in sizes}, runs)
            for company in limit_then_latr(guest)
        ]
    rows: list[list[Cell]] = [
        [
            n,
            round(average(limit[n])),
            round(average(lazy[n])),
            percent(ratio(lazy[n], limit[n])),
        ]
        for n in limit
    ]
    header = ["Pages", "Limit", "latr", "% over the limit"]
    return [Table("instruction-pages", "Instructions, emulated, by size", header, rows)]


def over_cpus(plan: Plan) -> list[Table]:
    """The median call of the file loop, in one layout, with a sibling on each other vCPU.

    That shows the cost of telling each of them about a deferred flush. They sweep once a tick,
    however many flushes there are. The LATR paper's table 5 has 132.3 ns to save one.
    """
    most, calls = plan.size(64, 4), plan.size(300, 20)
    rows: list[list[Cell]] = []
    machine = replace(COUNTING, cpus=most, memory_mib=2048, cmdline=MANY_CPUS)
    with boot(plan.kernel, machine) as guest:
        for cpus in doubling(2, most):
            progress(f"{cpus} CPUs: counting instructions")
            guest.run(ONLINE.format(last=cpus - 1), timeout=900)
            limit, lazy = [
                counted("file", company, calls)(guest)["median"]
                for company in limit_then_latr(guest, rest=0)
            ]
            rows.append([cpus, round(limit), round(lazy)])
    header = ["CPUs", "Limit", "latr"]
    return [Table("instruction-cpus", "Instructions, emulated, by CPUs", header, rows)]


PARTS: dict[str, Part] = {
    "instructions": costs,
    "instructions-over-pages": over_pages,
    "instructions-over-cpus": over_cpus,
}
