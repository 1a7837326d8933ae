"""These figures show each label-free validator against the metric that needs test labels."""

import math
from collections.abc import Iterator

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweeper.report.analysis import Analysis
from sweeper.report.figures import canvas
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import ACCENT, BLUE, INK
from sweeper.report.notes import candidates_note, caveat_notes, caveats_of, label_influence

MOST_DATA_SETS = 6


def draw(analysis: Analysis) -> Iterator[tuple[str, Figure]]:
    """Draws one for each data set that has test labels and enough configs to show a trend."""
    tasks = list(analysis.validators)
    cut = f"The first {MOST_DATA_SETS} of {len(tasks)} data sets are drawn; the table has all."
    for task in tasks[:MOST_DATA_SETS]:
        if analysis.truth and len(analysis.validators[task].pool[0]) > 2:
            notes = [cut] * (len(tasks) > MOST_DATA_SETS)
            yield "validators", _scatter(analysis, task, analysis.truth.name, notes)


def _scatter(analysis: Analysis, task: str, truth: str, notes: list[str]) -> Figure:
    choices, label = analysis.validators[task], analysis.label(truth)
    digits = analysis.digits(truth, "study", choices.pool[0])
    titles = [
        f"regret {digits(regret)}" + ("" if math.isnan(rho) else f", ρ {rho:+.2f}")
        for regret, rho in zip(choices.regret, choices.rank_correlation, strict=True)
    ]
    notes = [
        *([f"{task}."] if task else []),
        candidates_note(choices.candidates),
        *label_influence(analysis),
        "A dot is a config's mean over its seeds. Ringed: the validator's choice. Star: the"
        " oracle's. ρ is Spearman's rank correlation, +1 where it orders as the oracle does.",
        *caveat_notes(analysis, choices.validator),
        *notes,
    ]
    title = f"Label-free validators against {label}"
    figure, axes = canvas.sheet(
        title, titles, (2.3, 2), notes, analysis.stamp, columns=4, share_y=True
    )
    y = analysis.scores(truth, "study")["mean"]
    for panel, choice in zip(axes, choices.itertuples(), strict=True):
        name, scores = choice.validator, analysis.scores(choice.validator, "study").loc[choice.pool]
        x, judged = scores["mean"], scores.index[scores.complete]
        size, many = 3.5 if len(judged) > 30 else 5, len(judged) > 1000
        panel.plot(x[judged], y[judged], "o", c=BLUE, ms=size, alpha=0.7, mew=0, rasterized=many)
        panel.plot(x[choice.oracle], y[choice.oracle], "*", color=INK, ms=8)
        panel.plot(x[choice.picks], y[choice.picks], "o", mec=ACCENT, mfc="none", ms=11, mew=1.3)
        arrow = "↑" if analysis.plan.validators[name].mode == "max" else "↓"
        warning = " ‡" if caveats_of(analysis, name) else ""
        panel.set_xlabel(literal(f"{analysis.label(name)} {arrow}{warning}", 28))
        panel.xaxis.set_major_locator(MaxNLocator(3))
        panel.margins(0.1)
        if choice.Index % 4:
            panel.tick_params(labelleft=False)
        else:
            panel.set_ylabel(literal(label, 24))
    return figure
