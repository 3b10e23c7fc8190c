# SPDX-License-Identifier: GPL-2.0
"""libtlbmalloc.so beside glibc, tuned and not, and three other allocators, with no guest.

The other allocators are trixie's, with their defaults. Shootdowns are the whole machine's, and
sizes are RSS. The ptlbmalloc2 paper runs PARSEC, natively and under KVM, and its library changes
glibc's own structures. We run Debian's programs, and use only glibc's interface. On glibc, the
paper's Listing 1 sends 230 million shootdown IPIs, with 16 threads and 1,000 rounds that write
nothing.
"""

import hashlib
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.harness.plan import Plan
from bench.harness.sample import Sample, Sides, headings, medians, parse, spreads, turns
from bench.harness.table import Cell, Spread, Table
from lab import build

OUT = build.BUILD / "tlbmalloc-bench"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
PRELOADED = {
    "tlbmalloc": OUT / "libtlbmalloc.so",
    "jemalloc": LIBRARIES / "libjemalloc.so.2",
    "mimalloc": LIBRARIES / "libmimalloc.so.3",
    "tcmalloc": LIBRARIES / "libtcmalloc_minimal.so.4",
}
# Never trim, keep empty heaps, and map no block that glibc would ever put in a heap.
TUNABLES = {"trim_threshold": 1 << 30, "top_pad": 64 << 20, "mmap_threshold": 32 << 20}
TUNED = "GLIBC_TUNABLES=" + ":".join(f"glibc.malloc.{k}={v}" for k, v in TUNABLES.items())
# The word of the environment that selects each.
ALLOCATORS = {
    "glibc": "LD_PRELOAD=",
    "glibc, tuned": TUNED,
    **{name: f"LD_PRELOAD={library}" for name, library in PRELOADED.items()},
}
CALLS = {
    "`malloc(64)` and `free`, before the first thread": "alone",
    "`malloc(64)` and `free`": "small",
    "`malloc(1000)` and `free`": "larger",
    "`calloc(1, 64)` and `free`": "calloc",
    "`malloc(64)` and `free`, in batches of 500": "batch",
}
POOL, POOL_BLOCKS = 16, 160
THREADS = 4
IDLE_SECONDS = 3
# Each writes its result to standard output.
PROGRAMS = {
    "vips": f"vips --vips-concurrency={THREADS} resize image.ppm .ppm[keep=none] 0.7",
    "pbzip2": f"pbzip2 -p{THREADS} -c package/text",
    "sort": f"sort --parallel={THREADS} lines",
    "xz": f"xz -0 -T{THREADS} -c package/text",
    "dpkg-deb": f"dpkg-deb -Zzstd -z5 --threads-max={THREADS} -b package /dev/stdout",
}
RIVALS = ["glibc, tuned", "jemalloc", "mimalloc", "tcmalloc"]
# Each tree's programs and other allocators. bookworm's has only what builds a module.
TREES = {"/": (["vips", "pbzip2", "sort"], RIVALS), "/bookworm": (["sort", "xz", "dpkg-deb"], [])}
# Runs are short and many, as a shared machine's speed moves by more than the allocators differ.
TURNS, TURNS_OF_OTHERS, PAIRS = 25, 3, 15


@cache
def prepare() -> None:
    """Both trees run the library and the loops that the older one builds."""
    OUT.mkdir(parents=True, exist_ok=True)
    build.run("chroot", "/bookworm", "make", "-C", build.SOURCE / "tools/tlbmalloc", f"O={OUT}")
    flags = ("-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-fno-builtin", "-pthread")
    source = build.SOURCE / "bench/c/dynamic/malloc_loop.c"
    build.run("chroot", "/bookworm", "cc", *flags, "-o", OUT / "malloc_loop", source)
    for library in PRELOADED.values():
        if not library.exists():
            sys.exit(f"bench: no {library}; `make bench` installs it")


def in_turns(measure: Callable[[str], Sample], allocators: Iterable[str], runs: int) -> Sides:
    samples: Sides = {name: [] for name in allocators}
    for name in turns(list(samples), runs):
        samples[name].append(measure(name))
    return samples


def glibc_of(root: str) -> str:
    return build.run("chroot", root, "getconf", "GNU_LIBC_VERSION").split()[1]


