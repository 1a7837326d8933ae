"""This table shows what each label-free validator would have chosen."""

import pandas as pd

from sweeper.report.analysis import Analysis
from sweeper.report.notes import candidates_note, caveat_notes, caveats_of, label_influence
from sweeper.report.tables.table import Column, Table
from sweeper.text import BETTER, BLANK, joined


def validator_table(analysis: Analysis) -> Table:
    truth, influence = analysis.truth, label_influence(analysis)

    def describe(picks: list[int]) -> str:
        if len(picks) > 1:
            return f"a tie of {len(picks)}"
        # A sampled point's values would not fit; validators.csv has them.
        point = f"point {analysis.plan.cells[picks[0]].number}" if analysis.search else ""
        return joined(analysis.title(picks[0], analysis.compared_axes), point)

    rows = []
    for task, choices in analysis.validators.items():
        names = [
            analysis.label(n) + " ‡" * bool(caveats_of(analysis, n)) for n in choices.validator
        ]
        lines = [[name, describe(picks)] for name, picks in zip(names, choices.picks, strict=True)]
        if truth:
            oracle = choices.oracle[0]
            digits = analysis.digits(truth.name, "study", choices.pool[0])
            for line, row in zip(lines, choices.itertuples(), strict=True):
                rho = BLANK if pd.isna(row.rank_correlation) else f"{row.rank_correlation:+.2f}"
                line += [digits(row.score), digits(row.regret), rho]
            score = digits(analysis.scores(truth.name, "study")["mean"][oracle])
            lines.insert(0, ["Oracle (test labels)", describe([oracle]), score, BLANK, BLANK])
            lines.append(["Chance", "any", BLANK, digits(choices.chance[0]), BLANK])
        rows += [[task, *line] for line in lines]
    every = pd.concat(analysis.validators.values())
    header, notes = ["Data", "Chosen by", "Choice"], [candidates_note(every.candidates), *influence]
    if truth:
        header += [analysis.label(truth.name), "Regret", "Rank corr."]
        notes.append(
            f"Regret is the distance to the oracle's choice ({BETTER[truth.mode]} taken as better),"
            " whose own figure flatters it. Rank correlation is Spearman's; +1 orders as the oracle"
            " does."
        )
    elif not influence:
        notes.append("Without test labels, what each choice costs is unknown.")
    columns = [Column(heading, texts) for heading, *texts in zip(header, *rows, strict=True)]
    return Table(
        "Each validator's choice" if influence else "Choosing without test labels",
        columns[0 if analysis.task_axes else 1 : 3],
        columns[3:],
        notes + caveat_notes(analysis, every.validator),
    )
