"""The metric along one axis."""

import math
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeper.report.axes import Axis
from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, palette
from sweeper.report.figures.panels import panel_columns, panels
from sweeper.report.figures.scale import Scale, fit, scale_notes
from sweeper.report.notes import cell_notes, spread_note
from sweeper.report.samples import Sample
from sweeper.report.stamp import stamp
from sweeper.study.report_block import Line

WIDTH = 4.4
MOST_MARKERS = 60


@canvas.styled()
def line(evidence: Evidence, entry: Line) -> Figure:
    metric = entry.metric or evidence.metric.name
    x, hue = evidence.axes[entry.x], evidence.axes.get(entry.hue or "")
    groups, notes = panels(evidence, (entry.x, entry.hue))
    shown = [outcome for outcomes in groups.values() for outcome in outcomes]
    levels = hue.positions([outcome.place for outcome in shown]) if hue else [None]
    colour_of = dict(zip(levels, palette(len(levels), bool(hue and hue.numeric)), strict=True))
    handles: dict[str, Artist] = {
        hue.tick(levels[index]): Line2D([], [], color=colour_of[levels[index]], marker="o")
        for index in ticks.thinned(len(levels))
        if hue
    }
    marks = cell_notes(evidence, metric, shown, "Ringed", ties=False, partial="Hollow")
    notes = [spread_note(evidence), *marks, *notes]
    if not all(outcome.repeats.sample(metric).values for outcome in shown):
        notes.append("× on the axis: no seed finished.")
    if any(x.name not in outcome.place for outcome in shown):
        notes.append(f"Dashed: does not vary {x.label}.")
    scales = [
        _scale(evidence, metric, outcomes if evidence.data_axes else shown)
        for outcomes in groups.values()
    ]
    notes += scale_notes(scales)
    room = (WIDTH - 0.8) / len(ticks.thinned(len(x.values)))
    height = max(2.9 + ticks.slanted_height(x.ticks, room), 0.19 * len(handles) / len(groups))
    figure, axes = canvas.sheet(
        f"{evidence.label(metric)} by {x.noun}",
        list(groups),
        (WIDTH, height),
        notes,
        stamp(evidence),
        margin=canvas.legend_width([*handles, hue.label] if hue else []),
        columns=panel_columns(evidence, (entry.x, entry.hue), len(groups)),
        share_y=not evidence.data_axes,
    )
    for panel, outcomes, scale in zip(axes, groups.values(), scales, strict=True):
        at = _lay_out(panel, x)
        for index, level in enumerate(levels):
            series = [each for each in outcomes if each.place.get(entry.hue or "") == level]
            # Unordered values are not joined, so series stand side by side instead.
            shift = 0 if x.numeric else 0.5 * ((index + 0.5) / len(levels) - 0.5)
            shifted = [a + shift for a in at]
            _series(panel, evidence, metric, x, shifted, series, colour_of[level])
            means = [
                (shifted[each.place.get(x.name, 0)], each.repeats.sample(metric).mean)
                for each in series
            ]
            scale.mark(panel, means, colour_of[level])
        panel.margins(y=0.08)
        scale.apply(panel)
        panel.set_ylabel(literal(evidence.label(metric), 36))
        panel.grid(axis="y")
    canvas.legend(figure, handles, hue.label if hue else "")
    return figure


def _scale(evidence: Evidence, metric: str, outcomes: list[Outcome]) -> Scale:
    samples = [outcome.repeats.sample(metric) for outcome in outcomes]
    return fit([s.mean for s in samples], evidence.mode_of(metric), [s.std for s in samples])


def _lay_out(axes: Axes, x: Axis) -> list[float]:
    """Sets up the horizontal axis, and returns where each value lies on it."""
    at: list[float] = x.values if x.numeric else list(range(len(x.values)))
    axes.set_xlabel(literal(x.label, 48))
    if x.logarithmic:
        ticks.set_log_scale(axes, "x")
    kept = ticks.thinned(len(at))
    gap = ticks.closest([math.log(at[index]) if x.logarithmic else at[index] for index in kept])
    if not x.numeric or gap > 0.06:
        room = (WIDTH - 1.1) * gap
        ticks.set_x_ticks(axes, [at[i] for i in kept], [x.ticks[i] for i in kept], room)
        axes.minorticks_off()
    if not x.numeric:
        axes.set_xlim(-0.5, len(at) - 0.5)
    return at


def _series(
    axes: Axes,
    evidence: Evidence,
    metric: str,
    x: Axis,
    at: list[float],
    outcomes: list[Outcome],
    colour: Any,
) -> None:
    means, spreads = [math.nan] * len(at), [math.nan] * len(at)
    hollow: list[tuple[float, float]] = []
    lost: list[tuple[float, float]] = []
    for outcome in outcomes:
        sample, position = outcome.repeats.sample(metric), outcome.place.get(x.name)
        if position is None:
            _level(axes, sample, colour)
        else:
            means[position], spreads[position] = sample.mean, sample.std
        # A level has no place along the axis, so its marks go at the start.
        if not sample.complete:
            (hollow if sample.values else lost).append((at[position or 0], sample.mean))
        if metric == evidence.metric.name and outcome in evidence.best:
            axes.plot(at[position or 0], sample.mean, "o", ms=12, mfc="none", mec=ACCENT, mew=1.5)
    dense = len(at) > MOST_MARKERS
    style: Any = {"ms": 1.5, "elinewidth": 0.3} if dense else {"ms": 4.5, "capsize": 2}
    axes.errorbar(at, means, spreads, fmt="o-" if x.numeric else "o", color=colour, **style)
    axes.plot([a for a, _ in hollow], [y for _, y in hollow], "o", c=colour, mfc="w", zorder=3)
    if lost:
        floor: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot([a for a, _ in lost], [0] * len(lost), "x", color=colour, **floor)


def _level(axes: Axes, sample: Sample, colour: Any) -> None:
    """For a variant that does not vary the horizontal axis."""
    if sample.values:
        axes.axhline(sample.mean, color=colour, linestyle="--" if sample.complete else ":")
    if sample.std > 0:
        band = (sample.mean - sample.std, sample.mean + sample.std)
        axes.axhspan(*band, color=colour, alpha=0.1, linewidth=0)
