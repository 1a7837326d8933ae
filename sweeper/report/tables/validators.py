"""The table of what each label-free validator would have chosen."""

import math

from sweeper.report.evidence import Evidence, Point
from sweeper.report.notes import candidates_note, caveat_notes
from sweeper.report.tables.table import Table
from sweeper.report.text import BETTER, BLANK, Digits
from sweeper.report.validators import Selection, label_influence


def validator_table(evidence: Evidence, selections: list[Selection]) -> Table:
    truth, several = selections[0].truth, bool(evidence.data_axes)
    others = evidence.axes.keys() - set(evidence.data_axes)

    def describe(picks: list[Point]) -> str:
        if picks[1:]:
            return f"a tie of {len(picks)}"
        # A drawn point's values would not fit; validators.csv has them.
        drawn = f"point {picks[0].cell.number}" if evidence.search else ""
        return ", ".join(filter(None, (evidence.describe(picks[0].place, others), drawn)))

    rows = []
    for selection in selections:
        lines = []
        digits = Digits(0)
        if truth and selection.oracle:
            digits = evidence.digits(truth.name, [p.repeats for p in selection.candidates])
            score = digits(selection.oracle.repeats.sample(truth.name).mean)
            lines.append(
                ["Oracle (test labels)", describe([selection.oracle]), score, BLANK, BLANK]
            )
        for choice in selection.choices:
            name = evidence.label(choice.validator.name) + (" ‡" if choice.caveats else "")
            correlation = BLANK if math.isnan(choice.correlation) else f"{choice.correlation:+.2f}"
            numbers = [digits(choice.score), digits(choice.regret), correlation]
            lines.append([name, describe(choice.picks), *(numbers if truth else [])])
        if truth:
            lines.append(["Chance", "any", BLANK, digits(selection.random_regret), BLANK])
        rows += [[selection.title] * several + line for line in lines]
    header = ["Data"] * several + ["Chosen by", "Choice"]
    influence = label_influence(evidence)
    notes = [candidates_note(selections), *influence]
    if truth:
        header += [evidence.label(truth.name), "Regret", "Rank corr."]
        better = BETTER[truth.mode]
        notes.append(
            f"Regret is the distance to the oracle's choice ({better} taken as better), whose own"
            " figure flatters it. Rank correlation is Spearman's; +1 orders as the oracle does."
        )
    elif not influence:
        notes.append("Without test labels, what each choice costs is unknown.")
    return Table(
        title="Each validator's choice" if influence else "Choosing without test labels",
        header=header,
        rows=rows,
        labels=2 + several,
        notes=notes + caveat_notes(evidence, selections),
    )
