# SPDX-License-Identifier: GPL-2.0
"""The munmap loops and Apache, stock against latr: IPIs, time and memory."""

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


def run(
    plan: Plan, machine: Machine, workloads: dict[str, Workload], runs: int
) -> dict[str, Sides]:
    progress(f"{machine.cpus} CPUs: {'; '.join(workloads)}")
    with plan.start(machine, apache.files()) as guest:
        if "Apache" in workloads:
            apache.start(guest)
            apache.load(plan.size(2, 1))(guest)
        return in_turns(guest, workloads, runs)


def costs(sides: Sides) -> list[Cell]:
    return [*medians(sides, "shootdowns"), *medians(sides, "ipis"), *spreads(sides, "ns", 1e-3)]


def one_machine(plan: Plan, machine: Machine, workloads: dict[str, Workload], name: str) -> Table:
    results = run(plan, machine, workloads, plan.runs)
    rows = [[title, *costs(sides)] for title, sides in results.items()]
    title = plan.title(f"{machine.cpus} CPUs {machine.cmdline}".strip())
    return Table(name, title, ["Per call or request", *COSTS], rows)


def loops_and_apache(plan: Plan) -> list[Table]:
    rows: list[list[Cell]] = []
    for cpus in plan.cpu_counts:
        workloads = {
            **{title: beside(plan, name, cpus) for name, title in LOOPS.items()},
            **loops("everyone", max(plan.calls(2000) // cpus, 5)),
            "Apache": apache.load(plan.size(2, 1)),
        }
        results = run(plan, Machine(cpus=cpus), workloads, plan.runs)
        rows += [[name, cpus, *costs(sides)] for name, sides in results.items()]
    rows.sort(key=lambda row: list(workloads).index(str(row[0])))
    return [Table("munmap", plan.title("munmap"), ["Per call or request", "CPUs", *COSTS], rows)]


def tickless(plan: Plan) -> list[Table]:
    workloads = loops("threads", plan.calls(1000))
    table = one_machine(plan, Machine(cmdline=NOHZ_DEBUG), workloads, "tickless")
    table.facts["cmdline"] = NOHZ_DEBUG
    return [table]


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
    return [Table("over-cpus", title, ["CPUs", *SWEPT], rows, SWEEP_PLOTS, {"slow": SLOW})]


def over_pages(plan: Plan) -> list[Table]:
    cpus = 2 if plan.emulated else min(plan.most_cpus, CPUS_FOR_SIZES)
    progress(f"{cpus} CPUs: larger and larger mappings")
    workloads = {
        pages: loop("anonymous", "threads", plan.calls(max(12000 // (pages + 7), 30)), pages)
        for pages in doubling(1, 512)
    }
    with plan.start(Machine(cpus=cpus)) as guest:
        rows = swept(in_turns(guest, workloads, plan.runs))
    title = plan.title(f"{cpus} CPUs, by the size of the mapping")
    return [Table("over-pages", title, ["Pages", *SWEPT], rows, SWEEP_PLOTS, {"cpus": cpus})]


def memory(plan: Plan) -> list[Table]:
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
    return [Table("memory", title, ["Loop", "Held, KiB", "Gone after, ms"], rows)]
