# SPDX-License-Identifier: GPL-2.0
"""The munmap loops and Apache, stock against latr: IPIs, memory and real times.

A loop maps, touches and unmaps, while a sibling thread spins on each other CPU or does the same.
Its file is mapped read-only. The LATR paper instead times munmap alone, 250,000 times, of pages
that the cores share, and gives the mean of five runs. Its kernel is patched, and has no hooks to
pay for.
"""

from bench.harness.plan import Plan
from bench.harness.sample import (
    SIDES,
    Sides,
    Workload,
    headings,
    in_turns,
    loop,
    medians,
    parse,
    spreads,
)
from bench.harness.table import Cell, Plot, Table
from bench.workloads import apache
from lab.build import progress
from lab.guest import NOHZ_DEBUG, Machine

LOOPS = {"anonymous": "1 anonymous page", "file": "10 KiB file"}
COSTS = headings("Shootdowns", "All IPIs", "µs")
SWEPT = headings("Shootdowns", "µs")
SWEEP_PLOTS = [
    Plot("Shootdowns per call", headings("Shootdowns")),
    Plot("µs per call", headings("µs"), logarithmic=True),
]
# The LATR paper's figure 8 has this many cores.
CPUS_FOR_SIZES = 16
# With this many emulated vCPUs, there is time for only one run.
SLOW = 32
# Booting on every vCPU would take longer than bringing them online afterwards. A vCPU can wait
# seconds for a core here, which the kernel would report as a stall.
MANY_VCPUS = "maxcpus=2 rcupdate.rcu_cpu_stall_suppress=1 nosoftlockup"
ONLINE = """
    latrctl disable
    for cpu in $(seq {last}); do echo 1 >/sys/devices/system/cpu/cpu$cpu/online; done"""


def loops(company: str, calls: int) -> dict[str, Workload]:
    suffix = ", every thread" if company == "everyone" else ""
    return {title + suffix: loop(name, company, calls) for name, title in LOOPS.items()}


def run(plan: Plan, machine: Machine, workloads: dict[str, Workload]) -> dict[str, Sides]:
    progress(f"{machine.cpus} CPUs: {'; '.join(workloads)}")
    with plan.start(machine, apache.files()) as guest:
        if "Apache" in workloads:
            apache.start(guest)
            apache.load(plan.size(2, 1))(guest)
        return in_turns(guest, workloads, plan.runs)


def costs(sides: Sides) -> list[Cell]:
    return [*medians(sides, "shootdowns"), *medians(sides, "ipis"), *spreads(sides, "ns", 1e-3)]


