# SPDX-License-Identifier: GPL-2.0
"""The chores of neighbour.c: what they cost a lazy loop, and what latr costs them.

The neighbour is a single-threaded process in a cgroup of its own, which repeats one chore and
nothing else. It should take no saving from a loop beside it. It does pay for latr's hooks, and
most in a short system call that passes several. Even the shortest of nine runs varies by a point
or more, so that cost can come out negative.
"""

from dataclasses import replace

from bench.harness.plan import Part, Plan
from bench.harness.sample import SIDES, Sample, boot, loop, parse
from bench.harness.table import Cell, Table
from bench.parts.instructions import COUNTING
from lab.build import progress
from lab.guest import Guest, Machine

CGROUP = "/sys/fs/cgroup/neighbour"
CHORES = {
    "read": "Reading a file in a full cgroup",
    "seal": "Sealing a memfd",
    "userfault": "Registering a userfaultfd",
    "move": "Moving a page to another node",
    "truncate": "Truncating a file",
    "oom": "Meeting the OOM killer",
}
EQUIPPED = Machine(cmdline="numa_balancing=disable", modules=("brd", "ext4"), nodes=2)
DISK = "mke2fs -b 4096 /dev/ram0 16384; mount -t ext4 /dev/ram0 /mnt"
PREPARE = f"""
    mkdir -p {CGROUP}; echo 6M >{CGROUP}/memory.max; echo 0 >{CGROUP}/memory.swap.max
    dd if=/dev/zero of=/mnt/neighbour bs=1M count=12; sync; echo 1 >/proc/sys/vm/drop_caches
    echo 0 >/proc/sys/vm/oom_dump_tasks; dmesg -n 1"""
CLEAN_UP = f"rm /mnt/neighbour; rmdir {CGROUP}; dmesg -n 5"


def command(chore: str, count: int | str = "") -> str:
    enter = f"echo 0 >{CGROUP}/cgroup.procs; cd /mnt"
    return f"sh -c '{enter}; exec taskset 1 neighbour {chore} {count}' </mnt/neighbour"


def beside(guest: Guest, chore: str, operation: str, calls: int) -> Sample:
    """One run of a loop of loop.c, while the neighbour shares its CPU."""
    guest.run(f"""
        {command(chore)} >/tmp/neighbour & echo $! >/tmp/neighbour.pid
        until grep -q ready /tmp/neighbour; do kill -0 $!; sleep 0.05; done""")
    sample = loop(operation, "threads", calls)(guest)
    guest.run(f"""
        kill $(cat /tmp/neighbour.pid); rm /tmp/neighbour
        while grep -q . {CGROUP}/cgroup.procs; do sleep 0.05; done""")
    return sample


def shootdowns(plan: Plan) -> dict[str, list[Cell]]:
    with boot(plan.kernel, EQUIPPED) as guest:
        guest.run(f"{DISK}; {PREPARE}; {SIDES['latr']}")
        return {
            chore: [
                1000 * beside(guest, chore, operation, plan.size(5000, 200))["shootdowns"]
                for operation in ("anonymous", "purge")
            ]
            for chore in CHORES
        }


def instructions(plan: Plan, cmdline: str) -> dict[str, Cell]:
    """While another process has a state pending, which no deadline takes away."""
    machine = replace(
        COUNTING, cmdline=f"{EQUIPPED.cmdline} {cmdline}", modules=EQUIPPED.modules, nodes=2
    )
    counts = dict.fromkeys(CHORES, plan.size(1000, 20)) | {"move": plan.size(200, 5)}
    # An OOM varies by a tenth from run to run, which would hide any cost of latr's.
    del counts["oom"]
    costs: list[dict[str, float]] = []
    with boot(plan.kernel, machine) as guest:
        guest.run(f"{DISK}; {PREPARE}; cd /sys/kernel/latr; echo 10000 >deadline_ms")
        guest.run("echo 16384 >/sys/kernel/latr/budget_kb")
        for setting in SIDES.values():
            guest.run(f"{setting}; sleep 2", timeout=900)
            costs.append({})
            for chore, count in counts.items():
                script = f"""
                    hog hold 8 >/tmp/hog & until grep -q holding /tmp/hog; do sleep 0.01; done
                    {command(chore, count)}; kill $!; wait; rm /tmp/hog"""
                # The kernel's deferred work lands in some runs, and adds up to a tenth to those.
                runs = [parse(guest.run(script))["ns"] for _ in range(plan.size(9, 1))]
                costs[-1][chore] = min(runs)
    return {chore: 100 * (costs[1][chore] / costs[0][chore] - 1) for chore in counts}


def chores(plan: Plan) -> list[Table]:
    progress("a neighbour's chores")
    lost = shootdowns(plan)
    few, many = (instructions(plan, cmdline) for cmdline in ("", "possible_cpus=255"))
    header = [
        "The neighbour's chore",
        "Shootdowns per 1,000 calls: `munmap` loop",
        "Purge loop",
        "The neighbour's instructions, % over stock",
        "With 255 possible CPUs",
    ]
    rows = [
        [name, *lost[chore], few.get(chore, ""), many.get(chore, "")]
        for chore, name in CHORES.items()
    ]
    return [Table("neighbours", "Beside a neighbour, emulated", header, rows)]


PARTS: dict[str, Part] = {"neighbours": chores}
