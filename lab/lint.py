# SPDX-License-Identifier: GPL-2.0
"""Run every linter and type checker, and exit non-zero if any has a complaint."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import build, layers

LINTERS = build.BUILD / "linters"
DIRECTORIES = (".ci", "bench", "debian", "lab", "model", "packaging", "src", "tests", "tools")

CHECKPATCH = (f"{LINTERS}/checkpatch.pl", "--no-tree", "--terse", "--show-types", "--file")
# The lists of counters and hooks are macros that expand to declarations.
NOT_FOR_MODULE = "COMPLEX_MACRO,MACRO_ARG_UNUSED,TRAILING_SEMICOLON,LINUX_VERSION_CODE"
NOT_FOR_MODULE += ",MULTISTATEMENT_MACRO_USE_DO_WHILE"
# Unloading waits for BPF programs, which is what that kind of RCU is for.
NOT_FOR_MODULE += ",RCU_TASKS_TRACE"
# These ask for kernel interfaces that user space lacks, or misread commands and paths in strings.
NOT_FOR_PROGRAMS = "PREFER_DEFINED_ATTRIBUTE_MACRO,ARRAY_SIZE,EMBEDDED_FUNCTION_NAME,REPEATED_WORD"
# A program must expect that error of a system call that the kernel lacks.
NOT_FOR_PROGRAMS += ",ENOSYS"
# As in the module: families of tests, and the wrappers of the lab's CPU, are declared by macros.
NOT_FOR_PROGRAMS += ",COMPLEX_MACRO"


def files() -> list[Path]:
    return sorted(path for top in DIRECTORIES for path in Path(top).rglob("*") if path.is_file())


def is_shell(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.readline()
    return path.suffix in (".sh", ".bash") or (first.startswith(b"#!") and first.endswith(b"sh\n"))


def passes(name: str, *command: str | Path, cwd: str = ".") -> bool:
    build.progress(name)
    return not subprocess.run(command, cwd=cwd, check=False).returncode


def sparse_passes() -> bool:
    """Debian's sparse cannot read the headers of the newest kernel."""
    build.progress("sparse")
    kernel = build.kernels("6.12")[0]
    directory = build.module(kernel, test=True).parent
    output = kernel.kbuild(directory, "C=2", *build.STRICT, "LATR_TEST=y")
    complaints = [line for line in output.splitlines() if line.startswith(str(directory))]
    for line in complaints:
        print(line)
    return not complaints


def shape_passes(sources: list[Path]) -> bool:
    build.progress("layers")
    objects = build.module(build.kernels()[0], test=True).parent
    complaints = list(layers.complaints(objects, sources))
    for line in complaints:
        print(line)
    return not complaints


def main() -> None:
    build.progress("fetching checkpatch and ruff")
    build.run("lab/linters", LINTERS)
    build.progress("the compiler, with W=1 for the module")
    build.programs()
    for kernel in build.kernels():
        build.module(kernel, test=True)

    sources = [path for path in files() if path.suffix in (".c", ".h")]
    module = [path for path in sources if path.is_relative_to("src")]
    programs = [path for path in sources if not path.is_relative_to("src")]
    commands: dict[str, list[str | Path]] = {
        "checkpatch: module": [*CHECKPATCH, "--ignore", NOT_FOR_MODULE, *module],
        "checkpatch: programs": [*CHECKPATCH, "--ignore", NOT_FOR_PROGRAMS, *programs],
        "shellcheck": ["shellcheck", *filter(is_shell, files())],
        "ruff": [LINTERS / "bin/ruff", "check", *DIRECTORIES],
        "ruff format": [LINTERS / "bin/ruff", "format", "--diff", *DIRECTORIES],
        "mypy": ["mypy"],
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda name: passes(name, *commands[name]), commands))
    results += [sparse_passes(), shape_passes(sources)]
    sys.exit(0 if all(results) else "lab: the linters have complaints")


if __name__ == "__main__":
    main()
