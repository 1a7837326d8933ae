"""These forest plots show paired differences with their intervals."""

import math
from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from sweeper.report.analysis import Analysis
from sweeper.report.figures import canvas
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, BLUE, INK, MUTED
from sweeper.report.figures.scale import FAR, Scale, padded, scale_notes
from sweeper.report.notes import effect_digits, effect_name, effect_notes
from sweeper.text import p_value

MOST_ROWS = 40
COLOURS = {"better": BLUE, "worse": ACCENT, "positive": INK, "negative": INK}


def draw(analysis: Analysis) -> Iterator[tuple[str, Figure]]:
    return ((family, _forest(analysis, family)) for family in analysis.effects)


def _forest(analysis: Analysis, family: str) -> Figure:
    effects, (title, *notes) = analysis.effects[family], effect_notes(analysis, family)
    notes += ["Filled: p < 0.05."] * analysis.testable
    if len(effects) > MOST_ROWS:
        notes.append(f"The {MOST_ROWS} largest of {len(effects):,}; the table has all.")
        effects = effects.loc[effects["mean"].dropna().abs().nlargest(MOST_ROWS).index]
    digits, scale = effect_digits(analysis, effects), _scale(analysis, effects)
    names = [literal(effect_name(analysis, effect), 44) for effect in effects.itertuples()]
    verdicts = [
        digits(effect.mean, "+").replace("-", "−")
        + (f"   n = {effect.n}" if analysis.study.min_seeds else "")
        + ("" if math.isnan(effect.p) else f"   p {p_value(effect.p)}")
        + ("" if effect.resolved else f"   {effect.verdict}")
        for effect in effects.itertuples()
    ]
    row = 0.13 + 0.15 * max((len(name.splitlines()) for name in names), default=1)
    width = 3.6 + canvas.CHARACTER * (min(44, canvas.longest(names)) + canvas.longest(verdicts))
    size = (width, 0.75 + row * len(effects))
    figure, (axes,) = canvas.sheet(title, [""], size, notes + scale_notes([scale]), analysis.stamp)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    for y, effect in enumerate(effects.itertuples()):
        colour = COLOURS.get(effect.verdict, MUTED)
        style = ":" if effect.verdict == "incomplete" else "-"
        axes.plot([effect.ci_low, effect.ci_high], [y, y], style, color=colour)
        axes.plot(effect.mean, y, "o", color=colour, mfc=colour if effect.resolved else "white")
        scale.mark(axes, [effect.mean], [y], colour, "x")
    scale.apply(axes, "x")
    axes.set_yticks(range(len(effects)), names)
    axes.set_ylim(len(effects) - 0.4, -0.6)
    metric = analysis.label(analysis.metric.name)
    axes.set_xlabel(literal(f"Effect on {metric}" if family == "effects" else f"Δ {metric}", 50))
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(effects)), verdicts, color=MUTED, fontsize=8)
    right.set_gid(canvas.WIDE_ONLY)
    for side in (axes, right):
        side.spines[["left", "right"]].set_visible(False)
        side.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure


def _scale(analysis: Analysis, effects: pd.DataFrame) -> Scale:
    """The metric's size sets the limit: an effect that only dwarfs the others is the finding."""
    sizes, means = analysis.ranking["mean"].abs(), effects["mean"].dropna()
    usual = sizes[sizes > 0].quantile(interpolation="lower")
    kept = effects[effects["mean"].abs() <= FAR * usual]
    if len(kept) in (0, len(means)):
        return Scale()
    ends = [0, *filter(math.isfinite, kept[["ci_low", "mean", "ci_high"]].to_numpy().flat)]
    return Scale(padded(min(ends), max(ends)), max(means, key=abs))
