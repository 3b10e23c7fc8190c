# SPDX-License-Identifier: GPL-2.0
"""Check that the model, its list of searches, its two pages and src/ name the same things."""

import re
from collections.abc import Iterator
from pathlib import Path

from model.searches import GUARDS, SEARCHES
from model.verifier import SOURCES

DOCS = SOURCES.parent / "docs/model.md"
STEPS = SOURCES / "steps.md"


def named(macro: str) -> set[str]:
    """The arguments of one of latr.pml's macros, throughout the model."""
    text = "".join(path.read_text() for path in SOURCES.glob("*.pml"))
    return set(re.findall(rf"(?<!#define )\b{macro}\((\w+)\)", text))


def table(page: Path, heading: str) -> list[list[list[str]]]:
    """For each row under this heading, the quoted names in each cell."""
    section = page.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall(r"`(\w+)`", cell) for cell in row] for row in rows]


def differences(what: str, ours: set[str], theirs: set[str], where: str) -> Iterator[str]:
    for name in sorted(ours - theirs):
        yield f"{where} lacks the {what} {name}"
    for name in sorted(theirs - ours):
        yield f"{where} has the {what} {name}, which the model lacks"


def complaints() -> Iterator[str]:
    parts = {part for search in SEARCHES.values() for part in search.split()}
    yield from differences("part", named("with"), parts, "model/searches.py")
    yield from differences("guard", named("guard"), set(GUARDS), "model/searches.py")

    expected = {f"{name} under {guard.rule}" for name, guard in GUARDS.items()}
    guards = table(DOCS, "Guards")
    listed = {f"{name} under {row[0][0]}" for row in guards for name in row[1] + row[2]}
    yield from differences("guard", expected, listed, "docs/model.md")

    steps = table(STEPS, "Steps")
    mapped = {step for row in steps for step in row[0]}
    yield from differences("step", named("step"), mapped, "model/steps.md")

    code = "".join(path.read_text() for path in (SOURCES.parent / "src").rglob("*.[ch]"))
    defined = set(re.findall(r"^\w[^(;\n]*\b(\w+)\([^;{]*\)\n(?:\t__.*\n)?\{", code, re.M))
    for function in sorted({name for row in steps for name in row[1]} - defined):
        yield f"model/steps.md names {function}(), which src/ lacks; check that step of the model"