def loops_and_apache(plan: Plan) -> list[Table]:
    """When every thread unmaps, most IPIs that are not shootdowns are the scheduler's.

    They wake threads that waited for the mmap lock, which latr does not change. Apache shares
    its CPUs with wrk, whereas the LATR and ecoTLB papers give wrk cores of its own.
    """
    rows: list[list[Cell]] = []
    for cpus in plan.cpu_counts:
        workloads = {
            **{title: beside(plan, name, cpus) for name, title in LOOPS.items()},
            **loops("everyone", max(plan.calls(2000) // cpus, 5)),
            "Apache": apache.load(plan.size(2, 1)),
        }
        results = run(plan, Machine(cpus=cpus), workloads)
        rows += [[name, cpus, *costs(sides)] for name, sides in results.items()]
    rows.sort(key=lambda row: list(workloads).index(str(row[0])))
    header = ["Per call or request", "CPUs", *COSTS]
    return [plan.reportable(Table("munmap", plan.title("munmap"), header, rows))]


def tickless(plan: Plan) -> list[Table]:
    """A sibling with no tick never flushes by itself, so latr interrupts it at each deadline."""
    results = run(plan, Machine(cmdline=NOHZ_DEBUG), loops("threads", plan.calls(1000)))
    rows = [[name, *costs(sides)] for name, sides in results.items()]
    title = plan.title(f"2 CPUs {NOHZ_DEBUG}")
    return [plan.reportable(Table("tickless", title, ["Per call or request", *COSTS], rows))]


def beside(plan: Plan, operation: str, cpus: int) -> Workload:
    """A loop with a sibling thread on each other of the first `cpus` CPUs.

    On more vCPUs than cores, a stock call takes milliseconds, so a few must do. latr needs many,
    or the end of the loop would be most of what is measured.
    """
    stock = lazy = plan.calls(4000 if cpus == 2 else 1000)
    if plan.emulated and cpus > 2:
        stock = plan.calls(max(2000 // cpus**2, 10))
        lazy = plan.calls(max(4000 // cpus, 250))
    calls = f"$(grep -qx 1 /sys/kernel/latr/enabled && echo {lazy} || echo {stock})"
    script = f"taskset -c 0-{cpus - 1} loop {operation} threads {calls}"
    return lambda guest: parse(guest.run(script))


def swept(results: dict[int, Sides]) -> list[list[Cell]]:
    return [
        [size, *medians(sides, "shootdowns"), *spreads(sides, "ns", 1e-3)]
        for size, sides in results.items()
    ]


def doubling(first: int, last: int) -> list[int]:
    return [first << step for step in range(last.bit_length()) if first << step < last] + [last]


def over_cpus(plan: Plan) -> list[Table]:
    """As in the LATR paper's figures 6 and 7. One guest brings more vCPUs online for each row.

    Where the vCPUs outnumber the cores they take turns, and one that misses latr's deadline for
    that reason gets an IPI.
    """
    most = plan.most_cpus
    results: dict[int, Sides] = {}
    with plan.start(Machine(cpus=most, cmdline=MANY_VCPUS)) as guest:
        for cpus in doubling(2, most):
            progress(f"{cpus} CPUs: one page, with a thread on each")
            if plan.on != "hardware":
                guest.run(ONLINE.format(last=cpus - 1), timeout=900)
            runs = 1 if plan.emulated and cpus >= SLOW else plan.runs
            results |= in_turns(guest, {cpus: beside(plan, "anonymous", cpus)}, runs)
    rows = swept(results)
    title = plan.title("One page, with a thread on each CPU")
    facts: dict[str, str | float] = {"one_run_from": SLOW} if plan.emulated else {}
    return [plan.reportable(Table("over-cpus", title, ["CPUs", *SWEPT], rows, SWEEP_PLOTS, facts))]


def over_pages(plan: Plan) -> list[Table]:
    """As in the LATR paper's figure 8, the loop writes to every page of a larger mapping.

    If the pages that latr holds reach `budget_kb` before the siblings have flushed, it interrupts
    them after all. A mapping of 512 pages can be one huge page, which the paper had switched off.
    """
    cpus = 2 if plan.emulated else min(plan.most_cpus, CPUS_FOR_SIZES)
    progress(f"{cpus} CPUs: larger and larger mappings")
    workloads = {
        pages: loop("anonymous", "threads", plan.calls(max(12000 // (pages + 7), 30)), pages)
        for pages in doubling(1, 512)
    }
    with plan.start(Machine(cpus=cpus)) as guest:
        rows = swept(in_turns(guest, workloads, plan.runs))
    title = plan.title(f"{cpus} CPUs, by the size of the mapping")
    table = Table("over-pages", title, ["Pages", *SWEPT], rows, SWEEP_PLOTS, {"cpus": cpus})
    return [plan.reportable(table)]


def memory(plan: Plan) -> list[Table]:
    """What latr still holds after a loop's last munmap.

    With up to 512 pages a call, the LATR paper's section 6.4 has 1.5 to 21 MB held for 2 ms, and
    ecoTLB's section 6.6 has 45 to 630 MB for up to 30 ms.
    """
    workloads = {
        "1 page": loop("anonymous", "threads", plan.calls(2000)),
        "256 KiB": loop("large", "threads", plan.calls(300)),
    }
    siblings = {"": ""} | ({} if plan.on == "hardware" else {"nohz_full=1": ", tickless sibling"})
    rows: list[list[Cell]] = []
    for cmdline, suffix in siblings.items():
        with plan.start(Machine(cmdline=cmdline)) as guest:
            results = in_turns(guest, workloads, plan.runs, {"latr": SIDES["latr"]})
        for name, sides in results.items():
            rows.append([name + suffix, *spreads(sides, "held_kib"), *spreads(sides, "release_ms")])
    title = plan.title("Memory after the last munmap of a loop")
    return [plan.reportable(Table("memory", title, ["Loop", "Held, KiB", "Gone after, ms"], rows))]
