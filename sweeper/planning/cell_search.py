"""This runs the search of one variant and grid point, and turns its points into runs.

Sample n knows the results of points 0 to n - `parallel`, never more, so the samples follow from the
study alone: not from the number of workers, from timing, or from being interrupted.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from statistics import fmean
from typing import Any

from sweeper.errors import BadInput
from sweeper.planning.cache import RunCache
from sweeper.planning.planner import BadCombination, CellSettings, Planner
from sweeper.planning.run import Group, ResolvedConfig, Run
from sweeper.planning.warm_start import earlier_points
from sweeper.search.pruning import HISTORY, Pruning, Series, is_usable
from sweeper.search.ranking import top_points
from sweeper.search.sampler import Sampler
from sweeper.search.space import Point, Space
from sweeper.store.content import digest_of
from sweeper.store.plan import Cell, SampledPoints
from sweeper.store.record import Record
from sweeper.store.view import MetricView
from sweeper.study.search_block import Search
from sweeper.study.settings import is_within

MOST_FAILURES_IN_A_ROW = 30


@dataclass
class Candidate:
    drawn: Point
    trial: Any
    runs: list[Run]
    pruning: Pruning | None
    judged: bool = False
    pruned_after: int | None = None
    records: list[Record] | None = None
    """They are set once all of its runs have ended."""
    told: list[Record] = field(default_factory=list)
    """The sampler and later pruning know these. A retry that ends later does not change them."""
    confirmation: list[Run] = field(default_factory=list)
    length: int | None = None
    """Its first seed reported the objective this many times."""

    @property
    def wanted(self) -> list[Run]:
        """A point is pruned on its first seed, and then its other seeds are not run."""
        return self.runs[:1] if self.pruned_after else self.runs


class CellSearch:
    def __init__(
        self, planner: Planner, cache: RunCache, search: Search, cell: CellSettings, title: str
    ) -> None:
        self.planner, self.cache, self.search, self.cell = planner, cache, search, cell
        self.objectives, self.view = planner.study.objectives, MetricView.of(planner.study)
        self._resolved: dict[str, ResolvedConfig] = {}
        """This caches the configs of the points tried for the current sample."""
        self.space, configs = self._applicable_space()
        self.point = planner.applicable_point(cell, configs[0])
        self.candidates: list[Candidate] = []
        self.sampler = Sampler(search, self.space, self.objectives)
        self._told, self._seconds, self._drawing, self._confirmed = 0, 0.0, True, False
        self._digests: set[str] = set()
        self._requested: set[str] = set()
        self._open: dict[str, Candidate] = {}
        """This maps the key of each run to its point, until the point has ended."""
        self._recent_series: dict[str, Series] = {}
        self._saved = self._failures_in_a_row = 0

        fixed = {k: v for k, v in configs[0].settings.items() if k not in search.space}
        rules = search.model_dump(include={"sampler", "pruner", "seed", "start", "warm_start"})
        goals = [objective.model_dump() for objective in self.objectives]
        goals += [{"view": repr(self.view)}] if self.view else []
        given = {key: value for key, value in fixed.items() if key in cell.settings}
        data = [configs[0].program, configs[0].input_digests]
        self._key = digest_of([title, cell.variant, given, rules, goals, data])[:16]
        stored = cache.store.points(self._key)
        # Points that were chosen by results on other code or data are chosen again.
        is_current = all(cache.changes(manifest) == [] for manifest in stored.manifests)
        self._stored = stored.points if is_current else []
        self._manifests = set(stored.manifests if is_current else ())
        self._kept = [
            self.space.normalised(point) for point in self._stored if self.space.holds(point)
        ]
        if search.warm_start:
            for point, records in earlier_points(self.space, self._config, cache):
                if point not in self._kept:
                    self.sampler.tell(self.sampler.enter(point), self._values(records))

    @property
    def cells(self) -> Iterator[Cell]:
        for number, candidate in enumerate(self.candidates):
            yield Cell(
                variant=self.cell.variant,
                point=self.point,
                runs={run.seed: self.cache.id_of(run) for run in candidate.wanted},
                number=number,
                drawn=candidate.drawn,
                confirmation={run.seed: self.cache.id_of(run) for run in candidate.confirmation},
            )

    @property
    def undrawn(self) -> int:
        budget = self.search.trials if self.space.dimensions else 1
        points = max((budget or 0) - len(self.candidates), 0) if self._drawing else 0
        top = 0 if self._confirmed else min(self.search.confirm.top, budget or math.inf)
        return points * len(self.planner.study.seeds) + int(top) * self.search.confirm.seeds

    def advance(self, finished: Iterable[str] = ()) -> list[Group]:
        """Samples as far as the results allow, and returns the runs not yet requested."""
        groups: list[Group] = []
        for key in finished:
            if candidate := self._open.get(key):
                groups += self._missing_of(candidate)
        while self._drawing and self._tell_up_to(len(self.candidates) - self._lag + 1):
            drawn = len(self.candidates)
            self._drawing = self._draw()
            for candidate in self.candidates[drawn:]:
                groups += self._missing_of(candidate)
        if not (self._drawing or self._confirmed or self._open):
            groups += self._confirm()
        return groups

    def save(self) -> None:
        unsaved, self._saved = self.candidates[self._saved :], len(self.candidates)
        if new := [c.drawn for c in unsaved if c.drawn not in self._kept]:
            self._stored += new
            draws = SampledPoints(points=self._stored, manifests=sorted(self._manifests))
            self.cache.store.write_points(self._key, draws)

    @property
    def _lag(self) -> int:
        search = self.search
        ignores_results = (
            search.sampler in ("random", "qmc") and search.pruner == "none" and not search.time
        )
        return (search.trials or 1) if ignores_results else search.parallel

    def _missing_of(self, candidate: Candidate) -> list[Group]:
        first = candidate.runs[0]
        if candidate.pruning and not candidate.judged:
            if (record := self.cache.result(first, candidate.pruning)) is None:
                return self._request([first], candidate.pruning)
            # Also of a run that another study finished, so that its presence changes no draw.
            candidate.judged, candidate.pruned_after = True, _cut(candidate.pruning, record)
            if candidate.pruned_after:
                self._end(candidate, [record.pruned_after(candidate.pruned_after)])
                return []
        results = [self.cache.result(run) for run in candidate.runs]
        if all(results):
            self._end(candidate, [record for record in results if record])
        return self._request([run for run in candidate.runs if not self.cache.result(run)])

    def _end(self, candidate: Candidate, records: list[Record]) -> None:
        candidate.records = records
        self._manifests |= {record.manifest for record in records if record.status != "failed"}
        for run in candidate.runs:
            del self._open[run.key]

    def _request(self, runs: list[Run], pruning: Pruning | None = None) -> list[Group]:
        new = [run for run in runs if run.key not in self._requested]
        self._requested.update(run.key for run in new)
        return [(replace(run, pruning=pruning),) for run in new]

    def _tell_up_to(self, count: int) -> bool:
        while self._told < count:
            candidate = self.candidates[self._told]
            if not (records := candidate.records or self._earlier_failures(candidate)):
                return False
            candidate.told = records
            if records[0].status == "pruned":
                self.sampler.tell_pruned(candidate.trial, self._series(records[0]).values)
            else:
                self.sampler.tell(candidate.trial, self._values(records))
            failed = all(record.status == "failed" for record in records)
            self._failures_in_a_row = (self._failures_in_a_row + 1) * failed
            self._seconds += sum(record.seconds for record in records)
            self._told += 1
        return True

    def _earlier_failures(self, candidate: Candidate) -> list[Record]:
        """Stored points were sampled knowing of these, and need not wait for the retry."""
        if len(self.candidates) >= len(self._kept):
            return []
        records = [record for record in map(self.cache.record, candidate.runs) if record]
        if not any(record.status == "failed" for record in records):
            return []
        if candidate.pruning and (reports := _cut(candidate.pruning, records[0])):
            return [records[0].pruned_after(reports)]
        return records

    def _draw(self) -> bool:
        search, number = self.search, len(self.candidates)
        self._resolved.clear()
        kept = next(filter(self._is_new, islice(self._kept, number, None)), None)
        # Failures take next to no time, so alone they would never use up a budget of it.
        always_fails = not search.trials and self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW
        out_of_time = always_fails or (search.time and self._seconds >= search.time)
        if number >= (search.trials or math.inf) or (out_of_time and kept is None):
            return False
        if (found := self.sampler.ask(self._is_new, kept)) is None:
            return False
        point, trial = found
        config = self._config(point)
        self._digests.add(config.digest)
        runs = [Run(config, seed) for seed in self.planner.study.seeds]
        self.candidates.append(Candidate(point, trial, runs, self._pruning(point)))
        self._open |= {run.key: self.candidates[-1] for run in runs}
        return bool(self.space.dimensions)

    def _pruning(self, point: Point) -> Pruning | None:
        if self.search.pruner == "none" or not (self.view.step or self._reports_alike(point)):
            return None
        objective = self.objectives[0]
        records = [candidate.told[0] for candidate in self.candidates[: self._told]]

        def curves(status: str) -> tuple[Series, ...]:
            latest = (self._series(r) for r in reversed(records) if r.status == status)
            return tuple(islice((s for s in latest if is_usable(s.values)), HISTORY // 2))[::-1]

        return Pruning(self.search.pruner, objective, self.view, curves("done"), curves("pruned"))

    def _reports_alike(self, point: Point) -> bool:
        """Without `step`, reports measure progress only if this point will make as many as others.

        The evidence is that finished runs made equally many with its values, or on both sides.
        """
        done = [c for c in self.candidates[: self._told] if c.told[0].status == "done"]
        for candidate in done:
            if candidate.length is None:
                candidate.length = len(self._series(candidate.told[0]).steps)
        if len({candidate.length for candidate in done}) != 1:
            return False
        for key, value in point.items():
            seen, dimension = [c.drawn[key] for c in done if key in c.drawn], self.search.space[key]
            if value in seen:
                continue
            if dimension.choices or len(set(seen)) < 2:
                return False
            if dimension.is_integer and not min(seen) < value < max(seen):
                return False
        return True

    def _series(self, record: Record) -> Series:
        """Caches a curve, which every new point would otherwise read from disk."""
        if record.run_id not in self._recent_series:
            if len(self._recent_series) > 2 * HISTORY:
                self._recent_series.clear()
            name = self.objectives[0].name
            self._recent_series[record.run_id] = Series(name, self.view, record.raw_curve)
        return self._recent_series[record.run_id]

    def _confirm(self) -> list[Group]:
        self._confirmed = True
        values = [self._values(candidate.records or []) for candidate in self.candidates]
        first = max(self.planner.study.seeds) + 1
        runs = []
        metric = self.planner.study.metric.objective
        for number in top_points(values, self.objectives, self.search.confirm.top, metric):
            candidate = self.candidates[number]
            seeds = range(first, first + self.search.confirm.seeds)
            candidate.confirmation = [Run(candidate.runs[0].resolved, seed) for seed in seeds]
            runs += candidate.confirmation
        return self._request([run for run in runs if not self.cache.result(run)])

    def _values(self, records: list[Record]) -> list[float] | None:
        """Returns each objective's mean, if every seed finished with a finite value."""
        if not all(record.status == "done" for record in records):
            return None
        results = [record.seen_through(self.view).metrics for record in records]
        columns = [[own.get(o.name, math.nan) for own in results] for o in self.objectives]
        return list(map(fmean, columns)) if all(is_usable(tuple(c)) for c in columns) else None

    def _is_new(self, point: Point) -> bool:
        """A point that the trainer's config refuses, for a rule across keys, is sampled again."""
        try:
            return self._is_allowed(point) and self._config(point).digest not in self._digests
        except BadInput:
            return False

    def _is_allowed(self, point: Point) -> bool:
        return self.planner.allows(self.cell.with_settings(point, "search.space"))

    def _first_valid(self, points: Iterable[Point]) -> ResolvedConfig | BadInput | None:
        problem = None
        for point in filter(self._is_allowed, points):
            try:
                return self._config(point)
            except BadInput as error:
                problem = problem or error
        return problem

    def _config(self, point: Point) -> ResolvedConfig:
        if (key := repr(point)) not in self._resolved:
            cell = self.cell.with_settings(point, "search.space")
            self._resolved[key] = self.planner.config_at(cell)
        return self._resolved[key]

    def _applicable_space(self) -> tuple[Space, list[ResolvedConfig]]:
        """Checks every choice and both ends of every range, and drops unused dimensions."""
        own = self.planner.study.all_variants.get(self.cell.variant or "", {})
        free = {k: d for k, d in self.search.space.items() if not any(is_within(k, o) for o in own)}
        configs, problem = [], self.planner.loaded.problem("require", "leaves nothing to search")
        for found in map(self._first_valid, Space(free, self.cell.settings).extremes()):
            if isinstance(found, ResolvedConfig):
                configs.append(found)
            elif found and not isinstance(problem := found, BadCombination):
                raise problem
        if not configs:
            raise problem
        live = {key for config in configs for key in config.swept}
        dimensions = {k: d for k, d in free.items() if any(is_within(key, k) for key in live)}
        return Space(dimensions, self.cell.settings), configs


def _cut(pruning: Pruning, record: Record) -> int | None:
    return pruning.cut(record.raw_curve[: -1 if record.status == "diverged" else None])
