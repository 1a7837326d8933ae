"""These tables show each cell's result, with published figures beside it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.report.analysis import Analysis
from sweeper.report.axes import NOT_SWEPT, Axis
from sweeper.report.notes import cell_notes, own_seeds, spread_note
from sweeper.report.stats.scores import SIGN
from sweeper.report.tables.table import SECOND_NOTE, Column, Table
from sweeper.study.report_block import Published, TableMetric
from sweeper.study.report_block import Table as TableEntry
from sweeper.text import BLANK, Digits, joined, mark_of, printable


def cell_table(analysis: Analysis, entry: TableEntry, cells: list[int] | None = None) -> Table:
    """Every axis but `columns` labels the rows, `rows` last, so that none is averaged away.

    Given `cells`, it shows just those, in their order.
    """
    metrics = entry.metrics or [TableMetric(name=entry.metric or analysis.metric.name)]
    places = analysis.places.loc[cells or analysis.cells]
    down = [axis for axis in analysis.axes.values() if axis.name not in (entry.rows, entry.columns)]
    down += [analysis.axes[entry.rows]] if entry.rows else []
    across = analysis.axes[entry.columns] if entry.columns else None
    groups = places.groupby([axis.name for axis in down] or np.zeros(len(places)), sort=not cells)
    layout = pd.DataFrame({"row": groups.ngroup(), "column": places[across.name] if across else 0})
    firsts = places.groupby(layout.row).first()
    parts = [
        _MetricColumns(analysis, entry, metric, layout, len(metrics) > 1) for metric in metrics
    ]

    rows, positions = list(firsts.index), across.positions(layout.column) if across else [0]
    if entry.order == "best":
        rows.sort(key=parts[0].standing().to_dict().__getitem__)
    elif entry.order:
        if down:
            rows.sort(
                key=lambda row: _place_in(entry.order, down[-1], firsts.at[row, down[-1].name])
            )
        if across:
            positions.sort(key=lambda at: _place_in(entry.order, across, at))
    measured = {
        joined(across.tick(at) if across else "", part.name * (len(parts) > 1)): part.column(
            _heading(across, at) if across else "", at, rows
        )
        for at in positions
        for part in parts
    }
    labels = [
        Column(axis.label, list(map(axis.tick, firsts.loc[rows, axis.name]))) for axis in down
    ]
    nouns = joined(joined(*(axis.noun for axis in down)), across.noun if across else "", by=" and ")
    notes = [spread_note(analysis), *dict.fromkeys(note for part in parts for note in part.notes())]
    if sum(note.startswith("Bold:") for note in notes) > 1:
        oracle = ", an oracle choice (it uses test labels)" * analysis.oracle_best
        bold = f"Bold: the best of each metric{' on its data' * bool(analysis.task_axes)}{oracle}."
        notes = list(dict.fromkeys(bold if note.startswith("Bold:") else note for note in notes))
    notes += [SECOND_NOTE] * any(column.underlined for column in measured.values())
    notes += [f"{BLANK}: not part of the study."] * (len(layout) < len(rows) * len(positions))
    values = list(measured.values())
    if published := entry.published:
        values = _beside_published(labels, measured, published, down[-1], across)
        source = printable(published.source).rstrip(".")
        notes.append(f"Published columns are quoted, not measured here: {source}.")
    elif entry.means and analysis.task_axes == [entry.columns] and positions[1:] and rows[1:]:
        summaries = [part.over_tasks(rows) for part in parts]
        values += [own[0] for own in summaries] + summaries[0][1:]
        notes.append("The mean and the mean rank are of the rows that have every task.")
    return Table(
        joined(joined(*(part.name.rstrip(" ↑↓") for part in parts)), nouns, by=" by "),
        labels,
        values,
        notes,
    )


class _MetricColumns:
    """This makes the columns of one metric."""

    def __init__(
        self,
        analysis: Analysis,
        entry: TableEntry,
        metric: TableMetric,
        layout: pd.DataFrame,
        is_one_of_several: bool,
    ) -> None:
        self.analysis, self.metric, self.underlines = analysis, metric, entry.second
        self.mode = metric.mode or (
            analysis.metric.mode if metric.name == analysis.metric.name else None
        )
        scores = analysis.ranked(metric.name, metric.mode).loc[layout.index].join(layout)
        is_percent = entry.percent if metric.percent is None else metric.percent
        scores[["mean", "std"]] *= 100 if is_percent else 1
        decimals = entry.digits if metric.digits is None else metric.digits
        fitting = Digits(max(0, analysis.digits(metric.name).decimals - 2 * is_percent))
        self.digits = fitting if decimals is None else Digits(decimals, is_fixed=True)
        arrow = {"max": " ↑", "min": " ↓"}.get(self.mode or "", "") * is_one_of_several
        self.name = analysis.label(metric.name) + " (%)" * is_percent + arrow
        self._suffix = f"\n{self.name}" * is_one_of_several
        # Without a caption, nothing would explain the marks.
        mark = mark_of if analysis.study.style.captions else lambda score: ""
        texts = (
            (mark(s) + self.digits.cell(s), own_seeds(analysis, s)) for s in scores.itertuples()
        )
        self.scores = scores.assign(text=[joined(*parts) for parts in texts])

    def column(self, heading: str, position: int, rows: list[int]) -> Column:
        own = self.scores[self.scores.column == position].set_index("row").reindex(rows)
        return Column(
            heading + self._suffix if heading else self.name,
            own.text.fillna(BLANK).tolist(),
            {at for at, mark in enumerate(own.best.eq(True)) if mark},
            {at for at, mark in enumerate(own.second.eq(True)) if mark and self.underlines},
            heading if self._suffix and "\n" not in heading else "",
        )

    def notes(self) -> list[str]:
        return cell_notes(self.analysis, self.metric.name, self.scores, "Bold", mode=self.mode)

    def standing(self) -> pd.Series:
        """Returns a number for each row that is lowest for the best."""
        ranks = self._means().rank(ascending=self.mode == "min").mean(axis="columns", skipna=False)
        return ranks.fillna(np.inf)

    def over_tasks(self, rows: list[int]) -> list[Column]:
        means = self._means().dropna()
        mean, sign = means.mean(axis="columns").reindex(rows), SIGN[self.mode or "max"]
        columns = [self._marked("Mean", mean, self.digits, sign * mean)]
        rank = means.rank(ascending=self.mode == "min").mean(axis="columns").reindex(rows)
        return columns + [self._marked("Mean rank", rank, Digits(2), -rank)] * bool(self.mode)

    def _means(self) -> pd.DataFrame:
        whole = self.scores.assign(mean=self.scores["mean"].where(self.scores.complete))
        return whole.pivot(index="row", columns="column", values="mean")

    def _marked(self, heading: str, values: pd.Series, digits: Digits, merit: pd.Series) -> Column:
        places = merit.round(12).rank(method="dense", ascending=False).tolist() if self.mode else []
        best, second = ({at for at, own in enumerate(places) if own == n} for n in (1, 2))
        second = second if self.underlines and len(values) > 2 else set()
        group = heading if self._suffix else ""
        return Column(heading + self._suffix, list(map(digits, values)), best, second, group)


def _place_in(order: Sequence[object], axis: Axis, position: int) -> int:
    named = (at for at, value in enumerate(order) if axis.position(value) == position != NOT_SWEPT)
    return next(named, len(order))


def leaderboard(analysis: Analysis, size: int) -> Table:
    """Shows the best few, for where the whole table does not fit."""
    ranking = analysis.ranking.loc[analysis.best_first(analysis.cells)]
    cells = ranking.sort_values("best", ascending=False, kind="stable").index[:size].tolist()
    table = cell_table(analysis, TableEntry(), cells)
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
    if axis and axis.position(label) != NOT_SWEPT:
        return axis.tick(axis.position(label))
    with suppress(ValueError):
        if axis and (position := axis.position(float(label))) != NOT_SWEPT:
            return axis.tick(position)
    return printable(label)
