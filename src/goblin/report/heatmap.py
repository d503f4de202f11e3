"""The heat map, cut into sheets that each fit a printed page."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, to_rgba
from matplotlib.figure import Figure

from goblin.report import grid as grids
from goblin.report.canvas import (
    FAINT,
    INK,
    LEADER,
    WIDTH,
    Plot,
    blank,
    inches,
    lettering,
    place,
    plain_log_ticks,
    word,
)
from goblin.report.findings import Findings, Summary
from goblin.report.grid import Grid
from goblin.report.spelling import labels

TYPE = 7.0  # points
ROW, NARROWEST, WIDEST, TALLEST = 0.135, 0.125, 0.9, 8.3  # inches
KEY = 0.6


@dataclass(frozen=True)
class Layout:
    """A sheet has `panels` side by side, each of `rows` rows. Lengths are in inches."""

    panels: int
    rows: int
    margin: float
    cell: float
    head: float
    upright: bool

    @classmethod
    def of(cls, grid: Grid) -> "Layout":
        rows, columns = grid.values.shape
        margin = min(inches(grid.rows.labels, TYPE), WIDTH / 1.7) + 0.2
        fit = max(int(WIDTH // (margin + columns * NARROWEST)), 1)
        panels = min(fit, math.ceil(rows / 30), 3)
        cell = min(((WIDTH - 0.05) / panels - margin) / columns, WIDEST)
        longest = inches(grid.columns.labels, TYPE)
        upright = longest > cell - 0.04
        head = KEY + 0.3 + (longest if upright else 0.12)
        sheets = math.ceil(rows / (panels * int((TALLEST - head) / ROW)))
        return cls(panels, math.ceil(rows / (sheets * panels)), margin, cell, head, upright)


def heatmap(findings: Findings, most: int | None = None) -> list[Plot]:
    """The sheets of the heat map, or the first `most` of them; the first caption says what is left out."""
    summary = findings.summary
    grid = grids.across_tasks(findings) if findings.tasks else grids.pairs(findings)
    if not summary.leaders:
        return [Plot(None, "There is nothing to estimate from yet.")]
    layout, total = Layout.of(grid), len(grid.rows.labels)
    step = layout.panels * layout.rows
    starts = range(0, total, step)[:most]
    drawn = min(starts[-1] + step, total)
    colours, plots = _colours(grid, summary), []
    for start in starts:
        part = f"Rows {start + 1:,} to {min(start + step, total):,} of {grid.rows.total:,}."
        caption = f"{part} The colours are those of the first sheet."
        if not start:
            caption = _caption(findings, grid, drawn)
            caption += f" {part} More follow at the end of the report." if len(starts) > 1 else ""
        plots.append(Plot(_sheet(grid, layout, start, colours, summary), caption))
    return plots


def _caption(findings: Findings, grid: Grid, drawn: int) -> str:
    value, columns = findings.summary.names["value"], grid.columns
    if findings.tasks:
        text = f"Estimated {value} of the {findings.noun}s that lead or come close in some task."
    else:
        text = f"Estimated {value} of the candidates, the leader first and then by best estimate."
    text += " Brighter is better. A dot marks a measured cell, and a star the leader."
    if (~grid.measured & ~np.isnan(grid.values)).any():
        text += " A colour with no dot is a prediction."
    if (grid.candidate & np.isnan(grid.values)).any():
        text += " Grey cells have no estimate."
    if not grid.candidate.all():
        text += " White cells are not candidates."
    for side, shown, lines in ((grid.rows, drawn, "rows"), (columns, len(columns.labels), "columns")):
        if shown < side.total:
            text += f" Left out: the last {side.total - shown:,} of {side.total:,} {lines} ({side.name})."
    return text


def _colours(grid: Grid, summary: Summary) -> ScalarMappable:
    log = summary.question.transform == "log"
    known = grid.values[grid.values > (0 if log else -np.inf)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (1.0, 1.0)
    if math.isclose(low, high):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    palette = colormaps["viridis" if summary.question.goal == "max" else "viridis_r"]
    return ScalarMappable((LogNorm if log else Normalize)(low, high), palette.with_extremes(bad=FAINT))


def _sheet(grid: Grid, layout: Layout, start: int, colours: ScalarMappable, summary: Summary) -> Figure:
    total, columns = grid.values.shape
    row = ROW if layout.rows > 20 else 0.17 if layout.rows > 12 else 0.26
    figure = blank(layout.head + layout.rows * row + 0.08)
    width = columns * layout.cell
    firsts = range(start, total, layout.rows)[: layout.panels]
    for panel, first in enumerate(firsts):
        rows = slice(first, min(first + layout.rows, total))
        left = layout.margin + panel * (layout.margin + width)
        axes = place(figure, left, layout.head, width, (rows.stop - first) * row)
        _panel(axes, grid, rows, colours, layout.upright)
    down, across = labels([grid.rows.name, grid.columns.name], 36)
    title = f"Down: {down}" + (f"\nAcross: {across}" if across else "")
    figure.text(0.01, 1 - 0.12 / figure.get_figheight(), title, va="top", linespacing=1.5, **lettering())
    if not np.isnan(grid.values).all():
        _key(figure, colours, summary)
    return figure


def _panel(axes: Axes, grid: Grid, rows: slice, colours: ScalarMappable, upright: bool) -> None:
    image = colours.to_rgba(np.ma.masked_invalid(grid.values[rows]))
    image[~grid.candidate[rows]] = to_rgba("white")
    axes.imshow(image, aspect="auto", interpolation="nearest")
    for name, marked, style in (
        ("leader", grid.leader, {"marker": "*", "ms": 13, "mfc": LEADER, "mec": "white", "mew": 0.7}),
        ("measured", grid.measured, {"marker": "o", "ms": 3, "mfc": "white", "mec": INK, "mew": 0.5}),
    ):
        down, across = np.nonzero(marked[rows])
        (line,) = axes.plot(across, down, ls="none", label=name, clip_on=False, scalex=False, scaley=False)
        line.update(style)
    axes.xaxis.tick_top()
    names = grid.columns.labels
    axes.set_xticks(range(len(names)), names, rotation=90 if upright else 0, **lettering(TYPE))
    axes.set_yticks(range(len(image)), grid.rows.labels[rows], **lettering(TYPE))
    axes.tick_params(length=0, pad=4)
    axes.spines[:].set_visible(False)
    axes.grid(False)


def _key(figure: Figure, colours: ScalarMappable, summary: Summary) -> None:
    axes = place(figure, WIDTH - 3.5, 0.27, 3.2, 0.11)
    figure.colorbar(colours, cax=axes, orientation="horizontal")
    axes.tick_params(labelsize=TYPE, length=2)
    log = summary.question.transform == "log"
    if log:
        plain_log_ticks(axes.xaxis, *colours.get_clim())
    axes.set_title(f"Estimated {word(summary, 'value')}{' (log scale)' * log}", pad=4, **lettering())
