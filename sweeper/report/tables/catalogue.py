"""Every table of a report, by file name. The one named `table` always exists."""

from collections.abc import Iterator

from sweeper.report.analysis import Analysis
from sweeper.report.axes import VARIANT
from sweeper.report.entries import default_heatmap
from sweeper.report.file_names import by_file_name
from sweeper.report.tables.cells import cell_table, leaderboard
from sweeper.report.tables.effects import effect_table
from sweeper.report.tables.search import pareto_table, top_points
from sweeper.report.tables.table import Table
from sweeper.report.tables.validators import validator_table

MOST_DEFAULT_COLUMNS = 8


def all_tables(analysis: Analysis, most_cells: int | None = None) -> dict[str, Table]:
    """A study of more than `most_cells` cells gets its best few in place of whole tables."""
    if most_cells is not None and len(analysis.outcomes) > most_cells:
        main = [("table", leaderboard(analysis, 15))]
    else:
        main = list(_cell_tables(analysis))
    return by_file_name([*main, *_derived_tables(analysis)])


def _cell_tables(analysis: Analysis) -> Iterator[tuple[str, Table]]:
    asked = [entry.table for entry in analysis.study.report if entry.table]
    if all(entry.name not in (None, "table") for entry in asked):
        yield "table", _default_table(analysis)
    for entry in asked:
        table = cell_table(analysis, entry.rows, entry.columns, entry.metric, entry.published)
        yield entry.name or "table", table


def _default_table(analysis: Analysis) -> Table:
    if heatmap := default_heatmap(analysis):
        return cell_table(analysis, heatmap.rows, heatmap.columns)
    if analysis.search and not analysis.axes:
        return top_points(analysis)
    for name, values in analysis.study.grid.items():
        if analysis.study.all_variants and len(values) <= MOST_DEFAULT_COLUMNS:
            return cell_table(analysis, VARIANT, name)
    return cell_table(analysis)


def _derived_tables(analysis: Analysis) -> Iterator[tuple[str, Table]]:
    if not analysis.records:
        return
    if analysis.search and analysis.axes:
        yield "search", top_points(analysis)
    if len(analysis.study.objectives) > 1:
        yield "pareto", pareto_table(analysis)
    if analysis.differences:
        yield "ablation", effect_table(analysis, analysis.differences, factorial=False)
    if analysis.effects:
        yield "effects", effect_table(analysis, analysis.effects, factorial=True)
    if analysis.selections:
        yield "validators", validator_table(analysis, analysis.selections)