def other_work() -> int:
    """How many threads of other programs are ready to run just now."""
    counts = []
    for _ in range(9):
        time.sleep(0.05)
        counts.append(int(Path("/proc/loadavg").read_text().split()[3].split("/")[0]) - 1)
    return sorted(counts)[len(counts) // 2]


def loop(arguments: str, allocator: str) -> Sample:
    return parse(build.run("env", ALLOCATORS[allocator], OUT / "malloc_loop", *arguments.split()))


def listing(plan: Plan, blocks: int, rounds: int) -> list[list[Cell]]:
    """Each thread allocates blocks of 127 KiB, writes to every page, and frees them in reverse.

    With 1,000 blocks an arena spans two of glibc's 64 MiB heaps. One more run of each allocator
    then idles, to show what stays resident and what the release costs.
    """
    arguments = f"listing {THREADS} {blocks} {rounds}"
    busy = in_turns(partial(loop, f"{arguments} 0"), ALLOCATORS, plan.runs)
    idle = in_turns(partial(loop, f"{arguments} {plan.size(IDLE_SECONDS, 0)}"), ALLOCATORS, 1)
    columns = (
        spreads(busy, "seconds"),
        map(round, medians(busy, "shootdowns")),
        medians(busy, "peak_mib"),
        map(round, medians(idle, "shootdowns")),
        medians(idle, "idle_mib"),
    )
    return [[name, blocks, rounds, *cells] for name, *cells in zip(busy, *columns, strict=True)]


def taking_turns(plan: Plan) -> Table:
    """The listing's round, one thread at a time. If each keeps its memory, their needs add up."""
    rounds = plan.size(3, 1)
    sides = in_turns(partial(loop, f"turns {POOL} {POOL_BLOCKS} {rounds}"), ALLOCATORS, plan.runs)
    return Table(
        "malloc-turns",
        "Threads that take turns, on this machine's own CPUs",
        ["", *ALLOCATORS],
        [["Peak MiB", *medians(sides, "peak_mib")]],
        facts={"threads": POOL, "blocks": POOL_BLOCKS},
    )


def instructions(root: str, kind: str, count: int, allocator: str) -> float:
    """For each pair of calls. The difference of two runs leaves out the program's start and end."""
    libraries = Path(root, LIBRARIES.relative_to("/"))
    loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
    if allocator in PRELOADED:
        loader += ["--preload", PRELOADED[allocator]]
    totals = []
    for pairs in (count, 2 * count):
        valgrind = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"]
        words = map(str, [*valgrind, *loader, OUT / "malloc_loop", "repeat", kind, pairs])
        said = subprocess.run(list(words), capture_output=True, text=True, check=True).stderr
        if "libtlbmalloc: off" in said:
            sys.exit(f"{said}bench: the library did not run under valgrind")
        totals.append(int(re.findall(r"Collected : (\d+)", said)[0]))
    return (totals[1] - totals[0]) / count


def instruction_costs(plan: Plan) -> Table:
    rows: list[list[Cell]] = []
    for root in plan.size(list(TREES), ["/"]):
        for name, kind in plan.size(list(CALLS.items()), list(CALLS.items())[:1]):
            count = partial(instructions, root, kind, plan.size(100000, 1000))
            stock, ours = count("glibc"), count("tlbmalloc")
            rows.append([name, glibc_of(root), stock, ours, ours / stock])
    header = ["Calls", "Version", "glibc", "tlbmalloc", "Ratio"]
    return Table("malloc-instructions", "Instructions, counted by valgrind", header, rows)


def loops(plan: Plan) -> list[Table]:
    prepare()
    others = other_work()
    rows = listing(plan, 300, plan.size(20, 1)) + listing(plan, 1000, plan.size(10, 1))
    header = ["Seconds", "Shootdowns", "Peak MiB", "Shootdowns with the wait", "MiB after it"]
    costs = in_turns(partial(loop, "calls"), ALLOCATORS, plan.runs)
    return [
        Table(
            "malloc-listing",
            "Listing 1 of the ptlbmalloc2 paper, on this machine's own CPUs",
            ["Allocator", "Blocks", "Rounds", *header],
            rows,
            facts={
                "glibc": glibc_of("/"),
                "threads": THREADS,
                "idle": plan.size(IDLE_SECONDS, 0),
                "tuned": TUNED,
                "other_work": others,
            },
        ),
        taking_turns(plan),
        instruction_costs(plan),
        Table(
            "malloc-calls",
            "The cost of calls, on this machine's own CPUs",
            ["Call", *ALLOCATORS],
            [
                [
                    "`malloc(64)` and `free` before the first thread, ns",
                    *spreads(costs, "alone_ns"),
                ],
                ["The same in a thread, ns", *spreads(costs, "threaded_ns")],
                ["Create and join a program's only thread, µs", *spreads(costs, "thread_us")],
            ],
        ),
    ]


def write_inputs(directory: Path, shrink: int) -> None:
    """An image of 19 MB, 8 MB to sort and 3.5 MB to compress, the same each time."""
    seeded = random.Random(1)
    words = [seeded.randbytes(seeded.randint(1, 5)).hex() for _ in range(20000 // shrink)]
    lines = [" ".join(seeded.choices(words, k=4)) + "\n" for _ in range(300000 // shrink)]
    (directory / "lines").write_text("".join(lines))
    (directory / "package/DEBIAN").mkdir(parents=True)
    (directory / "package/DEBIAN/control").write_text(
        "Package: text\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: text\n"
    )
    (directory / "package/text").write_text("".join(lines[:125000]))
    side = 2500 // shrink
    header = f"P6 {side} {side} 255\n".encode()
    (directory / "image.ppm").write_bytes(header + seeded.randbytes(3 * side * side))


def shootdowns() -> int:
    rows = map(str.split, Path("/proc/interrupts").read_text().splitlines())
    return sum(int(word) for row in rows if row[0] == "TLB:" for word in row if word.isdigit())


def command(root: str, directory: Path, name: str, allocator: str) -> list[str]:
    place = ["chroot", root, "env", "-C", f"/{directory.relative_to(root)}"]
    return [
        *place,
        "LC_ALL=C",
        "SOURCE_DATE_EPOCH=1",
        ALLOCATORS[allocator],
        *PROGRAMS[name].split(),
    ]


def run_program(root: str, directory: Path, name: str, seen: set[bytes], allocator: str) -> Sample:
    """GNU time reports the peak, as that of our own child would include Python's."""
    words = ["time", "-f", "%M", *command(root, directory, name, allocator)]
    with (directory / "output").open("w+b") as output:
        before, began = shootdowns(), time.perf_counter()
        done = subprocess.run(words, stdout=output, stderr=subprocess.PIPE, check=False)
        sample = {"seconds": time.perf_counter() - began, "shootdowns": shootdowns() - before}
        output.seek(0)
        seen.add(hashlib.file_digest(output, "sha256").digest())
    # Any other message may be the library's, saying that it is off.
    if done.returncode or not done.stderr.strip().isdigit():
        sys.exit(f"{done.stderr.decode()}bench: {name} failed on {allocator}")
    if len(seen) > 1:
        sys.exit(f"bench: the output of {name} differs on {allocator}")
    return {**sample, "peak_mib": int(done.stderr) / 1024}


def slowdown(samples: list[Sample], stock: list[Sample]) -> Spread:
    """The median change in % against glibc's run of the turn, and its 95% confidence interval."""
    pairs = zip(samples, stock, strict=True)
    changes = sorted(100 * ours["seconds"] / theirs["seconds"] - 100 for ours, theirs in pairs)
    outside = max(round(len(changes) / 2 - 0.98 * len(changes) ** 0.5) - 1, 0)
    return Spread(median(changes), changes[outside], changes[-1 - outside])


def side_by_side(root: str, directory: Path, name: str, pairs: int) -> Spread:
    """Compare the CPU time of two runs at once, which meet the very same noise."""
    samples: Sides = {"glibc": [], "tlbmalloc": []}
    for turn in range(pairs):
        running = {}
        for allocator in reversed(samples) if turn % 2 else samples:
            with (directory / allocator).open("wb") as output:
                words = command(root, directory, name, allocator)
                running[allocator] = subprocess.Popen(words, stdout=output)
        for allocator, process in running.items():
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                sys.exit(f"bench: {name} failed on {allocator}")
            samples[allocator].append({"seconds": usage.ru_utime + usage.ru_stime})
    return slowdown(samples["tlbmalloc"], samples["glibc"])


def programs(plan: Plan) -> list[Table]:
    """The library cannot help a program with few shootdowns on glibc, so those show its cost."""
    runs, few, pairs = plan.size((TURNS, TURNS_OF_OTHERS, PAIRS), (1, 1, 1))
    ours: list[list[Cell]] = []
    others: list[list[Cell]] = []
    prepare()
    load = other_work()
    for root, (names, rivals) in TREES.items():
        with TemporaryDirectory(dir=Path(root, "tmp")) as directory:
            write_inputs(Path(directory), plan.size(1, 50))
            for name in names:
                build.progress(f"{name} on glibc {glibc_of(root)}")
                measure = partial(run_program, root, Path(directory), name, set())
                measure("glibc")
                sides = in_turns(measure, ("glibc", "tlbmalloc"), runs)
                changes = [
                    slowdown(sides["tlbmalloc"], sides["glibc"]),
                    side_by_side(root, Path(directory), name, pairs),
                ]
                counts = [*medians(sides, "peak_mib"), *map(round, medians(sides, "shootdowns"))]
                ours.append([name, glibc_of(root), medians(sides, "seconds")[0], *changes, *counts])
                if rivals:
                    sides = in_turns(measure, ("glibc", *rivals), few)
                    others.append([f"{name}, seconds", *spreads(sides, "seconds")])
                    others.append([f"{name}, peak MiB", *medians(sides, "peak_mib")])
    header = [
        *("Program", "glibc", "Seconds on glibc", "Change in time, %", "Change in CPU time, %"),
        *headings("Peak MiB", "Shootdowns", sides=("glibc", "tlbmalloc")),
    ]
    title = "Programs with identical output, on this machine's own CPUs"
    facts: dict[str, str | float] = {"turns": runs, "pairs": pairs, "threads": THREADS}
    facts["other_work"] = load
    return [
        Table("malloc-programs", title, header, ours, facts=facts),
        Table("malloc-others", title, ["Program", "glibc", *RIVALS], others, facts={"runs": few}),
    ]
