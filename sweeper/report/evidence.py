"""A plan joined with its records: what every table, figure and sentence is made from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.pareto import non_dominated
from sweeper.report.axes import VARIANT, Place, axes_of, describe_draw, label_of
from sweeper.report.contest import Contest, rank
from sweeper.report.samples import Repeats, Run
from sweeper.report.text import Digits, count
from sweeper.store.plan import Cell, Plan
from sweeper.store.record import Record
from sweeper.study.search_block import Objective


@dataclass(frozen=True, eq=False)
class Point:
    """One cell of the plan: a grid point, or one draw of a search."""

    cell: Cell
    place: Place
    repeats: Repeats
    fresh: Repeats
    """Its confirmation runs."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one variant achieved at one grid point."""

    place: Place
    points: list[Point]
    """Best first. A single one, unless a search drew several."""
    chosen: Point | None
    """None where a search has no finished point."""
    repeats: Repeats
    """The runs that it is judged on: after a search, the chosen point's fresh seeds."""


class Evidence:
    def __init__(
        self, plan: Plan, records: Mapping[str, Record], run_files: Callable[[str], Path]
    ) -> None:
        self.plan, self.study, self.run_files = plan, plan.study, run_files
        self.metric, self.search = plan.study.metric, plan.study.search
        self.axes = axes_of(plan)
        self.fresh_seeds = self.search.confirm.seeds if self.search else 0
        self.seeds = self.fresh_seeds or len(self.study.seeds)
        """How many seeds stand behind each outcome."""
        self.biased = self.search is not None and not self.fresh_seeds
        """Whether outcomes are scored on the very runs that chose them."""
        self.runs = {
            run_id: Run.judged(run_id, seed, records.get(run_id), self.study)
            for cell in plan.cells
            for seed, run_id in (*cell.runs.items(), *cell.confirmation.items())
        }
        self.points = [self._point(cell) for cell in plan.cells]
        by_place = defaultdict(list)
        for point in self.points:
            by_place[tuple(point.place.get(name, -1) for name in self.axes)].append(point)
        self.outcomes = [self._outcome(by_place[key]) for key in sorted(by_place)]

    def _point(self, cell: Cell) -> Point:
        def repeats(ids: Mapping[int, str], planned: int) -> Repeats:
            return Repeats(tuple(self.runs[run_id] for run_id in ids.values()), planned)

        values = cell.point if cell.variant is None else {VARIANT: cell.variant} | cell.point
        positions = {name: self.axes[name].position(value) for name, value in values.items()}
        return Point(
            cell,
            {name: at for name, at in positions.items() if at is not None},
            repeats(cell.runs, len(self.study.seeds)),
            repeats(cell.confirmation, len(cell.confirmation) or self.fresh_seeds),
        )

    def _outcome(self, points: list[Point]) -> Outcome:
        if self.search is None:
            return Outcome(points[0].place, points, points[0], points[0].repeats)
        # Fresh seeds have no say in the choice, or they would be as biased as the search's own.
        objective = self.objective
        points = sorted(points, key=lambda point: -point.repeats.merit(objective))
        finished = [point for point in points if point.repeats.sample(objective.name).complete]
        if not finished:
            return Outcome(points[0].place, points, None, Repeats((), self.seeds))
        chosen = next((point for point in finished if point.cell.confirmation), finished[0])
        return Outcome(
            chosen.place, points, chosen, chosen.repeats if self.biased else chosen.fresh
        )

    @property
    def objective(self) -> Objective:
        """What picks a search's winner: the study's metric only if the search optimises it."""
        return self.metric if self.metric in self.study.objectives else self.study.objectives[0]

    @property
    def seed_count(self) -> str:
        return count(self.seeds, "fresh seed" if self.fresh_seeds else "seed")

    @property
    def testable(self) -> bool:
        return self.seeds > 1 and not self.biased

    @property
    def oracle_search(self) -> bool:
        names = {objective.name for objective in self.study.objectives}
        return self.search is not None and not names.isdisjoint(self.plan.oracle_metrics)

    @property
    def oracle_best(self) -> bool:
        """Whether naming a best outcome rests on test labels."""
        return self.oracle_search or (
            self.compares and self.metric.name in self.plan.oracle_metrics
        )

    @property
    def compares(self) -> bool:
        return any(len(contest.entrants) > 1 for contest in self.contests.values())

    @cached_property
    def records(self) -> list[Record]:
        return [run.record for run in self.runs.values() if run.record]

    @cached_property
    def finished(self) -> list[Record]:
        return [run.record for run in self.runs.values() if run.record and run.status == "done"]

    @cached_property
    def reported(self) -> list[str]:
        """The metrics that some finished run has a value of."""
        return list(dict.fromkeys(name for run in self.runs.values() for name in run.metrics))

    @cached_property
    def varied_keys(self) -> list[str]:
        """The config keys that an axis, a variant or the search sets."""
        keys = list(self.search.space) if self.search else []
        groups = list(self.study.all_variants.values())
        for name, values in self.study.grid.items():
            groups += values.values() if isinstance(values, dict) else [{name: values}]
        return list(dict.fromkeys([*keys, *(key for group in groups for key in group)]))

    @cached_property
    def data_axes(self) -> list[str]:
        """The grid axes that change the data set. No best is named across them."""

        def changes_data(name: str) -> bool:
            values = self.study.grid[name]
            groups = values.values() if isinstance(values, dict) else [[name]]
            if any(key in self.plan.task_keys for group in groups for key in group):
                return True
            if len(self.plan.data) < 2:
                return False
            for outcomes in self.grouped(self.outcomes, self.axes.keys() - {name}).values():
                runs = (run for outcome in outcomes for run in outcome.repeats.runs)
                if len({frozenset(r.record.inputs.items()) for r in runs if r.record}) > 1:
                    return True
            return False

        return [name for name in self.study.grid if changes_data(name)]

    @cached_property
    def contests(self) -> dict[str, Contest[Outcome]]:
        """The outcomes that compete for best, by the data that they share ("" for all)."""
        return {
            title: rank({each: each.repeats for each in outcomes}, self.metric, self.testable)
            for title, outcomes in self.grouped(self.outcomes, self.data_axes).items()
        }

    @cached_property
    def best(self) -> set[Outcome]:
        """Among several data sets, a cell that is alone on its own is not the best of anything."""
        contests = self.contests.values()
        return {c.best for c in contests if c.best and (c.entrants[1:] or len(contests) == 1)}

    @cached_property
    def tied(self) -> set[Outcome]:
        return {outcome for contest in self.contests.values() for outcome in contest.tied}

    def pareto_front(self, outcome: Outcome) -> list[Point]:
        """Best first on the first objective. A point that lost a seed is never on it."""
        objectives = self.study.objectives
        merits = [[point.repeats.merit(each) for each in objectives] for point in outcome.points]
        return [outcome.points[at] for at in non_dominated(merits)]

    def best_first(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        return sorted(outcomes, key=lambda outcome: -outcome.repeats.merit(self.metric))

    def grouped(self, outcomes: Iterable[Outcome], by: Collection[str]) -> dict[str, list[Outcome]]:
        """By a description of their place on these axes."""
        groups = defaultdict(list)
        for outcome in outcomes:
            groups[self.describe(outcome.place, by)].append(outcome)
        return dict(groups)

    def mode_of(self, metric: str) -> str | None:
        """None for a metric that the study does not judge by."""
        judged = (self.metric, *self.study.objectives)
        return next((each.mode for each in judged if each.name == metric), None)

    def label(self, name: str) -> str:
        return label_of(self.plan, name)

    def describe(self, place: Place, only: Collection[str] | None = None) -> str:
        shown = (name for name in self.axes if name in place and (only is None or name in only))
        return ", ".join(self.axes[name].describe(place[name]) for name in shown)

    def describe_point(self, point: Point, only: Collection[str] | None = None) -> str:
        drawn = (describe_draw(self.plan, key, v) for key, v in point.cell.drawn.items())
        return ", ".join(filter(None, (self.describe(point.place, only), *drawn)))

    def values_at(self, place: Place) -> dict[str, Any]:
        return {name: self.axes[name].values[position] for name, position in place.items()}

    def digits(self, metric: str, repeats: Iterable[Repeats] | None = None) -> Digits:
        shown = (outcome.repeats for outcome in self.outcomes) if repeats is None else repeats
        samples = [sample for each in shown if (sample := each.sample(metric)).values]
        mode = self.mode_of(metric) or self.metric.mode
        means = sorted((sample.mean for sample in samples), reverse=mode == "max")
        return Digits.fitting(means, [sample.std for sample in samples])
