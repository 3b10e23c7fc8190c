# SPDX-License-Identifier: GPL-2.0
"""Build Spin's verifier, run it, and read what it prints."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).parent
BUILD = SOURCES.parent / "build/model"
MEMORY_MB = 1400
DEPTH = 100_000
# Whole states are stored and compared: no bitstate, hash compaction or partial-order reduction.
FLAGS = ("-O2", "-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", f"-DMEMLIM={MEMORY_MB}")
CUT_SHORT = re.compile(r"max search depth too small|out of memory|MEMLIM|Search not completed")


class Failure(Exception):
    """The model, or the way that it was checked, is not what it should be."""


@dataclass(frozen=True)
class Result:
    states: int
    steps: frozenset[str]
    broken: str | None


def run(*command: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        raise Failure(f"{command[0]} ended with status {done.returncode}:\n{done.stdout[-2000:]}")
    return done.stdout


def build() -> None:
    shutil.rmtree(BUILD, ignore_errors=True)
    shutil.copytree(SOURCES, BUILD, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    run("spin", "-a", "latr.pml", cwd=BUILD)
    run("gcc", *FLAGS, "-o", "pan", "pan.c", cwd=BUILD)


def pan(name: str, parts: str, without: str | None, *options: str) -> str:
    """Each run has a directory of its own, for its counterexample."""
    directory = BUILD / (f"{name}-without-{without}" if without else name)
    directory.mkdir(exist_ok=True)
    env = {f"WITH_{part}": "1" for part in parts.split()}
    if without:
        env[f"WITHOUT_{without}"] = "1"
    # -E: a process may wait for good. rules.pml says what must hold when all of them do.
    return run(BUILD / "pan", "-E", "-n", *options, cwd=directory, env=env)


def search(name: str, parts: str, without: str | None = None, depth: int = DEPTH) -> Result:
    """Search until a rule breaks, or else to the end; anything less is a Failure."""
    output = pan(name, parts, without, f"-m{depth}", "-w23")
    states = re.search(r"^ *(\d+) states, stored", output, re.M)
    broken = re.search(r"^broken (\w+)", output, re.M)
    complete = "Full statespace search" in output and not CUT_SHORT.search(output)
    if not states or not (broken or (complete and "errors: 0\n" in output)):
        report = re.sub(r"^step .*\n", "", output, flags=re.M)
        raise Failure(f"the search {name} did not cover every state:\n{report}")
    steps = frozenset(re.findall(r"^step (\w+)", output, re.M))
    return Result(int(states[1]), steps, broken[1] if broken else None)


def trace(name: str, parts: str, without: str | None = None) -> str:
    """The steps of the counterexample that search() found."""
    lines = pan(name, parts, without, "-r", "-S").splitlines()
    return "\n".join(line for line in lines if line.startswith(("step ", "broken ")))
