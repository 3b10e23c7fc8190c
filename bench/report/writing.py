# SPDX-License-Identifier: GPL-2.0
"""A report is the page and its results: the data, all the tables, and plots of real times."""

from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory

from bench.harness.record import Record
from bench.report import page
from lab.build import BUILD


def directory(on: str, quick: bool, kernels: str) -> Path:
    """Only a plain `make bench` makes the project's own page."""
    if on == "emulator" and not quick and not kernels:
        return page.DOCS
    return BUILD / "report" / (f"{on}-quick" if quick else on)


def write(record: Record, report: Path) -> None:
    """Make every file before replacing any."""
    # matplotlib is there only for this.
    from bench.report import plots

    with TemporaryDirectory() as name:
        draft = Path(name, "results")
        record.save(draft / page.DATA)
        saved = Record.load(draft / page.DATA)
        text = page.render(saved, report)
        (draft / page.TABLES).write_text(page.render(saved, report, page.TABLES))
        for table in saved.tables.values():
            if table.plots:
                plots.draw(table, draft / f"{table.name}.svg")
        for old in page.results(report).glob("*.svg"):
            old.unlink()
        copytree(draft, page.results(report), dirs_exist_ok=True)
        (report / page.PAGE).write_text(text)
