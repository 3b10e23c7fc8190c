# SPDX-License-Identifier: GPL-2.0
"""The data of one run, and its JSON file. The page is made of nothing else."""

import json
import re
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from bench.harness.table import Plot, Spread, Table

FORMAT = 1
INNERMOST = re.compile(r'\{\s+"middle"[^{}]*\}')


@dataclass(frozen=True)
class Setup:
    """All that two parts must share to stand on one page."""

    on: str
    quick: bool
    runs: int
    few_runs: int
    kernel: str
    kernels: list[str]
    cpu: str
    cores: int
    memory_gib: int
    host_kernel: str
    host_is_virtual: bool
    qemu: str
    sources: str
    """A digest of the module's and the tools' code."""


@dataclass(frozen=True)
class Measured:
    commit: str
    date: str
    seconds: int
    tables: list[Table]


@dataclass
class Record:
    """`left_out` has parts and `unsupported` has features of latr, each with its reason."""

    setup: Setup
    parts: dict[str, Measured] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    unsupported: dict[str, str] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, Table]:
        return {table.name: table for part in self.parts.values() for table in part.tables}

    def save(self, path: Path) -> None:
        """Replace the file in one step, so that a run that breaks here loses nothing."""
        exact = json.dumps({"format": FORMAT, **asdict(self)}, allow_nan=False)
        rounded = json.loads(exact, parse_float=lambda text: float(f"{float(text):.6g}"))
        text = json.dumps(rounded, indent=1, ensure_ascii=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_text(INNERMOST.sub(lambda spread: " ".join(spread[0].split()), text) + "\n")
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            data = json.loads(path.read_text())
            if data["format"] != FORMAT:
                raise ValueError(f"it has format {data['format']}, and this checkout {FORMAT}")
            parts = {
                name: Measured(**part | {"tables": [_table(each) for each in part["tables"]]})
                for name, part in data["parts"].items()
            }
            return cls(Setup(**data["setup"]), parts, data["left_out"], data["unsupported"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            cure = "`make bench FRESH=1` measures anew"
            sys.exit(f"bench: cannot use {path} ({type(error).__name__}: {error}); {cure}")


def _table(data: dict[str, Any]) -> Table:
    rows = [[Spread(**c) if isinstance(c, dict) else c for c in row] for row in data["rows"]]
    return Table(**data | {"rows": rows, "plots": [Plot(**plot) for plot in data["plots"]]})
