"""These tables show each cell's result, with published figures beside it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.report.analysis import Analysis
from sweeper.report.axes import NOT_SWEPT, Axis
from sweeper.report.notes import cell_notes, spread_note
from sweeper.report.tables.table import Column, Table
from sweeper.study.report_block import Published
from sweeper.text import BLANK, TIED, joined, printable


def cell_table(
    analysis: Analysis,
    rows: str | None = None,
    columns: str | None = None,
    metric: str | None = None,
    published: Published | None = None,
    cells: list[int] | None = None,
) -> Table:
    """Every axis but `columns` labels the rows, `rows` last, so that none is averaged away.

    Given `cells`, it shows just those, in their order.
    """
    metric = metric or analysis.metric.name
    scores = analysis.ranked(metric).loc[cells or analysis.cells]
    places, name = analysis.places.loc[scores.index], analysis.label(metric)
    digits = analysis.digits(metric)
    down = [axis for axis in analysis.axes.values() if axis.name not in (rows, columns)]
    down += [analysis.axes[rows]] if rows else []
    across = analysis.axes[columns] if columns else None
    groups = places.groupby([axis.name for axis in down] or np.zeros(len(places)), sort=not cells)
    tidy = scores.assign(
        row=groups.ngroup(),
        column=places[columns] if columns else 0,
        text=[f"{TIED} " * score.tied + digits.cell(score) for score in scores.itertuples()],
    )
    positions = across.positions(tidy.column) if across else [0]
    texts = tidy.pivot(index="row", columns="column", values="text").reindex(columns=positions)
    measured = {
        across.tick(at) if across else "": Column(
            _heading(across, at) if across else name,
            [BLANK if pd.isna(text) else text for text in texts[at].tolist()],
            set(tidy.row[tidy.best & (tidy.column == at)]),
        )
        for at in positions
    }
    firsts = places.groupby(tidy.row).first()
    labels = [Column(axis.label, list(map(axis.tick, firsts[axis.name]))) for axis in down]
    nouns = joined(joined(*(axis.noun for axis in down)), across.noun if across else "", by=" and ")
    notes = [spread_note(analysis), *cell_notes(analysis, metric, scores, "Bold")]
    notes += [f"{BLANK}: not part of the study."] * (len(tidy) < texts.size)
    values = list(measured.values())
    if published:
        values = _beside_published(labels, measured, published, down[-1], across)
        source = printable(published.source).rstrip(".")
        notes.append(f"Published columns are quoted, not measured here: {source}.")
    return Table(joined(name, nouns, by=" by "), labels, values, notes)


def leaderboard(analysis: Analysis, size: int) -> Table:
    """Shows the best few, for where the whole table does not fit."""
    ranking = analysis.ranking.loc[analysis.best_first(analysis.cells)]
    cells = ranking.sort_values("best", ascending=False, kind="stable").index[:size].tolist()
    table = cell_table(analysis, cells=cells)
    table.notes.append(f"The best {len(cells)} of {len(ranking):,} cells; summary.csv has all.")
    return table


def _heading(axis: Axis, position: int) -> str:
    return axis.tick(position) if axis.named and position != NOT_SWEPT else axis.describe(position)


def _beside_published(
    labels: list[Column],
    measured: dict[str, Column],
    published: Published,
    down: Axis,
    across: Axis | None,
) -> list[Column]:
    """Interleaves the two kinds of column, and adds the rows that were not run to `labels`."""
    quoted = {
        (_as_tick(down, row), _as_tick(across, column)): figure
        for row, figures in published.figures.items()
        for column, figure in (figures.items() if isinstance(figures, dict) else [("", figures)])
    }
    unrun = [row for row in dict.fromkeys(row for row, _ in quoted) if row not in labels[-1].texts]
    for label in labels:
        label.texts += unrun if label is labels[-1] else [BLANK] * len(unrun)
    columns, ticks = [], dict.fromkeys(tick for _, tick in quoted)
    for tick in measured | ticks:
        heading = measured[tick].heading if tick in measured else tick
        if ours := measured.get(tick):
            texts = ours.texts + ["not run"] * len(unrun)
            columns.append(replace(ours, heading=f"{heading}\n(measured)", texts=texts))
        if tick in ticks:
            figures = (quoted.get((row, tick)) for row in labels[-1].texts)
            texts = [BLANK if f is None else printable(str(f)).replace("+-", "±") for f in figures]
            columns.append(Column(f"{heading}\n(published)", texts))
    return columns


def _as_tick(axis: Axis | None, label: str) -> str:
    """`0.50` names the row of 0.5."""
    with suppress(ValueError):
        if axis and (position := axis.position(float(label))) != NOT_SWEPT:
            return axis.tick(position)
    return printable(label)
