"""This figure shows the metric along one axis."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeper.report.analysis import Analysis
from sweeper.report.axes import NOT_SWEPT, Axis
from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, palette
from sweeper.report.figures.panels import panel_columns, panels
from sweeper.report.figures.scale import Scale, fit, scale_notes
from sweeper.report.notes import cell_notes, spread_note
from sweeper.study.report_block import Line

WIDTH = 4.4
MOST_MARKERS = 60


def draw_entry(analysis: Analysis, entry: Line) -> Figure:
    metric, places = entry.metric or analysis.metric.name, analysis.places
    x, hue = analysis.axes[entry.x], analysis.axes.get(entry.hue or "")
    groups, notes = panels(analysis, (entry.x, entry.hue))
    cells = analysis.ranked(metric).assign(x=places[x.name], hue=places[hue.name] if hue else 0)
    cells = cells.loc[list(chain(*groups.values()))]
    levels = hue.positions(cells.hue) if hue else [0]
    colours = palette(len(levels), bool(hue and hue.numeric))
    handles: dict[str, Artist] = {
        hue.tick(levels[index]): Line2D([], [], color=colours[index], marker="o")
        for index in ticks.thinned(len(levels))
        if hue
    }
    marks = cell_notes(
        analysis, metric, cells.assign(tied=False, unresolved=False), "Ringed", partial="Hollow"
    )
    notes = [spread_note(analysis), *marks, *notes]
    notes += [] if cells.n.all() else ["× on the axis: no seed finished."]
    notes += [f"Dashed: does not vary {x.label}."] * (NOT_SWEPT in set(cells.x))
    scaled = (cells.loc[own] if analysis.task_axes else cells for own in groups.values())
    scales = [fit(each["mean"], analysis.modes.get(metric), each["std"]) for each in scaled]
    room = (WIDTH - 0.8) / len(ticks.thinned(len(x.values)))
    height = max(2.9 + ticks.slanted_height(x.ticks, room), 0.19 * len(handles) / len(groups))
    figure, axes = canvas.sheet(
        f"{analysis.label(metric)} by {x.noun}",
        list(groups),
        (WIDTH, height),
        notes + scale_notes(scales),
        analysis.stamp,
        margin=canvas.legend_width([*handles, hue.label] if hue else []),
        columns=panel_columns(analysis, (entry.x, entry.hue), len(groups)),
        share_y=not analysis.task_axes,
    )
    for panel, own, scale in zip(axes, groups.values(), scales, strict=True):
        at = _lay_out(panel, x)
        for level, series in cells.loc[own].groupby("hue", sort=False):
            index = levels.index(level)
            # Unordered values are not joined, so series stand side by side instead.
            shift = 0 if x.numeric else 0.5 * ((index + 0.5) / len(levels) - 0.5)
            _series(panel, series, at + shift, x.numeric, colours[index], scale)
        panel.margins(y=0.08)
        scale.apply(panel)
        panel.set_ylabel(literal(analysis.label(metric), 36))
        panel.grid(axis="y")
    canvas.legend(figure, handles, hue.label if hue else "")
    return figure


def _lay_out(axes: Axes, x: Axis) -> np.ndarray:
    """Sets up the horizontal axis, and returns where each value lies on it."""
    at = np.array(x.values if x.numeric else range(len(x.values)), dtype=float)
    axes.set_xlabel(literal(x.label, 48))
    if x.logarithmic:
        ticks.set_log_scale(axes, "x")
    kept = ticks.thinned(len(at))
    spaced = np.log(at[kept]) if x.logarithmic else at[kept]
    gap = np.diff(spaced).min() / np.ptp(spaced) if len(kept) > 1 else 1
    if not x.numeric or gap > 0.06:
        ticks.set_x_ticks(axes, at[kept].tolist(), x.ticks[:: kept.step], (WIDTH - 1.1) * gap)
        axes.minorticks_off()
    if not x.numeric:
        axes.set_xlim(-0.5, len(at) - 0.5)
    return at


def _series(
    axes: Axes, cells: pd.DataFrame, at: np.ndarray, joined: bool, colour: Any, scale: Scale
) -> None:
    # A cell that does not vary the axis is a level across it, and its marks go at the start.
    for level in cells[(cells.x == NOT_SWEPT) & (cells.n > 0)].itertuples():
        axes.axhline(level.mean, color=colour, linestyle="--" if level.complete else ":")
        if level.std > 0:
            band = (level.mean - level.std, level.mean + level.std)
            axes.axhspan(*band, color=colour, alpha=0.1, linewidth=0)
    points = np.array([at[cells.x.clip(lower=0)], cells["mean"]])
    axes.plot(*points[:, cells.best], "o", ms=12, mfc="none", mec=ACCENT, mew=1.5)
    means, spreads = cells.set_index("x")[["mean", "std"]].reindex(range(len(at))).to_numpy().T
    dense = len(at) > MOST_MARKERS
    style: Any = {"ms": 1.5, "elinewidth": 0.3} if dense else {"ms": 4.5, "capsize": 2}
    axes.errorbar(at, means, spreads, fmt="o-" if joined else "o", color=colour, **style)
    axes.plot(*points[:, ~cells.complete & (cells.n > 0)], "o", c=colour, mfc="w", zorder=3)
    if len(lost := points[0, cells.n == 0]):
        floor: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(lost, [0] * len(lost), "x", color=colour, **floor)
    scale.mark(axes, points[0], points[1], colour)
