"""What `sweeper.run` and `sweeper.load` return."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sweeper.errors import BadInput, suggestion
from sweeper.report import dataframes
from sweeper.report.analysis import Analysis
from sweeper.report.entries import default_heatmap
from sweeper.report.findings import findings
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.study.report_block import Heatmap

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Results:
    """A study's results. pandas and matplotlib are imported only once they are needed."""

    def __init__(
        self, plan: Plan, records: Mapping[str, Record], run_files: Callable[[str], Path]
    ) -> None:
        self.plan, self.records, self.run_files = plan, records, run_files
        self.analysis = Analysis(plan, records, run_files)

    @cached_property
    def trials(self) -> DataFrame:
        """A row a run."""
        return dataframes.trials(self.analysis)

    @cached_property
    def summary(self) -> DataFrame:
        """A row a cell: the study's metric over its seeds."""
        return dataframes.summary(self.analysis)

    @cached_property
    def ablation(self) -> DataFrame:
        """A row a variant and grid point: its difference from the baseline, paired by seed."""
        return dataframes.effects(self.analysis, self.analysis.differences, "variant")

    @cached_property
    def effects(self) -> DataFrame:
        """A row a main effect or interaction of a factorial ablation."""
        return dataframes.effects(self.analysis, self.analysis.effects, "effect")

    @cached_property
    def validators(self) -> DataFrame:
        """A row a label-free validator: its choice, regret and rank correlation."""
        return dataframes.validators(self.analysis, self.analysis.selections)

    @cached_property
    def curves(self) -> DataFrame:
        """A row a report of a run, also of those that did not finish."""
        return dataframes.curves(self.analysis)

    @cached_property
    def findings(self) -> list[str]:
        return findings(self.analysis)

    def figures(self) -> dict[str, Figure]:
        """The report's figures, by the names of their files."""
        from sweeper.report.figures.catalogue import all_figures
        from sweeper.report.figures.gallery import Gallery

        return Gallery(all_figures(self.analysis))

    def heatmap(
        self, rows: str | None = None, columns: str | None = None, metric: str | None = None
    ) -> Figure:
        """By default the report's own. Every other axis becomes panels."""
        from sweeper.report.figures.heatmap import heatmap

        axes, default = self.analysis.axes, default_heatmap(self.analysis)
        preferred = [*([default.rows, default.columns] if default else []), *axes]
        spare = (name for name in preferred if name not in (rows, columns))
        rows = rows or next(spare, None)
        columns = columns or next(spare, None)
        if rows not in axes or columns not in axes or rows == columns:
            raise BadInput(f"a heatmap needs two of the study's axes, which are {list(axes)}")
        reported = self.analysis.reported
        if metric is not None and reported and metric not in reported:
            raise BadInput(
                f"no finished run has the metric {metric!r}{suggestion(metric, reported)}"
            )
        return heatmap(self.analysis, Heatmap(rows=rows, columns=columns, metric=metric))

    def __repr__(self) -> str:
        return "\n".join([f"Results of {self.plan.title}", *self.findings])

    def _repr_html_(self) -> str:
        from sweeper.report.page import fragment

        return fragment(self)
