# SPDX-License-Identifier: GPL-2.0
"""A report is a directory with the page, its plots and its data."""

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
        draft = Path(name, "report")
        record.save(draft / page.DATA)
        saved = Record.load(draft / page.DATA)
        (draft / page.PAGE).write_text(page.render(saved, report))
        for table in saved.tables.values():
            if table.plots:
                plots.draw(table, draft / page.plot_path(table), page.plot_stamp(table))
        for old in (report / page.DATA.parent).glob("*.svg"):
            old.unlink()
        copytree(draft, report, dirs_exist_ok=True)
