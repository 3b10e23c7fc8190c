# SPDX-License-Identifier: GPL-2.0
"""libtlbmalloc.so beside glibc and three other allocators, on this machine's own CPUs."""

import hashlib
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import table
from bench.sample import Sample, parse
from lab import build

OUT = build.BUILD / "tlbmalloc-bench"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
ALLOCATORS = {
    "glibc": None,
    "tlbmalloc": OUT / "libtlbmalloc.so",
    "jemalloc": LIBRARIES / "libjemalloc.so.2",
    "mimalloc": LIBRARIES / "libmimalloc.so.3",
    "tcmalloc": LIBRARIES / "libtcmalloc_minimal.so.4",
}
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
# Each tree's root, programs and allocators. bookworm's has only what builds a module.
TREES = {
    "trixie": ("/", ["vips", "pbzip2", "sort"], list(ALLOCATORS)),
    "bookworm": ("/bookworm", ["sort", "xz", "dpkg-deb"], ["glibc", "tlbmalloc"]),
}
# Runs are short and many, as a shared machine's speed moves by more than the allocators differ.
TURNS = 61


@cache
def prepare() -> None:
    """Both trees run the library that the older one builds."""
    OUT.mkdir(parents=True, exist_ok=True)
    build.run("chroot", "/bookworm", "make", "-C", build.SOURCE / "tools/tlbmalloc", f"O={OUT}")
    flags = ("-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-fno-builtin", "-pthread")
    build.run("cc", *flags, "-o", OUT / "malloc_loop", "bench/dynamic/malloc_loop.c")
    for library in filter(None, ALLOCATORS.values()):
        if not library.exists():
            sys.exit(f"bench: no {library}; `make bench` installs it")


def preload(allocator: str) -> str:
    return f"LD_PRELOAD={ALLOCATORS[allocator] or ''}"


def in_turns(measure: Callable[[str], Sample], runs: dict[str, int]) -> dict[str, list[Sample]]:
    """Let the allocators take turns, forwards and backwards, so that drift meets all alike."""
    samples: dict[str, list[Sample]] = {name: [] for name in runs}
    for turn in range(max(runs.values())):
        for name in reversed(runs) if turn % 2 else runs:
            if turn < runs[name]:
                samples[name].append(measure(name))
    return samples


def medians(samples: list[Sample], *keys: str) -> list[float]:
    return [median(sample[key] for sample in samples) for key in keys]


def machine(root: str = "/") -> str:
    glibc = build.run("chroot", root, "getconf", "GNU_LIBC_VERSION").strip()
    return f"{os.cpu_count()} real CPUs, {glibc}"


def loop(arguments: str, allocator: str) -> Sample:
    return parse(build.run("env", preload(allocator), OUT / "malloc_loop", *arguments.split()))


def listing(blocks: int, rounds: int) -> None:
    """One more run of each then idles, to show what stays resident and what the release costs."""
    arguments = f"listing {THREADS} {blocks} {rounds}"
    runs = dict.fromkeys(ALLOCATORS, 5) | {"glibc": 1}
    rows: list[list[str | float]] = []
    for name, samples in in_turns(partial(loop, f"{arguments} 0"), runs).items():
        idle = loop(f"{arguments} {IDLE_SECONDS}", name)
        seconds, shootdowns, peak = medians(samples, "seconds", "shootdowns", "peak_mib")
        counts = [f"{count:,.0f}" for count in (shootdowns, idle["shootdowns"])]
        rows.append([name, seconds, *counts, peak, idle["idle_mib"]])
    table.show(
        f"Listing 1: {THREADS} threads, {blocks} blocks, {rounds} rounds, {machine()}",
        ["Allocator", "Seconds", "Shootdowns", "With the wait", "Peak MiB", "MiB after the wait"],
        rows,
    )


def loops() -> None:
    build.progress("allocation loops, on this machine's CPUs")
    prepare()
    listing(blocks=300, rounds=200)
    listing(blocks=1000, rounds=10)
    costs = in_turns(partial(loop, "calls"), dict.fromkeys(ALLOCATORS, 5))
    table.show(
        f"The cost of calls, {machine()}",
        ["Allocator", "malloc and free, ns", "With threads, ns", "Create and join, µs"],
        [[name, *medians(costs[name], "alone_ns", "threaded_ns", "thread_us")] for name in costs],
    )


def write_inputs(directory: Path) -> None:
    seeded = random.Random(1)
    words = [seeded.randbytes(seeded.randint(1, 5)).hex() for _ in range(20000)]
    lines = [" ".join(seeded.choices(words, k=4)) + "\n" for _ in range(300000)]
    (directory / "lines").write_text("".join(lines))
    (directory / "package/DEBIAN").mkdir(parents=True)
    (directory / "package/DEBIAN/control").write_text(
        "Package: text\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: text\n"
    )
    (directory / "package/text").write_text("".join(lines[:125000]))
    side = 2500
    header = f"P6 {side} {side} 255\n".encode()
    (directory / "image.ppm").write_bytes(header + seeded.randbytes(3 * side * side))


def shootdowns() -> int:
    rows = map(str.split, Path("/proc/interrupts").read_text().splitlines())
    return sum(int(word) for row in rows if row[0] == "TLB:" for word in row if word.isdigit())


def command(root: str, directory: Path, name: str, allocator: str) -> list[str]:
    place = ["chroot", root, "env", "-C", f"/{directory.relative_to(root)}"]
    return [*place, "LC_ALL=C", "SOURCE_DATE_EPOCH=1", preload(allocator), *PROGRAMS[name].split()]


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


def slowdown(samples: list[Sample], stock: list[Sample]) -> str:
    """The median change against glibc's run of the same turn, and its 95% confidence interval."""
    pairs = zip(samples, stock, strict=False)
    changes = sorted(ours["seconds"] / theirs["seconds"] - 1 for ours, theirs in pairs)
    outside = max(round(len(changes) / 2 - 0.98 * len(changes) ** 0.5) - 1, 0)
    return f"{median(changes):+.1%} ({changes[outside]:+.1%} to {changes[-1 - outside]:+.1%})"


def side_by_side(root: str, directory: Path, name: str) -> str:
    """Compare the CPU time of two runs at once, which meet the very same noise."""
    samples: dict[str, list[Sample]] = {"glibc": [], "tlbmalloc": []}
    for turn in range(TURNS // 2 + 1):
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


def programs_in(tree: str) -> None:
    root, names, allocators = TREES[tree]
    runs = dict.fromkeys(allocators, 7) | {"glibc": TURNS, "tlbmalloc": TURNS}
    rows: list[list[str | float]] = []
    prepare()
    with TemporaryDirectory(dir=Path(root, "tmp")) as directory:
        write_inputs(Path(directory))
        for name in names:
            build.progress(f"{tree}'s {name}, on this machine's CPUs")
            measure = partial(run_program, root, Path(directory), name, set())
            measure("glibc")
            results = in_turns(measure, runs)
            for allocator, samples in results.items():
                seconds, peak, count = medians(samples, "seconds", "peak_mib", "shootdowns")
                change = "" if allocator == "glibc" else slowdown(samples, results["glibc"])
                cpu = side_by_side(root, Path(directory), name) if allocator == "tlbmalloc" else ""
                rows.append([f"{name}, {allocator}", seconds, change, cpu, peak, f"{count:,.0f}"])
    table.show(
        f"{tree}'s programs, with identical output, {machine(root)}",
        ["Program", "Seconds", "Against glibc", "CPU time", "Peak MiB", "Shootdowns"],
        rows,
    )


def programs() -> None:
    for tree in TREES:
        programs_in(tree)
