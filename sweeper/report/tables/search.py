"""These tables show a search's top points, its Pareto front and its schedule."""

from typing import Any

from sweeper.report.analysis import Analysis, Seeds
from sweeper.report.notes import unreported
from sweeper.report.tables.table import Column, Table
from sweeper.text import BLANK, count, setting

UNCONFIRMED_TOP = 5


def top_points(analysis: Analysis) -> Table:
    objective, metric = analysis.objective.name, analysis.metric.name
    points = []
    for ranked in analysis.points.values():
        confirmed = [point for point in ranked if analysis.plan.cells[point].confirmation]
        points += confirmed or ranked[:UNCONFIRMED_TOP]
    final: Seeds = "study" if analysis.biased else "fresh"
    columns: list[tuple[str, Seeds]] = [(each.name, "study") for each in analysis.study.objectives]
    columns = list(dict.fromkeys([*columns, (objective, final), (metric, final)]))
    oracle = "oracle " if analysis.oracle_search else ""
    notes = [
        *unreported(analysis, analysis.modes),
        f"Bold: the {oracle}choice, by {analysis.label(objective)} on the search's seeds alone.",
        "Figures from the search's seeds flatter the top points, which were picked for them"
        + ("; quote the fresh ones." if analysis.fresh_seeds else "."),
    ]
    if analysis.study.pbt:
        notes.append("Parameters are those of the last generation.")
    table = _point_table(analysis, "Top points of the search", points, columns, notes)
    marked = table.values[columns.index((objective, final)) - len(columns)]
    marked.bold = {row for row, point in enumerate(points) if point in analysis.chosen}
    return table


def schedule_table(analysis: Analysis) -> Table:
    rows = [
        (cell, generation, point)
        for cell in analysis.chosen
        for generation, point in enumerate(analysis.plan.cells[cell].schedule, start=1)
    ]
    places = analysis.places.loc[[cell for cell, _, _ in rows]]
    labels = [Column(axis.label, [*map(axis.tick, places[n])]) for n, axis in analysis.axes.items()]
    labels.append(Column("Generation", [str(generation) for _, generation, _ in rows]))
    values = _parameters(analysis, [point for _, _, point in rows])
    return Table(
        "The chosen schedule",
        labels,
        values,
        ["A generation is an equal share of the steps.", "Values are those before any scheduler."],
    )


def _parameters(analysis: Analysis, points: list[dict[str, Any]]) -> list[Column]:
    return [
        Column(analysis.label(key), [setting(own[key]) if key in own else BLANK for own in points])
        for key in (analysis.search.space if analysis.search else ())
    ]


def pareto_table(analysis: Analysis) -> Table:
    points = analysis.pareto_fronts(analysis.cells)
    notes = ["No other point beats these on every objective, on the seeds that picked them."]
    columns: list[tuple[str, Seeds]] = [(each.name, "study") for each in analysis.study.objectives]
    return _point_table(analysis, "Pareto front", points, columns, notes)


def _point_table(
    analysis: Analysis,
    title: str,
    points: list[int],
    columns: list[tuple[str, Seeds]],
    notes: list[str],
) -> Table:
    """Each of `columns` is a metric on some seeds."""
    cells, places = [analysis.plan.cells[point] for point in points], analysis.places.loc[points]
    labels = [Column(axis.label, [*map(axis.tick, places[n])]) for n, axis in analysis.axes.items()]
    labels.append(Column("Point", [BLANK if c.number is None else str(c.number) for c in cells]))
    values = _parameters(analysis, [cell.drawn for cell in cells])
    one_metric = len({metric for metric, _ in columns}) == 1
    sizes = {"study": len(analysis.study.seeds), "fresh": analysis.fresh_seeds}
    for metric, seeds in columns:
        scores, digits = analysis.scores(metric, seeds), analysis.digits(metric, seeds, points)
        over = count(sizes[seeds], "fresh seed" if seeds == "fresh" else "search seed")
        rows = scores.loc[points].fillna({"first_run": ""}).itertuples()
        texts = [digits.cell(row) if row.first_run else BLANK for row in rows]
        values.append(Column(over if one_metric else f"{analysis.label(metric)}\n({over})", texts))
    if any("†" in text for column in values[-len(columns) :] for text in column.texts):
        notes = [*notes, "†: only some seeds finished."]
    if any(sizes[seeds] > 1 for _, seeds in columns):
        notes = ["Mean ± sample standard deviation.", *notes]
    title += f": {analysis.label(columns[0][0])}" if one_metric else ""
    return Table(title, labels, values, notes)
