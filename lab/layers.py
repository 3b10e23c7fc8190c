# SPDX-License-Identifier: GPL-2.0
"""Check the shape of the source: layers, circles, the size of folders, and who may know what.

A unit is one C file. It uses another if it includes its header or links to one of its symbols.
It may use its own folder and lower layers, so no folders can use each other in a circle.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from lab import build

MOST_FILES = 20
# What only some folders of the module may know.
KNOWLEDGE = {
    ("compat", "hooks"): r"LINUX_VERSION|KERNEL_VERSION|RHEL_RELEASE|LATR_(HAVE_|SINCE)|"
    r"\b(ma_state|maple_tree|mas_\w+|mt_find|VMA_ITERATOR|vma_iterator)\b",
    ("hooks",): r"(?i:ftrace_|ftrace\.h)|pt_regs|hooks/hook\.h|latr_\w+_calls\b",
}

# Whatever is not named here is a feature, or in latrctl a command.
MODULE_LAYERS = {"base": 0, "compat": 1, "hooks": 2, "core": 3, "unmap": 4, "zeroes": 4, "park": 4}
MODULE_LAYERS |= {"kept": 4, "control": 6, "latr_main": 7}
TOOL_LAYERS = {"util": 0, "module": 1, "commands": 2, "status": 3, "trial": 3, "main": 6}
# tune runs ab's experiments, and writes lines for apply.
TOOL_LAYERS |= {"ab": 4, "apply": 4}
CHECKER_LAYERS = {"harness": 0, "checks": 1, "findings": 2, "examine": 3, "vm": 4, "main": 6}
OTHERS = 5
IN_THE_CORE = ("state_ring", "sweep_hook")

type Uses = dict[Path, set[Path]]


def folder(path: Path) -> str:
    """Each file or folder in features/ counts as a folder."""
    name = path.parts[path.parts[0] == "features"].partition(".")[0]
    return "core" if name in IN_THE_CORE else name


def included(root: Path) -> Uses:
    files = {path.relative_to(root) for path in root.rglob("*.[ch]")}
    return {
        path: set(map(Path, re.findall(r'^#include "(.+)"', (root / path).read_text(), re.M)))
        & files
        for path in files
    }


def linked(root: Path, object_of: Callable[[Path], Path]) -> Uses:
    owners: dict[str, Path] = {}
    wanted: dict[Path, list[str]] = {}
    for unit in (path.relative_to(root) for path in root.rglob("*.c")):
        rows = [line.split() for line in build.run("nm", "-gP", object_of(unit)).splitlines()]
        owners |= {row[0]: unit for row in rows if row[1] != "U"}
        wanted[unit] = [row[0] for row in rows if row[1] == "U"]
    return {
        unit: {owners[name] for name in names if name in owners} for unit, names in wanted.items()
    }


def complaints_about(root: Path, layers: dict[str, int], uses: Uses) -> Iterator[str]:
    def layer(path: Path) -> int:
        return layers.get(folder(path), OTHERS)

    for user, used in sorted(uses.items()):
        for other in sorted(used):
            if folder(other) != folder(user) and layer(other) >= layer(user):
                way = "upward" if layer(other) > layer(user) else "sideways"
                yield f"{root / user} uses {other}, which points {way}"


def tool_object(unit: Path) -> Path:
    """latrctl is built in one step, which leaves no objects."""
    out = build.BUILD / "latrctl.o"
    options = (
        "-w",
        "-iquote",
        ".",
        "-D_GNU_SOURCE",
        '-DVERSION=""',
        "-DFEATURES=",
        "-DOPT_IN=",
        "-DKERNELS={0}",
        "-c",
        "-o",
        out,
    )
    build.run("env", "-C", "tools/latrctl", "cc", *options, unit)
    return out


def complaints(objects: Path, sources: list[Path]) -> Iterator[str]:
    """`objects` is where the test build of the module was made."""
    module, tool = Path("src"), Path("tools/latrctl")
    module_links = linked(module, lambda unit: objects / module / unit.with_suffix(".o"))
    for uses in (included(module), module_links):
        yield from complaints_about(module, MODULE_LAYERS, uses)
    for uses in (included(tool), linked(tool, tool_object)):
        yield from complaints_about(tool, TOOL_LAYERS, uses)
    checker = Path("tools/checker")
    yield from complaints_about(checker, CHECKER_LAYERS, included(checker))

    for directory, count in Counter(path.parent for path in sources if path.suffix == ".c").items():
        if count > MOST_FILES:
            yield f"{directory} has {count} C files; split it"
    for path in (path for path in sources if path.is_relative_to(module)):
        for places, pattern in KNOWLEDGE.items():
            if path.parts[1] not in places and (found := re.search(pattern, path.read_text())):
                yield f"{path} has {found[0]}, which belongs in {' or '.join(places)}"
