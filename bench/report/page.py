# SPDX-License-Identifier: GPL-2.0
"""Fill the templates in bench/report/templates/ with the data of a run."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bench.harness.record import Record
from bench.harness.table import Cell, Spread, Table, figure, markdown, number
from lab.build import SOURCE

DOCS = SOURCE / "docs"
# Relative to the directory of a report. The plots stand beside the data.
PAGE, DATA = Path("performance.md"), Path("performance/data.json")

type Row = Cell | list[Cell]
"""A row's first cell, or as many as tell it from the others."""


def plot_path(table: Table) -> Path:
    return DATA.with_name(f"{table.name}.svg")


def plot_stamp(table: Table) -> str:
    """Each plot carries this, so that one can tell without matplotlib that it shows the data."""
    return hashlib.sha256(repr(table).encode()).hexdigest()[:16]


def change(before: Cell, after: Cell) -> str:
    return f"{number(after) / number(before) - 1:+.0%}"


class Figures:
    """The functions that a template may call. Each takes the name of a table first."""

    def __init__(self, record: Record) -> None:
        self._tables = record.tables

    def has(self, name: str) -> bool:
        return name in self._tables

    def table(self, name: str, *headings: str) -> str:
        """All of it, or its first column and those whose headings start in one of these ways."""
        whole = self._tables[name]
        kept = [i for i, h in enumerate(whole.header) if not i or h.startswith(headings or "")]
        rows = [[row[i] for i in kept] for row in whole.rows]
        return markdown(replace(whole, header=[whole.header[i] for i in kept], rows=rows))

    def plot(self, name: str) -> str:
        table = self._tables[name]
        labels = " and ".join(plot.label for plot in table.plots)
        return f"![{labels}, over {table.header[0]}]({plot_path(table)})"

    def facts(self, name: str) -> dict[str, str | float]:
        return self._tables[name].facts

    def column(self, name: str, heading: str) -> list[Cell]:
        """Without its gaps, and with the middle of each spread."""
        cells = self._tables[name].column(heading)
        return [cell.middle if isinstance(cell, Spread) else cell for cell in cells if cell != ""]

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


def render(record: Record, directory: Path) -> str:
    """The text of the page. `directory` decides only how it links to the manual."""
    environment = Environment(
        loader=FileSystemLoader(SOURCE / "bench/report/templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    figures = Figures(record)
    environment.filters |= {"figure": figure}
    environment.globals |= {name: getattr(figures, name) for name in dir(Figures) if name[0] != "_"}
    environment.globals |= {
        "change": change,
        "record": record,
        "setup": record.setup,
        "emulated": record.setup.on == "emulator",
        "docs": "" if directory == DOCS else f"{os.path.relpath(DOCS, directory)}/",
    }
    text = environment.get_template("performance.md").render()
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
