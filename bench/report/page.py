# SPDX-License-Identifier: GPL-2.0
"""Fill the templates in bench/report/templates/ with the data of a run."""

import os
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bench.harness.record import Record
from bench.harness.table import Cell, Spread, figure, markdown, number
from lab.build import SOURCE

DOCS = SOURCE / "docs"
PAGE = "performance.md"
# These are in a report's results(), with any plots.
DATA, TABLES = "data.json", "tables.md"

type Row = Cell | list[Cell]
"""A row's first cell, or as many as tell it from the others."""


def results(directory: Path) -> Path:
    """Where the page in `directory` has its data. The project's own is no part of the manual."""
    return SOURCE / "bench/results" if directory == DOCS else directory / "performance"


def change(before: Cell, after: Cell) -> str:
    return f"{number(after) / number(before) - 1:+.0%}"


def excess(ratio: float) -> str:
    """A ratio of counts in words, such as "10% more" for 1.1."""
    return f"{abs(ratio - 1):.0%} {'fewer' if ratio < 1 else 'more'}"


class Figures:
    """The functions that a template may call. Each takes the name of a table first."""

    def __init__(self, record: Record) -> None:
        self._tables = record.tables

    def has(self, name: str) -> bool:
        return name in self._tables

    def table(self, name: str) -> str:
        return markdown(self._tables[name])

    def facts(self, name: str) -> dict[str, str | float]:
        return self._tables[name].facts

    def column(self, name: str, heading: str) -> list[Cell]:
        """Without its gaps, and with the middle of each spread."""
        cells = self._tables[name].column(heading)
        return [cell.middle if isinstance(cell, Spread) else cell for cell in cells if cell != ""]

    def cells(self, name: str) -> list[Cell]:
        """Every column but the first."""
        headings = self._tables[name].header[1:]
        return [cell for heading in headings for cell in self.column(name, heading)]

    def across(self, name: str, row: Row) -> list[Cell]:
        """A row without its first cell."""
        return [self.cell(name, row, heading) for heading in self._tables[name].header[1:]]

    def ratios(self, name: str, heading: str, base: str) -> list[float]:
        """One column over another."""
        pairs = zip(self.column(name, heading), self.column(name, base), strict=True)
        return [number(cell) / number(other) for cell, other in pairs]

    def cell(self, name: str, row: Row, heading: str) -> Cell:
        """Of several rows that match, the last."""
        table, start = self._tables[name], row if isinstance(row, list) else [row]
        found = [cells for cells in table.rows if cells[: len(start)] == start]
        if not found:
            raise KeyError(f"table {name} has no row {row}")
        cell = found[-1][table.header.index(heading)]
        return cell.middle if isinstance(cell, Spread) else cell

    def above(self, name: str, high: str, low: str) -> list[list[Cell]]:
        """The rows in which every run of column `high` is above every run of column `low`."""
        table = self._tables[name]
        return [
            row
            for row, a, b in zip(table.rows, table.column(high), table.column(low), strict=True)
            if isinstance(a, Spread) and isinstance(b, Spread) and a.low > b.high
        ]


def render(record: Record, directory: Path, template: str = PAGE) -> str:
    """The text of PAGE or TABLES. The page's `directory` decides only how it links."""
    environment = Environment(
        loader=FileSystemLoader(SOURCE / "bench/report/templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    figures = Figures(record)
    environment.filters |= {"figure": figure, "excess": excess}
    environment.globals |= {name: getattr(figures, name) for name in dir(Figures) if name[0] != "_"}
    environment.globals |= {
        "change": change,
        "record": record,
        "setup": record.setup,
        "emulated": record.setup.on == "emulator",
        "docs": "" if directory == DOCS else f"{os.path.relpath(DOCS, directory)}/",
        "results": os.path.relpath(results(directory), directory),
    }
    text = environment.get_template(template).render()
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
