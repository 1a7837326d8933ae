"""Tables of each cell's result, with published figures beside them."""

from collections.abc import Sequence

from sweeper.report.axes import Axis
from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.notes import cell_notes, spread_note
from sweeper.report.tables.table import Table
from sweeper.report.text import BLANK, TIED, Digits, printable
from sweeper.study.report_block import Published


def cell_table(
    evidence: Evidence,
    rows: str | None = None,
    columns: str | None = None,
    metric: str | None = None,
    published: Published | None = None,
    outcomes: Sequence[Outcome] | None = None,
) -> Table:
    """Every axis but `columns` labels the rows, `rows` last: nothing is averaged away.

    Given `outcomes`, it shows just those, in their order.
    """
    metric = metric or evidence.metric.name
    shown = evidence.outcomes if outcomes is None else outcomes
    down = [axis for name, axis in evidence.axes.items() if name not in (rows, columns)]
    down += [evidence.axes[rows]] if rows else []
    across = evidence.axes[columns] if columns else None
    places = [outcome.place for outcome in shown]
    positions: list[int | None] = across.positions(places) if across else [None]
    found: dict[tuple[int | None, ...], dict[int | None, Outcome]] = {}
    for outcome in shown:
        key = tuple(outcome.place.get(axis.name) for axis in down)
        found.setdefault(key, {})[outcome.place.get(columns or "")] = outcome
    keys = list(found)
    if outcomes is None:
        keys.sort(key=lambda key: [-1 if position is None else position for position in key])

    digits, judged = evidence.digits(metric), metric == evidence.metric.name
    body: list[list[str]] = []
    bold = set()
    for key in keys:
        line = [axis.tick(position) for axis, position in zip(down, key, strict=True)]
        for position in positions:
            cell = found[key].get(position)
            if judged and cell in evidence.best:
                bold.add((len(body), len(line)))
            line.append(_text(evidence, cell, metric, digits) if cell else BLANK)
        body.append(line)
    name = evidence.label(metric)
    headings = [_heading(across, position) for position in positions] if across else [name]
    by = " and ".join(
        filter(None, (", ".join(a.noun for a in down), across.noun if across else ""))
    )
    table = Table(
        title=f"{name} by {by}" if by else name,
        header=[axis.label for axis in down] + headings,
        rows=body,
        labels=len(down),
        bold=bold,
        notes=[spread_note(evidence), *cell_notes(evidence, metric, shown, "Bold")],
    )
    if any(BLANK in line[len(down) :] for line in body):
        table.notes.append(f"{BLANK}: not part of the study.")
    if published is None:
        return table
    return _beside_published(table, published, down[-1], across, positions)


def leaderboard(evidence: Evidence, size: int) -> Table:
    """The best few, for where the whole table does not fit."""
    ranked = sorted(evidence.best_first(evidence.outcomes), key=lambda o: o not in evidence.best)
    table = cell_table(evidence, outcomes=ranked[:size])
    table.notes.append(f"The best {len(table.rows)} of {len(ranked):,} cells; summary.csv has all.")
    return table


def _text(evidence: Evidence, outcome: Outcome, metric: str, digits: Digits) -> str:
    tied = metric == evidence.metric.name and outcome in evidence.tied
    return (f"{TIED} " if tied else "") + outcome.repeats.sample(metric).text(digits)


def _heading(axis: Axis, position: int | None) -> str:
    return axis.tick(position) if axis.named and position is not None else axis.describe(position)


def _beside_published(
    table: Table,
    published: Published,
    down: Axis,
    across: Axis | None,
    positions: list[int | None],
) -> Table:
    """Published rows and columns that the study does not run are shown too, as not run."""
    quoted = {
        (_as_tick(down, row), _as_tick(across, column)): figure
        for row, figures in published.figures.items()
        for column, figure in (figures.items() if isinstance(figures, dict) else [("", figures)])
    }
    labels, measured = table.labels, [across.tick(at) if across else "" for at in positions]
    present = {line[labels - 1] for line in table.rows}
    lines = table.rows + [
        [*[BLANK] * (labels - 1), row, *["not run"] * len(measured)]
        for row in dict.fromkeys(row for row, _ in quoted)
        if row not in present
    ]
    header, rows = table.header[:labels], [line[:labels] for line in lines]
    moved, quoted_columns = {}, dict.fromkeys(column for _, column in quoted)
    for column in dict.fromkeys([*measured, *quoted_columns]):
        heading = column
        if column in measured:
            index = labels + measured.index(column)
            heading, moved[index] = table.header[index], len(header)
            header.append(f"{heading}\n(measured)")
            for row, line in zip(rows, lines, strict=True):
                row.append(line[index])
        if column in quoted_columns:
            header.append(f"{heading}\n(published)")
            for row in rows:
                figure = quoted.get((row[labels - 1], column))
                row.append(BLANK if figure is None else printable(str(figure)).replace("+-", "±"))
    source = printable(published.source).rstrip(".")
    return Table(
        title=table.title,
        header=header,
        rows=rows,
        labels=labels,
        bold={(row, moved[column]) for row, column in table.bold},
        notes=[*table.notes, f"Published columns are quoted, not measured here: {source}."],
    )


def _as_tick(axis: Axis | None, label: str) -> str:
    """`0.50` names the row of 0.5."""
    try:
        position = axis.position(float(label)) if axis else None
    except ValueError:
        position = None
    return axis.tick(position) if axis and position is not None else printable(label)
