"""Each label-free validator against the metric that needs test labels."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweeper.report.analysis import Analysis
from sweeper.report.evidence import Evidence, Point
from sweeper.report.figures import canvas
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, BLUE, INK
from sweeper.report.notes import candidates_note, caveat_notes
from sweeper.report.stamp import stamp
from sweeper.report.validators import Selection, label_influence

MOST_DATA_SETS = 6


def validator_scatters(analysis: Analysis) -> list[Figure | None]:
    """One for each data set."""
    found = analysis.selections
    cut = f"The first {MOST_DATA_SETS} of {len(found)} data sets are drawn; the table has all."
    notes = [cut] * (len(found) > MOST_DATA_SETS)
    return [_scatter(analysis, selection, notes) for selection in found[:MOST_DATA_SETS]]


@canvas.styled()
def _scatter(evidence: Evidence, selection: Selection, notes: list[str]) -> Figure | None:
    """None without test labels, or with too few configs to show a trend."""
    truth, oracle = selection.truth, selection.oracle
    if truth is None or oracle is None or len(selection.candidates) < 3:
        return None
    digits = evidence.digits(truth.name, [point.repeats for point in selection.candidates])
    titles = [
        f"regret {digits(choice.regret)}"
        + ("" if math.isnan(choice.correlation) else f", ρ {choice.correlation:+.2f}")
        for choice in selection.choices
    ]
    notes = [
        *([f"{selection.title}."] if selection.title else []),
        candidates_note([selection]),
        *label_influence(evidence),
        "A dot is a config's mean over its seeds. Ringed: the validator's choice. Star: the"
        " oracle's. ρ is Spearman's rank correlation, +1 where it orders as the oracle does.",
        *caveat_notes(evidence, [selection]),
        *notes,
    ]
    title = f"Label-free validators against {evidence.label(truth.name)}"
    figure, axes = canvas.sheet(
        title, titles, (2.3, 2), notes, stamp(evidence), columns=4, share_y=True
    )

    def means(points: list[Point], metric: str) -> list[list[float]]:
        return [[p.repeats.sample(name).mean for p in points] for name in (metric, truth.name)]

    for index, (panel, choice) in enumerate(zip(axes, selection.choices, strict=True)):
        name = choice.validator.name
        judged = [p for p in selection.candidates if p.repeats.sample(name).complete]
        panel.plot(
            *means(judged, name),
            "o",
            color=BLUE,
            ms=3.5 if len(judged) > 30 else 5,
            alpha=0.7,
            mew=0,
            rasterized=len(judged) > 1000,
        )
        panel.plot(*means([oracle], name), "*", color=INK, ms=8)
        panel.plot(*means(choice.picks, name), "o", mec=ACCENT, mfc="none", ms=11, mew=1.3)
        arrow = "↑" if choice.validator.mode == "max" else "↓"
        panel.set_xlabel(
            literal(f"{evidence.label(name)} {arrow}{' ‡' * bool(choice.caveats)}", 28)
        )
        panel.xaxis.set_major_locator(MaxNLocator(3))
        panel.margins(0.1)
        if index % 4:
            panel.tick_params(labelleft=False)
        else:
            panel.set_ylabel(literal(evidence.label(truth.name), 24))
    return figure
