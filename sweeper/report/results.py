"""`sweeper.run` and `sweeper.load` return `Results`, whose frames are also the CSV files."""

import math
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweeper.errors import BadInput, suggestion
from sweeper.report.analysis import Analysis, Seeds
from sweeper.report.axes import NOT_SWEPT
from sweeper.report.best import winners
from sweeper.report.entries import default_heatmap
from sweeper.report.findings import findings
from sweeper.report.frames import curves_frame, key_columns, with_settings
from sweeper.report.notes import caveats_of, label_influence
from sweeper.report.page import render
from sweeper.report.stats.inference import Design, t_test
from sweeper.report.stats.scores import by_seed
from sweeper.report.tables.catalogue import all_tables
from sweeper.report.tables.table import Table
from sweeper.report.terminal import MOST_CELLS, Overview
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.study.report_block import Heatmap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERVAL = ["ci_low", "ci_high"]


class Results:
    """These are a study's results. matplotlib is imported only once a figure is asked for."""

    def __init__(
        self, plan: Plan, records: Mapping[str, Record], run_files: Callable[[str], Path]
    ) -> None:
        self.plan, self.records, self.run_files = plan, records, run_files
        self.analysis = Analysis(plan, records, run_files)
        self.runs = self.analysis.runs.copy(deep=False)
        """It has a row for each run of each cell, and is indexed by the rows of `summary`."""
        self._tables = cache(partial(all_tables, self.analysis))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Lists each run once: one that several cells share is under the first of them."""
        analysis, runs = self.analysis, self.analysis.runs
        trials = analysis.distinct_runs.reset_index(drop=True)
        if len(again := runs.run_id[runs.run_id.duplicated()]):
            names = pd.Series(map(analysis.describe, again.index)).groupby(again.to_numpy())
            trials["shared_with"] = trials.run_id.map(names.agg("; ".join)).fillna("")
        if analysis.short_runs:
            trials["stopped_early"] = trials.run_id.isin(analysis.short_runs)
        return trials.assign(selection="oracle") if analysis.oracle_search else trials

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Has a row for each report of each run, whether or not the run finished."""
        analysis = self.analysis
        curves = curves_frame(
            analysis.plan, analysis.distinct_runs, self.records, analysis.repeat_axes
        )
        return curves.reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Has a row for each cell, with the study's metric over its seeds."""
        analysis = self.analysis
        metric, cells = analysis.metric.name, analysis.places.index

        def statistics(seeds: Seeds) -> pd.DataFrame:
            design = Design(looks=analysis.study.looks)
            tests = t_test(by_seed(analysis.values(metric, seeds), cells), design)
            if analysis.folds > 1:
                by_fold = analysis.paired(metric, cells, seeds)
                tests[INTERVAL] = t_test(by_fold, Design.of(by_fold, are_folds=True))[INTERVAL]
            return tests[["n", "mean", "std", "ci_low", "ci_high"]]

        marks = analysis.ranking[["best", "tied", "unresolved"]].reindex(cells, fill_value=False)
        summary = statistics("study").assign(best=marks.best, tied_with_best=marks.tied)
        summary["unresolved"] = marks.unresolved
        summary["note"] = analysis.scores(metric, "study").note
        if analysis.search:
            summary["chosen"] = cells.isin(analysis.chosen)
            summary = summary.join(statistics("fresh").add_prefix("fresh_"))
            for name in (name for name in analysis.modes if name != metric):
                summary[f"mean_{name}"] = analysis.scores(name, "study")["mean"]
                summary[f"fresh_mean_{name}"] = analysis.scores(name, "fresh")["mean"]
        if len(analysis.study.objectives) > 1:
            summary["pareto"] = cells.isin(analysis.pareto_fronts(analysis.cells))
        if analysis.oracle_best:
            summary["selection"] = "oracle"
        return with_settings(analysis.plan, summary[[]], summary.columns).join(summary)

    @cached_property
    def ablation(self) -> pd.DataFrame:
        """Has each variant's difference from the baseline at each grid point, paired by seed."""
        return self._differences("ablation", "variant")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Has the main effects and interactions of a factorial ablation."""
        return self._differences("effects", "effect")

    def _differences(self, family: str, subject: str) -> pd.DataFrame:
        found, axes = self.analysis.effects.get(family, pd.DataFrame()), self.analysis.axes
        columns = ["name", "n", "mean", "ci_low", "ci_high", "p", "verdict", "seeds_needed"]
        frame = found.reindex(columns=columns).rename(columns={"name": subject, "mean": "delta"})
        if self.analysis.oracle_search:
            frame["selection"] = "oracle"
        values = [
            {name: axes[name].values[at] for name, at in place.items() if at != NOT_SWEPT}
            for place in found.get("place", ())
        ]
        keys = key_columns(self.analysis.study.grid, values, frame.columns)
        return frame[[subject]].join(keys).join(frame.drop(columns=subject))

    @cached_property
    def validators(self) -> pd.DataFrame:
        """Has each label-free validator's choice, regret and rank correlation."""
        analysis, rows = self.analysis, []
        for choices in analysis.validators.values():
            for row in choices.to_dict("records"):
                caveats = label_influence(analysis) + caveats_of(analysis, row["validator"])
                row["choice"], row["tied"] = analysis.describe(row["picks"][0]), len(row["picks"])
                row["oracle_choice"] = analysis.describe(row["oracle"]) if analysis.truth else None
                rows.append(row | {"caveat": " ".join(caveats)})
        names = ["validator", "choice", "candidates", "tied", "oracle_choice", "score", "regret"]
        return pd.DataFrame(rows, columns=[*names, "rank_correlation", "caveat"])

    @cached_property
    def best(self) -> dict[str, Any] | list[dict[str, Any]] | None:
        """Has the winner's config, command, run ids and files. A study of tasks has a list."""
        found = list(winners(self.analysis))
        return found if self.analysis.task_axes else next(iter(found), None)

    @cached_property
    def findings(self) -> list[str]:
        return findings(self.analysis)

    @cached_property
    def overview(self) -> Overview:
        """Holds the text that a terminal or a notebook shows."""
        shown = {"seconds", *self.analysis.modes}
        reported = {name for record in self.records.values() for name in record.metrics}
        return Overview(
            stamp=self.analysis.stamp,
            findings=self.findings,
            tables=self.tables(MOST_CELLS),
            metrics=list(self.analysis.reported),
            unshown=[] if self.plan.study.report else sorted(reported - shown),
        )

    def tables(self, most_cells: float = math.inf) -> dict[str, Table]:
        """Returns the report's tables by name. A study of more cells gets only its best few."""
        return self._tables(len(self.analysis.cells) > most_cells)

    def figures(self) -> dict[str, Figure]:
        """Draws the report's figures, and returns them by the names of their files."""
        from sweeper.report.figures.catalogue import all_figures

        return all_figures(self.analysis)

    def heatmap(
        self, rows: str | None = None, columns: str | None = None, metric: str | None = None
    ) -> Figure:
        """Draws a heatmap, by default the report's own. Every other axis becomes panels."""
        from sweeper.report.figures.heatmap import draw_entry

        axes, default = self.analysis.axes, default_heatmap(self.analysis.study)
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
        return draw_entry(self.analysis, Heatmap(rows=rows, columns=columns, metric=metric))

    def __repr__(self) -> str:
        return "\n".join([f"Results of {self.plan.title}", *self.findings])

    def _repr_html_(self) -> str:
        return render("fragment.html", **dict(self.overview))
