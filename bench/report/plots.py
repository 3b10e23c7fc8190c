# SPDX-License-Identifier: GPL-2.0
"""Draw a table's plots as a small SVG file, the same each time."""

from itertools import cycle
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from bench.harness.table import Plot, Spread, Table, number

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "latr",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Okabe and Ito's colours, and markers for those who see none.
LINES = [("#d55e00", "s"), ("#0072b2", "o"), ("#009e73", "^"), ("#cc79a7", "D"), ("#e69f00", "v")]
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")


def _panel(axes: Axes, table: Table, plot: Plot) -> None:
    ticks = [number(row[0]) for row in table.rows]
    values: list[float] = []
    for heading, (colour, marker) in zip(plot.columns, cycle(LINES)):
        points = {
            x: cell if isinstance(cell, Spread) else Spread.of([number(cell)])
            for x, cell in zip(ticks, table.column(heading), strict=True)
            if cell != ""
        }
        middles = [point.middle for point in points.values()]
        values += middles
        label = heading.rpartition(": ")[2]
        axes.plot(list(points), middles, color=colour, marker=marker, markersize=4, label=label)
        lows, highs = ([getattr(p, end) for p in points.values()] for end in ("low", "high"))
        if lows != highs:
            axes.vlines(list(points), lows, highs, color=colour, linewidth=1)

    if min(ticks) > 0:
        axes.set_xscale("log", base=2)
    axes.set_xticks(ticks)
    axes.xaxis.set_minor_locator(NullLocator())
    # A logarithmic axis would hide a zero, and has too few ticks for a narrow range.
    if plot.logarithmic and 0 < 5 * min(values) < max(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.update_datalim([(ticks[0], 0)])
        axes.autoscale_view()
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.set(xlabel=table.header[0], ylabel=plot.label)
    axes.grid(axis="y", color="#e0e0e0")
    axes.legend(frameon=False)


def draw(table: Table, path: Path) -> None:
    """The title goes along, as it says where the figures come from."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(max(4 * len(table.plots), 6), 3.2), layout="constrained")
        figure.suptitle(table.title, fontsize=9, wrap=True)
        for place, plot in enumerate(table.plots, 1):
            _panel(figure.add_subplot(1, len(table.plots), place), table, plot)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
