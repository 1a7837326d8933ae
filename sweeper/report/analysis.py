"""An analysis applies the statistics to one study's runs, each once and only when it is needed.

A cell is its position in the plan, and indexes every frame. Each point of a search is a cell.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from sweeper.report.axes import NOT_SWEPT, VARIANT, axes_of, describe, label_of
from sweeper.report.frames import is_oracle_search, runs_frame, with_repeats
from sweeper.report.repeats import merge_repeats
from sweeper.report.stamp import repeats_text, stamp
from sweeper.report.stats import ablation
from sweeper.report.stats.inference import Design
from sweeper.report.stats.lengths import stopped_early
from sweeper.report.stats.ranking import DEFAULT_MARGIN, rank
from sweeper.report.stats.scores import SIGN, by_seed, merit, summarise
from sweeper.report.stats.validators import choices
from sweeper.search.ranking import non_dominated
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.study.search_block import Objective
from sweeper.study.settings import flatten
from sweeper.text import Digits, count, joined

type Seeds = Literal["study", "fresh", "final"]
"""Every cell has the `study` seeds, and a search confirms its top points on `fresh` ones. The
`final` runs are those that cells are compared on: after a search, its choice's fresh ones."""


class Analysis:
    def __init__(
        self, plan: Plan, records: Mapping[str, Record], run_files: Callable[[str], Path]
    ) -> None:
        self.whole_plan, (plan, self.replicates) = plan, merge_repeats(plan)
        self.plan, self.study, self.run_files = plan, plan.study, run_files
        self.repeat_axes = self.whole_plan.study.repeat_axes
        self.folds = len(plan.study.seeds) // len(self.whole_plan.study.seeds)
        self.metric, self.search, self.axes = plan.study.metric, plan.study.search, axes_of(plan)
        objectives = self.study.objectives
        self.objective = next((o for o in objectives if o == self.metric.objective), objectives[0])
        """A search chooses by this, which is the study's metric only if it optimises that."""
        self.modes = {each.name: each.mode for each in (self.metric, *objectives, self.metric)}
        """The study judges by these metrics. The mode of its own metric comes first."""
        self.oracle_search = is_oracle_search(plan)
        self.fresh_seeds = self.search.confirm.seeds if self.search else 0
        self.seeds = self.fresh_seeds or len(self.study.seeds)
        self.seed_count = count(self.seeds, "fresh seed" if self.fresh_seeds else "seed")
        if self.folds > 1:
            self.seed_count = repeats_text(self.whole_plan)
        if self.study.min_seeds:
            self.seeds, self.seed_count = self.study.min_seeds, repeats_text(plan)
        self.units = self.folds if self.folds > 1 else self.seeds
        """A test pairs at least this many values of each cell."""
        self.biased = self.search is not None and not self.fresh_seeds
        """A search without fresh seeds is scored on the very runs that it chose by."""
        has_noise = self.folds > 1 or (self.seeds > 1 and self.study.passes_seed)
        self.testable = has_noise and not self.biased

        self.runs, self.reported = runs_frame(plan, records)
        """`reported` gives the column of each metric that some finished run has a value of."""
        self._replicate = self.runs.seed.to_numpy()
        if self.replicates:
            self.runs = with_repeats(self.runs, self.replicates)
        self.distinct_runs = runs = self.runs.drop_duplicates("run_id")
        self.records = {run: records[run] for run in runs.run_id[runs.status != "pending"].tolist()}
        self.finished = [records[run] for run in runs.run_id[runs.status == "done"].tolist()]
        self.stamp = stamp(self.whole_plan, self.finished)
        coordinates = [{VARIANT: cell.variant} | cell.point for cell in plan.cells]
        self.positions = [
            {n: axis.position(own[n]) if n in own else NOT_SWEPT for n, axis in self.axes.items()}
            for own in coordinates
        ]
        self.places = pd.DataFrame(self.positions, columns=list(self.axes), dtype=int)
        """This holds each cell's position on each axis."""
        self.scores, self.ranked = cache(self._scores), cache(self._ranked)

    @cached_property
    def points(self) -> dict[int, list[int]]:
        """Maps each search's choice to its points, best first. A grid's cell maps to itself.

        Fresh seeds have no say in the choice, or they would be as biased as the search's own.
        """
        cells = sorted(self.places.index, key=lambda cell: list(self.positions[cell].values()))
        if self.search is None:
            return {cell: [cell] for cell in cells}
        merits, found = self.merit(self.objective, "study").to_dict(), {}
        for points in self.groups(cells, self.axes).values():
            points.sort(key=lambda point: -merits[point])
            finished = (point for point in points if merits[point] > -np.inf)
            confirmed = (point for point in finished if self.plan.cells[point].confirmation)
            found[next(confirmed, points[0])] = points
        return found

    @cached_property
    def cells(self) -> list[int]:
        """Tables and figures compare these: one cell for each variant and grid point, in order."""
        return list(self.points)

    @cached_property
    def chosen(self) -> list[int]:
        """A search in which no point finished has chosen nothing."""
        finished = self.scores(self.objective.name, "study").complete
        return finished.index[finished].intersection(self.cells).tolist()

    def values(self, metric: str, seeds: Seeds = "final") -> pd.DataFrame:
        """Selects the runs on these seeds, with the metric as their `value`."""
        runs = self.runs
        if self.search:
            fresh = not self.biased if seeds == "final" else seeds == "fresh"
            runs = runs[runs.confirmation == fresh]
            runs = runs[runs.index.isin(self.chosen)] if seeds == "final" else runs
        if self.study.min_seeds:
            runs = runs[runs.groupby(level="cell").cumcount() < self._settled[runs.index]]
        column = self.reported.get(metric)
        value = runs[column].where(runs.status == "done") if column else np.nan
        runs = runs[["run_id", "status", "seed"]].assign(value=value)
        runs = runs.assign(seed=self._replicate) if self.replicates else runs
        return runs.assign(short=runs.run_id.isin(self.short_runs))

    @cached_property
    def _settled(self) -> pd.Series:
        """While a cell's next seeds are under way, it is judged on those of its last round."""
        has_ended = ~self.runs.status.isin(["pending", "running"])
        ended = has_ended.groupby(level="cell").cummin().groupby(level="cell").sum()
        looks = self.study.looks
        return ended.map(lambda n: max((look for look in looks if look <= n), default=looks[0]))

    def paired(self, metric: str, cells: pd.Index, seeds: Seeds = "final") -> pd.DataFrame:
        """Has a column for each seed or, with repeats, for each fold's mean over its seeds."""
        values = by_seed(self.values(metric, seeds), cells)
        if self.folds == 1:
            return values
        by_fold = values.reindex(columns=self.study.seeds).to_numpy()
        return pd.DataFrame(by_fold.reshape(len(cells), self.folds, -1).mean(axis=2), cells)

    def design(self, values: pd.DataFrame) -> Design | None:
        return Design.of(values, self.folds > 1, self.study.looks) if self.testable else None

    @cached_property
    def short_runs(self) -> set[str]:
        """Holds the finished runs that stopped far short. An installed trainer knows its length."""
        done = self.distinct_runs.loc[lambda runs: runs.status == "done"]
        is_installed = ":" not in (self.study.trainer or ":")
        if self.study.early_stopping or self.search or is_installed or len(done) < 2:
            return set()
        clock = self.study.step or "epoch"
        if all(clock in record.last_values for record in self.finished):
            lengths = pd.Series([record.last_values[clock] for record in self.finished])
        else:
            lengths = pd.Series([record.reports for record in self.finished])
        if lengths.min() > lengths.max() / 2:
            return set()
        settings = pd.DataFrame([flatten(record.config) for record in self.finished])
        task = pd.Series([self.title(cell, self.study.task_axes) for cell in done.index])
        short = stopped_early(lengths, settings.select_dtypes("number"), task)
        return set(done.run_id[short.to_numpy()])

    @property
    def is_unfinished(self) -> bool:
        return bool(self.plan.undrawn or self.runs.status.isin(["pending", "running"]).any())

    def leading_runs(self, count: int) -> set[str]:
        """Returns the runs of each task's best cells, and those that stopped early."""
        merits, cells = self.merit(self.objective if self.search else self.metric, "study"), set()
        for own in self.groups(self.cells, self.task_axes).values():
            ranked = [cell for cell in self.best_first(own) if merits[cell] > -np.inf]
            if not ranked:
                return set()
            rest = (point for cell in ranked for point in self.points[cell][1:])
            cells.update([*ranked, *sorted(rest, key=lambda point: -merits[point])][:count])
        return {*self.runs.run_id[self.runs.index.isin(cells)], *self.short_runs}

    def _scores(self, metric: str, seeds: Seeds) -> pd.DataFrame:
        number = {"study": len(self.study.seeds), "fresh": self.fresh_seeds, "final": self.seeds}
        cells = self.cells if seeds == "final" else self.places.index
        planned = pd.Series(number[seeds], pd.Index(cells, int, name="cell"))
        if self.study.min_seeds:
            planned[:] = self._settled[planned.index]
        return summarise(self.values(metric, seeds), planned)

    def merit(self, objective: Objective, seeds: Seeds = "final") -> pd.Series:
        return merit(self.scores(objective.name, seeds), objective.mode)

    def _ranked(self, metric: str, mode: str | None = None) -> pd.DataFrame:
        """Adds each cell's task and rank to its scores. A metric needs a mode to have a best."""
        scores = self.scores(metric, "final")
        scores = scores.assign(task=[self.title(cell, self.task_axes) for cell in self.cells])
        is_own = metric == self.metric.name
        if not (mode := mode or (self.metric.mode if is_own else None)):
            return scores.assign(best=False, second=False, tied=False, unresolved=False)
        values, margin = self.paired(metric, scores.index), self.metric.margin if is_own else None
        design = self.design(values)
        return scores.join(
            rank(values, merit(scores, mode), scores.task, design, margin, SIGN[mode])
        )

    @property
    def ranking(self) -> pd.DataFrame:
        return self.ranked(self.metric.name)

    def best_first(self, cells: Iterable[int]) -> list[int]:
        return sorted(cells, key=(-self.merit(self.metric)).to_dict().__getitem__)

    @property
    def compares(self) -> bool:
        return not self.ranking.task.is_unique

    @cached_property
    def oracle_best(self) -> bool:
        """Tells whether naming a best cell rests on test labels."""
        by_labels = self.metric.name in self.plan.oracle_metrics
        return self.oracle_search or (by_labels and self.compares)

    @cached_property
    def task_axes(self) -> list[str]:
        """These grid axes change the data set, so no best is named across them."""

        def changes_data(name: str) -> bool:
            if not set(self.plan.task_keys).isdisjoint(self._keys_of(name)):
                return True
            if len(self.plan.data) < 2:
                return False
            runs, others = self.values(self.metric.name).run_id.items(), self.axes.keys() - {name}
            titles = {cell: self.title(cell, others) for cell in self.cells}
            inputs = {
                (titles[cell], frozenset(self.records[run].inputs.items()))
                for cell, run in runs
                if run in self.records
            }
            return len(inputs) > len({title for title, _ in inputs})

        if self.study.tasks is not None:
            return self.study.tasks
        named = self.whole_plan.study.task_axes
        return [axis for axis in self.study.grid if axis in named or changes_data(axis)]

    @property
    def compared_axes(self) -> list[str]:
        return [name for name in self.axes if name not in self.task_axes]

    @cached_property
    def varied_keys(self) -> list[str]:
        """An axis, a variant or the search sets these config keys."""
        searched, variants = self.search.space if self.search else {}, self.study.all_variants
        keys = chain(searched, *variants.values(), *map(self._keys_of, self.study.grid))
        return list(dict.fromkeys(keys))

    def changes_no_curve(self, axis: str) -> bool:
        """Tells whether runs differ only on this axis, and all that do so reported the same."""
        runs = self.values(self.metric.name).dropna()
        others = self.places.drop(columns=axis).loc[runs.index]
        keys = [own.to_numpy() for _, own in (*others.items(), ("", runs.seed))]
        groups = runs.groupby(keys)
        if not groups.run_id.nunique().gt(1).any() or groups.value.nunique().gt(1).any():
            return False

        def reports(run_id: str) -> str:  # As text, NaN equals NaN.
            return repr([step | {"seconds": 0} for step in self.records[run_id].curve])

        return all(len(set(map(reports, own))) == 1 for _, own in groups.run_id)

    def _keys_of(self, axis: str) -> list[str]:
        values = self.study.grid[axis]
        return list(chain(*values.values())) if isinstance(values, dict) else [axis]

    @cached_property
    def effects(self) -> dict[str, pd.DataFrame]:
        """Holds the variants' differences as `ablation` and a factorial design's as `effects`."""
        if not (baseline := self.study.baseline_variant):
            return {}
        cells = self.ranking.assign(variant=[self.plan.cells[cell].variant for cell in self.cells])
        values = self.paired(self.metric.name, cells.index)
        grid, design = self.places.loc[cells.index, list(self.study.grid)], self.study.ablation
        families = {"ablation": ablation.variant_contrasts(values, grid, cells, baseline)}
        if design and design.design == "factorial":
            families["effects"] = ablation.factorial_contrasts(values, grid, cells, design)
        return {
            name: self._with_margin(
                ablation.judge(contrasts, self.metric.mode, self.units, self.design(values))
            )
            for name, contrasts in families.items()
            if len(contrasts[0])
        }

    def _with_margin(self, effects: pd.DataFrame) -> pd.DataFrame:
        """A difference is `negligible` if its whole interval lies within the margin."""
        sizes, margin = self.ranking["mean"].abs().to_dict(), self.metric.margin
        largest = effects.cells.map(lambda cells: max(map(sizes.get, cells)))
        allowed = DEFAULT_MARGIN * largest if margin is None else margin
        return effects.assign(negligible=np.maximum(-effects.ci_low, effects.ci_high) <= allowed)

    @cached_property
    def pruned_by_labels(self) -> bool:
        return self.oracle_search and "pruned" in set(self.runs.status)

    @cached_property
    def truth(self) -> Objective | None:
        """Validators are scored on this oracle metric, which is maximised unless it is named."""
        names = [name for name in self.plan.oracle_metrics if name in self.reported]
        if not names or self.pruned_by_labels:
            return None
        name = next((name for name in self.modes if name in names), names[0])
        return Objective(name=name, mode=self.modes.get(name, "max"))

    @cached_property
    def validators(self) -> dict[str, pd.DataFrame]:
        """Holds each task's choices among its `pool`: the configs that finished every seed."""
        merits = {
            name: merit(self.scores(name, "study"), validator.mode)
            for name, validator in self.plan.validators.items()
            if name in self.reported
        }
        found, basis = {}, self.truth or self.metric
        for task, cells in self.groups(self.cells, self.task_axes).items() if merits else ():
            scores = self.scores(basis.name, "study")
            scores = scores.loc[[point for cell in cells for point in self.points[cell]]]
            runs = scores.first_run[scores.complete]  # Cells that share their runs count once.
            pool = list({run: cell for cell, run in runs.items()}.values())
            truth = merit(scores, basis.mode)[pool] if self.truth else None
            among = {name: own[pool] for name, own in merits.items()}
            if rows := list(choices(among, truth, SIGN[basis.mode])):
                found[task] = pd.DataFrame(rows).assign(pool=[pool] * len(rows))
        return found

    def pareto_fronts(self, cells: list[int]) -> list[int]:
        """Lists the front of each of these searches, best first on the first objective."""
        merits = np.transpose([self.merit(each, "study") for each in self.study.objectives])
        searches = (self.points[cell] for cell in cells)
        return [own[at] for own in searches for at in non_dominated(merits[own].tolist())]

    def groups(self, cells: Iterable[int], axes: Collection[str]) -> dict[str, list[int]]:
        """Groups cells by their title on these axes."""
        ids = pd.Series(list(cells), dtype=int)
        groups = ids.groupby(np.array([self.title(cell, axes) for cell in ids], object), sort=False)
        return {title: ids.to_numpy()[rows].tolist() for title, rows in groups.indices.items()}

    def title(self, cell: int, axes: Collection[str]) -> str:
        """Says where a cell lies on these axes."""
        return self.place_title({n: at for n, at in self.positions[cell].items() if n in axes})

    def place_title(self, place: Mapping[str, int]) -> str:
        return ", ".join(self.axes[n].describe(at) for n, at in place.items() if at != NOT_SWEPT)

    def describe(self, cell: int, axes: Collection[str] | None = None) -> str:
        """Names a cell by its title and the values that a search sampled for it."""
        sampled = describe(self.plan, {}, self.plan.cells[cell].drawn)
        if self.study.pbt:
            sampled = f"a schedule that ends at {sampled}"
        return joined(self.title(cell, self.axes if axes is None else axes), sampled)

    def label(self, name: str) -> str:
        return label_of(self.plan, name)

    def digits(self, metric: str, seeds: Seeds = "final", cells: list[int] | None = None) -> Digits:
        scores = self.scores(metric, seeds)
        scores = scores if cells is None else scores.loc[cells]
        mode = self.modes.get(metric, self.metric.mode)
        return Digits.fitting(sorted(scores["mean"].dropna(), reverse=mode == "max"), scores["std"])
