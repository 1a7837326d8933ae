"""These tables show differences paired by seed."""

import math

from sweeper.report.analysis import Analysis
from sweeper.report.notes import effect_digits, effect_notes, needs
from sweeper.report.tables.table import Column, Table
from sweeper.text import BLANK, p_value, printable


def effect_table(analysis: Analysis, family: str) -> Table:
    effects = analysis.effects[family]
    digits, rows = effect_digits(analysis, effects), list(effects.itertuples())
    names = analysis.study.style.labels
    labels = [
        Column(
            "Effect" if family == "effects" else analysis.axes["variant"].label,
            [printable(names.get(n, n)) for n in effects.name],
        )
    ]
    for axis in (analysis.axes[name] for name in analysis.study.grid):
        labels.append(Column(axis.label, [axis.tick(place[axis.name]) for place in effects.place]))
    values = {
        "n": [str(row.n) for row in rows],
        "Δ": [digits(row.mean, "+") for row in rows],
        "95% interval": [
            f"[{digits(row.ci_low, '+')}, {digits(row.ci_high, '+')}]"
            if not math.isnan(row.ci_low)
            else BLANK
            for row in rows
        ],
        "p (Holm)": [p_value(row.p) for row in rows],
        "Verdict": [
            f"unresolved; {needs(row)}" if row.verdict == "unresolved" else row.verdict
            for row in rows
        ],
    }
    title, *notes = effect_notes(analysis, family)
    if (effects.seeds_needed.notna() & ~effects.negligible).any():
        notes.append(
            "Seeds needed are rough: for 80% power, if the difference and spread seen are true."
        )
    return Table(title, labels, [Column(*each) for each in values.items()], notes)
