# SPDX-License-Identifier: GPL-2.0
"""Find the lab's kernels, and build the module and the guests' programs."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

SOURCE = Path(__file__).parents[1]
# Outside the lab, `make check` builds latrctl alone, with the host's compiler.
IN_LAB = Path("/src") == SOURCE
BUILD = SOURCE / ("build" if IN_LAB else "build/host")
MODULE_SOURCES = ("Kbuild", "dkms.conf", "src")
CACHE = Path("/var/cache/latr")
STRICT = ("W=1", "KCFLAGS=-Werror")
JOBS = f"-j{os.cpu_count()}"


def progress(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path) -> str:
    """Return a command's output, or show it and exit if the command fails."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{done.stdout}lab: failed: {' '.join(map(str, command))}")
    return done.stdout


@dataclass(frozen=True)
class Kernel:
    """One of Debian's kernels, in the tree that has its compiler."""

    release: str
    tree: Path
    # How many times longer to wait for it than for one of Debian's own.
    slowdown: ClassVar[int] = 1
    # Whether it is built to use five levels of page tables where the CPU has them.
    five_levels: ClassVar[bool] = True

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.release.split(".")[:2])

    @property
    def series(self) -> str:
        """Its name in the list of kernels in dkms.conf."""
        if rhel := re.search(r"\.el(\d+)_(\d+)", self.release):
            return f"RHEL-{rhel[1]}.{rhel[2]}"
        return ".".join(map(str, self.version))

    @property
    def image(self) -> Path:
        return self.tree / "boot" / f"vmlinuz-{self.release}"

    @property
    def make(self) -> list[str | Path]:
        """The start of a command that runs this kernel's Kbuild."""
        return ["chroot", self.tree, "make", "-C", f"/lib/modules/{self.release}/build"]

    def seen_by_make(self, path: Path) -> Path:
        return path

    def kbuild(self, directory: Path, *arguments: str) -> str:
        module = f"M={self.seen_by_make(directory)}"
        return run(*self.make, "-s", JOBS, module, *arguments, "modules")

    def stock_modules(self, *names: str) -> list[Path]:
        """The files of these modules and their dependencies, in load order.

        A module that this kernel lacks is left out, as btrfs is on RHEL.
        """
        command: list[str | Path] = ["modprobe", "-d", self.tree, "-S", self.release, "-qaD"]
        listing = subprocess.run([*command, *names], capture_output=True, text=True, check=False)
        rows = [line.split() for line in listing.stdout.splitlines()]
        return list(dict.fromkeys(Path(row[1]) for row in rows if row[0] == "insmod"))


def kernels(wanted: str = "") -> list[Kernel]:
    """The kernels of the series named in `wanted`, or all; oldest first."""
    found = [
        Kernel(image.name.removeprefix("vmlinuz-"), tree)
        for tree in (Path("/bookworm"), Path("/"))
        for image in (tree / "boot").glob("vmlinuz-*")
    ]
    found.sort(key=lambda kernel: kernel.version)
    have = [kernel.series for kernel in found]
    for series in wanted.split():
        if series not in have:
            sys.exit(f"lab: no kernel {series}; choose from {', '.join(have)}")
    return [kernel for kernel in found if kernel.series in (wanted.split() or have)]


def stage(kernel: Kernel, flavour: str, *paths: str) -> Path:
    """Copy sources to a directory of their own, as Kbuild writes beside them."""
    directory = BUILD / kernel.release / flavour
    directory.mkdir(parents=True, exist_ok=True)
    leftovers = shutil.ignore_patterns("*.o", ".*")
    for source in (SOURCE / path for path in paths):
        if source.is_dir():
            # Kbuild would compile the copy of a file that has since been moved or deleted.
            for copy in (directory / source.name).rglob("*.[ch]"):
                if not (source.parent / copy.relative_to(directory)).exists():
                    copy.unlink()
            shutil.copytree(source, directory / source.name, ignore=leftovers, dirs_exist_ok=True)
        else:
            shutil.copy2(source, directory)
    return directory


@contextmanager
def alone(job: str) -> Iterator[None]:
    """Tests run in several processes, and all of them ask for the same builds."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / f".{job}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def small_module(kernel: Kernel, name: str, *sources: str) -> Path:
    """Build a module of the lab's or of the tests'."""
    with alone(f"{kernel.release}-{name}"):
        directory = stage(kernel, name, *sources)
        kernel.kbuild(directory, *STRICT)
    return directory / f"{name}.ko"


@cache
def module(kernel: Kernel, *, test: bool = False) -> Path:
    """Build latr.ko as users do, or the test build whose guards come off."""
    progress(f"building latr for Linux {kernel.release}")
    flavour = "test" if test else "release"
    with alone(f"{kernel.release}-{flavour}"):
        directory = stage(kernel, flavour, *MODULE_SOURCES)
        kernel.kbuild(directory, *STRICT, f"LATR_TEST={'y' if test else ''}")
        run("strip", "--strip-debug", "-o", directory / "new.ko", directory / "latr.ko")
        # Another process may be reading the old one.
        return (directory / "new.ko").replace(directory / "stripped.ko")


@cache
def programs() -> dict[str, Path]:
    """Build latrctl and the guests' other programs; map guest paths to files."""
    out = BUILD / "bin"
    out.mkdir(parents=True, exist_ok=True)
    tools = sorted(makefile.parent for makefile in SOURCE.glob("tools/*/Makefile"))
    everything = (*tools, SOURCE / "tests/c", SOURCE / "bench/c")
    latrctl = (SOURCE / "tools/latrctl", SOURCE / "tools/checker")
    with alone("programs"):
        for directory in everything if IN_LAB else latrctl:
            run("make", "-s", JOBS, "-C", directory, f"O={out}", "WERROR=-Werror")
    return {f"bin/{program.name}": program for program in out.iterdir()}
