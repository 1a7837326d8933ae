"""The metric over two axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.figures import ticks
from sweeper.report.figures.canvas import literal, longest, sheet, styled
from sweeper.report.figures.colours import ACCENT, MUTED, legible_on
from sweeper.report.figures.panels import panel_columns, panels
from sweeper.report.notes import cell_notes, spread_note
from sweeper.report.stamp import stamp
from sweeper.report.text import BLANK, TIED
from sweeper.study.report_block import Heatmap

MOST_WRITTEN = 650
"""Above this many cells, or 25 a side, numbers are too small to read and only colour is left."""
EMPTY = "#eceef0"


@dataclass(frozen=True)
class _Look:
    metric: str
    shading: ScalarMappable
    cell: tuple[float, float]
    """Its width and height in inches."""
    texts: dict[Outcome, str]
    """Empty if there are too many cells."""


@styled()
def heatmap(evidence: Evidence, entry: Heatmap) -> Figure:
    metric = entry.metric or evidence.metric.name
    down, across = evidence.axes[entry.rows], evidence.axes[entry.columns]
    groups, notes = panels(evidence, (entry.rows, entry.columns))
    shown = [outcome for outcomes in groups.values() for outcome in outcomes]
    places = [outcome.place for outcome in shown]
    rows, columns = down.positions(places), across.positions(places)
    look = _look(evidence, metric, shown, len(rows), len(columns), len(groups))
    notes += cell_notes(
        evidence,
        metric,
        shown,
        "Outlined",
        ties=bool(look.texts),
        partial="†" if look.texts else "×",
    )
    notes.insert(0, spread_note(evidence, "± sample standard deviation" if look.texts else ""))
    if not look.texts and not all(each.repeats.sample(metric).values for each in shown):
        notes.append("× on grey: no seed finished.")
    size = (
        len(columns) * look.cell[0] + ticks.label_width(down.ticks) + 0.55,
        len(rows) * look.cell[1] + ticks.slanted_height(across.ticks, look.cell[0]) + 0.6,
    )
    title = f"{evidence.label(metric)} by {down.noun} and {across.noun}"
    figure, axes = sheet(
        title,
        list(groups),
        size,
        notes,
        stamp(evidence),
        margin=0.9,
        columns=panel_columns(evidence, (entry.rows, entry.columns), len(groups)),
    )
    figure.set_visible(False)  # seaborn would draw the whole figure once for every panel.
    for panel, outcomes in zip(axes, groups.values(), strict=True):
        _panel(panel, evidence, entry, outcomes, look)
    figure.set_visible(True)
    if any(outcome.repeats.sample(metric).values for outcome in shown):
        bar = figure.colorbar(look.shading, ax=axes, aspect=7 * size[1], pad=0.02)
        bar.set_label(literal(evidence.label(metric), int(12 * size[1])))
        bar.outline.set_visible(False)
    return figure


def _look(
    evidence: Evidence, metric: str, shown: list[Outcome], rows: int, columns: int, panels: int
) -> _Look:
    samples = [outcome.repeats.sample(metric) for outcome in shown]
    means = [sample.mean for sample in samples if sample.values] or [0]
    low, high = min(means), max(means)
    if low == high:
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    # One exploded loss would otherwise leave every other cell the same colour.
    norm = LogNorm(low, high) if 0 < 100 * low < high else Normalize(low, high)
    darker_is_lower = evidence.mode_of(metric) == "min"
    shading = ScalarMappable(norm, "YlGnBu_r" if darker_is_lower else "YlGnBu")
    if rows * columns * panels > MOST_WRITTEN or max(rows, columns) > ticks.MOST_TICKS:
        side = 6.5 if panels == 1 else 3
        return _Look(metric, shading, (min(0.4, side / columns), min(0.3, side / rows)), {})
    narrow = columns * min(panels, 3) > 8
    digits, texts = evidence.digits(metric), {}
    for outcome, sample in zip(shown, samples, strict=True):
        lines = sample.trouble.split(", ")
        if sample.values:
            figure = sample.figure(digits).replace(" ±", "\n±" if narrow else " ±")
            lines = [figure] if sample.complete else [figure, f"† {sample.share} seeds", *lines]
        tied = metric == evidence.metric.name and outcome in evidence.tied
        texts[outcome] = f"{TIED} " * tied + "\n".join(lines)
    tallest = max((text.count("\n") + 1 for text in texts.values()), default=1)
    width = max(0.066 * longest(texts.values()) + 0.14, min(1.3, 3.8 / columns))
    height = max(0.125 * tallest + 0.12, min(0.9, 2.6 / rows))
    return _Look(metric, shading, (width, height), texts)


def _panel(
    axes: Axes, evidence: Evidence, entry: Heatmap, outcomes: list[Outcome], look: _Look
) -> None:
    down, across = evidence.axes[entry.rows], evidence.axes[entry.columns]
    places = [outcome.place for outcome in outcomes]
    rows, columns = down.positions(places), across.positions(places)
    cells = {
        (rows.index(each.place.get(down.name)), columns.index(each.place.get(across.name))): each
        for each in outcomes
    }
    means = np.full((len(rows), len(columns)), np.nan)
    for at, outcome in cells.items():
        means[at] = outcome.repeats.sample(look.metric).mean
    norm, bare = look.shading.norm, dict.fromkeys(("cbar", "xticklabels", "yticklabels"), False)
    style = {"cmap": look.shading.cmap, "norm": norm, "linewidths": 1 if look.texts else 0}
    sns.heatmap(means, ax=axes, vmin=norm.vmin, vmax=norm.vmax, **style, **bare)
    axes.set_facecolor(EMPTY)
    for row, column in np.ndindex(means.shape) if look.texts else ():
        _write(axes, row, column, cells.get((row, column)), look)
    lost = [at for at, each in cells.items() if not each.repeats.sample(look.metric).complete]
    if lost and not look.texts:
        y, x = np.array(lost).T + 0.5
        axes.scatter(x, y, s=(45 * min(look.cell)) ** 2, marker="x", c=MUTED, linewidths=0.5)
    for (row, column), outcome in cells.items():
        if look.metric == evidence.metric.name and outcome in evidence.best:
            outline: Any = {"fill": False, "edgecolor": ACCENT, "linewidth": 2.5, "clip_on": False}
            axes.add_patch(Rectangle((column, row), 1, 1, zorder=4, **outline))

    xs, ys = ticks.thinned(len(columns), look.cell[0]), ticks.thinned(len(rows), look.cell[1])
    labels = [across.tick(columns[x]) for x in xs]
    ticks.set_x_ticks(axes, [x + 0.5 for x in xs], labels, look.cell[0] * xs.step)
    axes.set_yticks([y + 0.5 for y in ys], [literal(down.tick(rows[y]), ticks.WRAP) for y in ys])
    axes.tick_params(length=0)
    rows_height = max(1.5, len(rows) * look.cell[1])
    axes.set_xlabel(
        literal(across.label, int(11 * max(2, len(columns) * look.cell[0]))), fontsize=10
    )
    axes.set_ylabel(literal(down.label, int(10 * rows_height)), fontsize=10)


def _write(axes: Axes, row: int, column: int, outcome: Outcome | None, look: _Look) -> None:
    text, colour = BLANK, MUTED
    if outcome is not None:
        text, sample = look.texts[outcome], outcome.repeats.sample(look.metric)
        if sample.values:
            shade = look.shading.to_rgba(np.array([sample.mean]))[0]
            colour = legible_on(shade)
        elif sample.lost.keys() & {"failed", "diverged"}:
            colour = ACCENT
    centred: Any = {"ha": "center", "va": "center", "fontsize": 8, "in_layout": False}
    axes.text(column + 0.5, row + 0.5, text, color=colour, **centred)
