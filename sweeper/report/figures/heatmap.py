"""This figure shows the metric over two axes."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sweeper.report.analysis import Analysis
from sweeper.report.axes import Axis
from sweeper.report.figures import ticks
from sweeper.report.figures.canvas import CELL_TEXT, literal, longest, sheet, styled
from sweeper.report.figures.colours import ACCENT, MUTED, legible_on
from sweeper.report.figures.panels import panel_columns, panels
from sweeper.report.notes import cell_notes, own_seeds, spread_note
from sweeper.study.report_block import Heatmap
from sweeper.text import BLANK, Digits, joined, mark_of, whole_seeds

MOST_WRITTEN = 650
"""Above this many cells, or 25 a side, numbers are too small to read and only colour is left."""
EMPTY = "#eceef0"


@styled()
def draw_entry(analysis: Analysis, entry: Heatmap) -> Figure:
    metric, shown = entry.metric or analysis.metric.name, (entry.rows, entry.columns)
    down, across = analysis.axes[entry.rows], analysis.axes[entry.columns]
    groups, notes = panels(analysis, shown)
    cells = analysis.ranked(metric).loc[list(chain(*groups.values()))]
    cells = cells.join(analysis.places[list(shown)].set_axis(["row", "column"], axis="columns"))
    rows, columns = len(down.positions(cells.row)), len(across.positions(cells.column))
    if rows * columns * len(groups) <= MOST_WRITTEN and max(rows, columns) <= ticks.MOST_TICKS:
        digits, narrow = analysis.digits(metric), columns * min(len(groups), 3) > 8
        marked = analysis.study.style.captions
        cells["text"] = texts = [
            joined(_text(cell, digits, narrow, marked), own_seeds(analysis, cell), by="\n")
            for cell in cells.itertuples()
        ]
        tallest = max((text.count("\n") + 1 for text in texts), default=1)
        width = max(0.066 * longest(texts) + 0.14, min(1.3, 3.8 / columns))
        height = max(0.125 * tallest + 0.12, min(0.9, 2.6 / rows))
        notes = [spread_note(analysis), *notes, *cell_notes(analysis, metric, cells, "Outlined")]
    else:
        side = 6.5 if len(groups) == 1 else 3
        width, height = min(0.4, side / columns), min(0.3, side / rows)
        marks = cell_notes(
            analysis, metric, cells.assign(tied=False, unresolved=False), "Outlined", partial="×"
        )
        notes = [spread_note(analysis, ""), *notes, *marks]
        notes += [] if cells.n.all() else ["× on grey: no seed finished."]
    size = (
        columns * width + ticks.label_width(down.ticks) + 0.55,
        rows * height + ticks.slanted_height(across.ticks, width) + 0.6,
    )
    title = f"{analysis.label(metric)} by {down.noun} and {across.noun}"
    per_row = panel_columns(analysis, shown, len(groups))
    figure, axes = sheet(title, list(groups), size, notes, analysis.stamp, 0.9, per_row)
    shading = _shading(cells["mean"].dropna(), analysis.modes.get(metric))
    figure.set_visible(False)  # seaborn would draw the whole figure once for every panel.
    for panel, own in zip(axes, groups.values(), strict=True):
        _panel(panel, cells.loc[own], down, across, shading, (width, height))
    figure.set_visible(True)
    if cells.n.any():
        bar = figure.colorbar(shading, ax=axes, aspect=7 * size[1], pad=0.02)
        bar.set_label(literal(analysis.label(metric), int(12 * size[1])))
        bar.outline.set_visible(False)
    return figure


def _text(cell: Any, digits: Digits, narrow: bool, marks: bool) -> str:
    lines = cell.note.split(", ")
    if cell.n:
        score = digits.spread(cell).replace(" ±", "\n±" if narrow else " ±")
        lines = [score] if cell.complete else [score, f"† {whole_seeds(cell)} seeds", *lines]
    return mark_of(cell) * marks + "\n".join(lines)


def _shading(means: pd.Series, mode: str | None) -> ScalarMappable:
    low, high = min(means, default=0), max(means, default=0)
    if low == high:
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    # One exploded loss would otherwise leave every other cell the same colour.
    norm = LogNorm(low, high) if 0 < 100 * low < high else Normalize(low, high)
    return ScalarMappable(norm, "YlGnBu_r" if mode == "min" else "YlGnBu")


def _panel(
    axes: Axes,
    cells: pd.DataFrame,
    down: Axis,
    across: Axis,
    shading: ScalarMappable,
    size: tuple[float, float],
) -> None:
    """`size` is that of a cell, in inches."""
    rows, columns = down.positions(cells.row), across.positions(cells.column)
    means = cells.pivot(index="row", columns="column", values="mean").reindex(rows, columns=columns)
    cells["y"] = means.index.get_indexer(cells.row)
    cells["x"] = means.columns.get_indexer(cells.column)
    written, norm = "text" in cells, shading.norm
    style = {"cmap": shading.cmap, "norm": norm, "linewidths": int(written)}
    bare = dict.fromkeys(("cbar", "xticklabels", "yticklabels"), False)
    sns.heatmap(means.to_numpy(float), ax=axes, vmin=norm.vmin, vmax=norm.vmax, **style, **bare)
    axes.set_facecolor(EMPTY)
    if written:
        texts = dict.fromkeys(np.ndindex(means.shape), (BLANK, MUTED))
        for cell in cells.itertuples():
            colour = ACCENT if cell.lost.keys() & {"failed", "diverged"} else MUTED
            colour = legible_on(shading.to_rgba(cell.mean)) if cell.n else colour
            texts[cell.y, cell.x] = cell.text, colour
        centred: Any = {"ha": "center", "va": "center", "fontsize": 8, "in_layout": False}
        centred["gid"] = CELL_TEXT
        for (y, x), (text, colour) in texts.items():
            axes.text(x + 0.5, y + 0.5, text, color=colour, **centred)
    elif len(lost := cells[~cells.complete]):
        area = (45 * min(size)) ** 2
        axes.scatter(lost.x + 0.5, lost.y + 0.5, s=area, marker="x", c=MUTED, linewidths=0.5)
    for cell in cells[cells.best].itertuples():
        outline: Any = {"fill": False, "edgecolor": ACCENT, "linewidth": 2.5, "clip_on": False}
        axes.add_patch(Rectangle((cell.x, cell.y), 1, 1, zorder=4, **outline))

    xs, ys = ticks.thinned(len(columns), size[0]), ticks.thinned(len(rows), size[1])
    labels = [across.tick(columns[x]) for x in xs]
    ticks.set_x_ticks(axes, [x + 0.5 for x in xs], labels, size[0] * xs.step)
    axes.set_yticks([y + 0.5 for y in ys], [literal(down.tick(rows[y]), ticks.WRAP) for y in ys])
    axes.tick_params(length=0)
    axes.set_xlabel(literal(across.label, int(11 * max(2, len(columns) * size[0]))), fontsize=10)
    axes.set_ylabel(literal(down.label, int(10 * max(1.5, len(rows) * size[1]))), fontsize=10)
