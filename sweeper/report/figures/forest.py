"""Paired differences with their intervals."""

import math
import statistics
from typing import Any

from matplotlib.figure import Figure

from sweeper.report.ablation import Effect, effect_digits
from sweeper.report.evidence import Evidence
from sweeper.report.figures import canvas
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, BLUE, INK, MUTED
from sweeper.report.figures.scale import FAR, Scale, padded, scale_notes
from sweeper.report.notes import effect_notes
from sweeper.report.stamp import stamp
from sweeper.report.text import p_value

MOST_ROWS = 40
COLOURS = {"better": BLUE, "worse": ACCENT, "positive": INK, "negative": INK}


@canvas.styled()
def forest(evidence: Evidence, effects: list[Effect], factorial: bool) -> Figure:
    title, *notes = effect_notes(evidence, effects, factorial)
    if evidence.testable:
        notes.append("Filled: p < 0.05.")
    if len(effects) > MOST_ROWS:
        notes.append(f"The {MOST_ROWS} largest of {len(effects):,}; the table has all.")
        measured = (effect for effect in effects if effect.estimate.n)
        effects = sorted(measured, key=lambda effect: -abs(effect.estimate.mean))[:MOST_ROWS]
    digits = effect_digits(evidence, effects)
    scale = _scale(evidence, effects)
    notes += scale_notes([scale])
    names = [literal(effect.describe(evidence), 44) for effect in effects]
    verdicts = [
        digits(effect.estimate.mean, "+").replace("-", "−")
        + ("" if math.isnan(effect.estimate.p) else f"   p {p_value(effect.estimate.p)}")
        + ("" if effect.resolved else f"   {effect.verdict}")
        for effect in effects
    ]
    row = 0.13 + 0.15 * max((len(name.splitlines()) for name in names), default=1)
    width = 3.6 + canvas.CHARACTER * (min(44, canvas.longest(names)) + canvas.longest(verdicts))
    size = (width, 0.75 + row * len(effects))
    figure, (axes,) = canvas.sheet(title, [""], size, notes, stamp(evidence))
    axes.axvline(0, color=MUTED, linewidth=0.8)
    for y, effect in enumerate(effects):
        found, colour = effect.estimate, COLOURS.get(effect.verdict, MUTED)
        style: Any = {"color": colour, "linestyle": ":" if effect.verdict == "incomplete" else "-"}
        axes.plot([found.low, found.high], [y, y], **style)
        axes.plot(found.mean, y, "o", color=colour, mfc=colour if effect.resolved else "white")
        scale.mark(axes, [(found.mean, y)], colour, "x")
    scale.apply(axes, "x")
    axes.set_yticks(range(len(effects)), names)
    axes.set_ylim(len(effects) - 0.4, -0.6)
    metric = evidence.label(evidence.metric.name)
    axes.set_xlabel(literal(f"Effect on {metric}" if factorial else f"Δ {metric}", 50))
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(effects)), verdicts, color=MUTED, fontsize=8)
    for side in (axes, right):
        side.spines[["left", "right"]].set_visible(False)
        side.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure


def _scale(evidence: Evidence, effects: list[Effect]) -> Scale:
    """Judged by the size of the metric: an effect that only dwarfs the others is the finding."""
    samples = (outcome.repeats.sample(evidence.metric.name) for outcome in evidence.outcomes)
    usual = statistics.median_low([abs(s.mean) for s in samples if s.values and s.mean] or [0])
    measured = [effect.estimate for effect in effects if effect.estimate.n]
    kept = [each for each in measured if abs(each.mean) <= FAR * usual]
    if len(kept) in (0, len(measured)):
        return Scale()
    ends = [0, *(v for each in kept for v in (each.low, each.mean, each.high) if math.isfinite(v))]
    return Scale(padded(min(ends), max(ends)), max((each.mean for each in measured), key=abs))
