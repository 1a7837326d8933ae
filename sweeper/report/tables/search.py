"""Tables of a search's top points and of its Pareto front."""

from sweeper.report.evidence import Evidence, Point
from sweeper.report.notes import unreported
from sweeper.report.tables.table import Table
from sweeper.report.text import BLANK, count, setting

UNCONFIRMED_TOP = 5


def top_points(evidence: Evidence) -> Table:
    objective, metric = evidence.objective.name, evidence.metric.name
    points = []
    for outcome in evidence.outcomes:
        confirmed = [point for point in outcome.points if point.cell.confirmation]
        points += confirmed or outcome.points[:UNCONFIRMED_TOP]
    names = [each.name for each in evidence.study.objectives]
    columns = [(name, False) for name in names]
    if evidence.fresh_seeds:
        columns += [(name, True) for name in dict.fromkeys([objective, metric])]
    elif metric not in names:
        columns.append((metric, False))
    oracle = "oracle " if evidence.oracle_search else ""
    notes = [
        *unreported(evidence, [metric, *names]),
        f"Bold: the {oracle}choice, by {evidence.label(objective)} on the search's seeds alone.",
        "Figures from the search's seeds flatter the top points, which were picked for them"
        + ("; quote the fresh ones." if evidence.fresh_seeds else "."),
    ]
    table = _point_table(evidence, "Top points of the search", points, columns, notes)
    chosen = {outcome.chosen for outcome in evidence.outcomes}
    marked = len(table.header) - len(columns) + columns.index((objective, not evidence.biased))
    table.bold.update((row, marked) for row, point in enumerate(points) if point in chosen)
    return table


def pareto_table(evidence: Evidence) -> Table:
    objectives = evidence.study.objectives
    points = [p for each in evidence.outcomes for p in evidence.pareto_front(each)]
    notes = ["No other point beats these on every objective, on the seeds that picked them."]
    columns = [(objective.name, False) for objective in objectives]
    return _point_table(evidence, "Pareto front", points, columns, notes)


def _point_table(
    evidence: Evidence,
    title: str,
    points: list[Point],
    columns: list[tuple[str, bool]],
    notes: list[str],
) -> Table:
    """Each column is a metric, and whether it is from the fresh seeds."""
    axes = list(evidence.axes.values())
    keys = list(evidence.search.space) if evidence.search else []
    header = [*(axis.label for axis in axes), "Point", *map(evidence.label, keys)]
    rows = [
        [
            *(axis.tick(point.place.get(axis.name)) for axis in axes),
            BLANK if point.cell.number is None else str(point.cell.number),
            *(setting(point.cell.drawn[k]) if k in point.cell.drawn else BLANK for k in keys),
        ]
        for point in points
    ]
    metrics = {metric for metric, _ in columns}
    if len(metrics) == 1:
        title = f"{title}: {evidence.label(columns[0][0])}"
    seeds = {False: len(evidence.study.seeds), True: evidence.fresh_seeds}
    for metric, fresh in columns:
        repeats = [point.fresh if fresh else point.repeats for point in points]
        digits = evidence.digits(metric, repeats)
        kind = "fresh seed" if fresh else "search seed"
        over = count(seeds[fresh], kind)
        header.append(over if len(metrics) == 1 else f"{evidence.label(metric)}\n({over})")
        for row, each in zip(rows, repeats, strict=True):
            row.append(each.sample(metric).text(digits) if each.runs else BLANK)
    if any("†" in text for row in rows for text in row[-len(columns) :]):
        notes = [*notes, "†: only some seeds finished."]
    if any(seeds[fresh] > 1 for _, fresh in columns):
        notes = ["Mean ± sample standard deviation.", *notes]
    return Table(title=title, header=header, rows=rows, labels=len(axes) + 1, notes=notes)
