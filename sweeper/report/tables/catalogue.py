"""This lists a report's tables by file name. The one named `table` always exists."""

from collections.abc import Iterator

from sweeper.report.analysis import Analysis
from sweeper.report.axes import VARIANT
from sweeper.report.entries import default_heatmap
from sweeper.report.file_names import by_file_name
from sweeper.report.tables.cells import cell_table, leaderboard
from sweeper.report.tables.effects import effect_table
from sweeper.report.tables.search import pareto_table, schedule_table, top_points
from sweeper.report.tables.table import Table
from sweeper.report.tables.validators import validator_table
from sweeper.study.report_block import Table as TableEntry

MOST_DEFAULT_COLUMNS = 8


def all_tables(analysis: Analysis, shortened: bool = False) -> dict[str, Table]:
    """If `shortened`, the best few cells stand in for the tables of all cells."""
    tables = [("table", leaderboard(analysis, 15))] if shortened else list(_cell_tables(analysis))
    if analysis.records:
        if analysis.search and analysis.axes:
            tables.append(("search", top_points(analysis)))
        if analysis.study.pbt and analysis.chosen:
            tables.append(("schedule", schedule_table(analysis)))
        if len(analysis.study.objectives) > 1:
            tables.append(("pareto", pareto_table(analysis)))
        tables += [(family, effect_table(analysis, family)) for family in analysis.effects]
        if analysis.validators:
            tables.append(("validators", validator_table(analysis)))
    return by_file_name(tables)


def _cell_tables(analysis: Analysis) -> Iterator[tuple[str, Table]]:
    asked = [entry.table for entry in analysis.study.report if entry.table]
    if all(entry.name not in (None, "table") for entry in asked):
        yield "table", _default_table(analysis)
    for entry in asked:
        yield entry.name or "table", cell_table(analysis, entry)


def _default_table(analysis: Analysis) -> Table:
    study = analysis.study
    if len(tasks := study.task_axes) == 1 and analysis.compared_axes:
        return cell_table(analysis, TableEntry(columns=tasks[0]))
    if heatmap := default_heatmap(study):
        return cell_table(analysis, TableEntry(rows=heatmap.rows, columns=heatmap.columns))
    if analysis.search and not analysis.axes:
        return top_points(analysis)
    for name, values in study.grid.items():
        if study.all_variants and len(values) <= MOST_DEFAULT_COLUMNS:
            return cell_table(analysis, TableEntry(rows=VARIANT, columns=name))
    return cell_table(analysis, TableEntry())
