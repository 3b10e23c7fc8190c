# SPDX-License-Identifier: GPL-2.0
"""What a part of the benchmark returns: tables, which print as Markdown, and plots of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Self


@dataclass(frozen=True)
class Spread:
    """A figure, and the interval that is printed after it."""

    middle: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        """The median, lowest and highest of some runs."""
        return cls(median(values), min(values), max(values))


type Cell = str | int | float | Spread
"""An int prints whole, and a float to about three digits. An empty string is a gap."""


@dataclass(frozen=True)
class Plot:
    """A line for each of `columns`, over the table's first column, which must hold numbers."""

    label: str
    columns: list[str]
    logarithmic: bool = False


@dataclass(frozen=True)
class Table:
    """The templates find a table by `name`, a row by its first cell and a column by its heading.

    `plots` are drawn side by side. `facts` say how it was measured, such as the number of runs.
    """

    name: str
    title: str
    header: list[str]
    rows: list[list[Cell]]
    plots: list[Plot] = field(default_factory=list)
    facts: dict[str, str | float] = field(default_factory=dict)

    def column(self, heading: str) -> list[Cell]:
        return [row[self.header.index(heading)] for row in self.rows]

    def without(self, *starts: str) -> Self:
        """Less the columns whose headings start in one of these ways."""
        kept = [i for i, heading in enumerate(self.header) if not heading.startswith(starts)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return replace(self, header=[self.header[i] for i in kept], rows=rows)


def number(cell: Cell) -> float:
    return cell.middle if isinstance(cell, Spread) else float(cell)


def figure(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Spread):
        ends = f" ({figure(cell.low)} to {figure(cell.high)})" if cell.low != cell.high else ""
        return figure(cell.middle) + ends
    size = abs(cell)
    if isinstance(cell, int) or size >= 99.95 or not size:
        return f"{cell:,.0f}"
    return f"{cell:.{1 if size >= 9.995 else 2 if size >= 0.9995 else 3}f}"


def markdown(table: Table) -> str:
    """Aligned, so that it also reads well in a terminal."""
    text = [[figure(cell) for cell in row] for row in table.rows]
    widths = [max(3, *map(len, column)) for column in zip(table.header, *text, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in (table.header, rule, *text)
    ]
    return "\n".join(f"| {line} |" for line in lines)


def show(table: Table) -> None:
    print(f"\n{table.title}\n\n{markdown(table)}", flush=True)
