"""Optuna's pruners judge from earlier curves whether a run is worth continuing."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sweeper.store.view import MetricView, Row, Rows
from sweeper.study.expressions import expression
from sweeper.study.search_block import Objective
from sweeper.trial import Curve

if TYPE_CHECKING:
    import optuna

REDUCTION = 3
MOST_STEPS = 1000
"""A longer curve is judged at this many evenly spaced reports."""
HISTORY = 100
"""A run is compared with this many of the latest points."""


class Series:
    """This holds a metric by a run's progress: the study's `step`, or else the count of reports."""

    def __init__(self, metric: str, view: MetricView, reports: Iterable[Row] = ()) -> None:
        self.steps, self.values = array("d"), array("d")
        self.repeats_steps = False
        self._metric, self._step, self._rows = metric, view.step, Rows(view)
        self._inputs, self._row = _inputs_of(metric, view), dict[str, float]()
        for report in reports:
            self.add(report)
        self._rows, self._row = Rows(view), {}

    def add(self, report: Mapping[str, float]) -> bool:
        """Returns whether the report brought a value. Of several at one step, the last counts."""
        row = self._rows.add(dict(report))
        if self._metric not in row or self._inputs.isdisjoint(report):
            return False
        step = (
            row.get(self._step, math.nan)
            if self._step
            else len(self.steps) + (row is not self._row)
        )
        self._row = row
        if self.steps and step == self.steps[-1]:
            self.values[-1], self.repeats_steps = row[self._metric], True
        elif step > (self.steps[-1] if self.steps else -math.inf):
            self.steps.append(step)
            self.values.append(row[self._metric])
        else:
            return False
        return True

    def at(self, step: float) -> float:
        """Interpolates between reports, so that runs that report at other steps compare."""
        after = bisect_left(self.steps, step)
        if self.steps[after] == step:
            return self.values[after]
        (x0, x1), (y0, y1) = self.steps[after - 1 : after + 1], self.values[after - 1 : after + 1]
        return y0 + (y1 - y0) * (step - x0) / (x1 - x0)


@dataclass(frozen=True)
class Pruning:
    """Each run carries the earlier curves, so timing cannot change what is pruned."""

    kind: Literal["asha", "median"]
    objective: Objective
    view: MetricView
    finished: tuple[Series, ...]
    stopped: tuple[Series, ...]

    def judge(self) -> Callable[[Mapping[str, float]], bool]:
        """Returns a function that takes each report of one run, and says whether to prune it."""
        longest = max(self.finished, key=lambda s: (s.steps[-1], -len(s.steps)), default=None)
        if longest is None or len(longest.steps) < 2:
            return lambda report: False
        stride = math.ceil(len(longest.steps) / MOST_STEPS)
        grid = longest.steps[stride - 1 :: stride]
        trial, own, told = self._trial(grid), Series(self.objective.name, self.view), 0
        # Where a step has several values, it is judged once the next has begun.
        waits = any(series.repeats_steps for series in self.finished)

        def should_prune(report: Mapping[str, float]) -> bool:
            nonlocal told
            # A run that has come as far as the finished ones has nothing left to save.
            if not own.add(report) or own.steps[-1] >= longest.steps[-1] or len(own.steps) <= waits:
                return False
            while told < len(grid) and grid[told] <= own.steps[-1 - waits]:
                step, told = grid[told], told + 1
                if step >= own.steps[0]:
                    trial.report(own.at(step), told)
                    if trial.should_prune():
                        return True
            return False

        return should_prune

    def cut(self, curve: Curve) -> int | None:
        """Returns the number of reports after which this curve is pruned, if it is."""
        judge = self.judge()
        return next((end for end, report in enumerate(curve, 1) if judge(report)), None)

    def _trial(self, grid: Sequence[float]) -> optuna.Trial:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        first = max(1, len(grid) // REDUCTION**2)
        pruner = (
            optuna.pruners.SuccessiveHalvingPruner(first, REDUCTION)
            if self.kind == "asha"
            else optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=first)
        )
        study = optuna.create_study(
            direction=self.objective.direction,
            pruner=pruner,
            sampler=optuna.samplers.RandomSampler(),
        )
        for at, series in enumerate(self.finished + self.stopped):
            earlier = study.ask()
            for number, step in enumerate(grid, 1):
                if not series.steps[0] <= step <= series.steps[-1]:
                    continue
                earlier.report(series.at(step), number)
                if self.kind == "asha" and number % first == 0:
                    earlier.should_prune()  # which enters it at the rungs that it reached
            if at < len(self.finished):
                study.tell(earlier, series.values[-1])
            else:
                study.tell(earlier, state=optuna.trial.TrialState.PRUNED)
        return study.ask()


def _inputs_of(metric: str, view: MetricView) -> set[str]:
    names = expression(view.derived[metric]).names if metric in view.derived else ()
    return {metric}.union(*(_inputs_of(name, view) for name in names))


def is_usable(values: Sequence[float]) -> bool:
    return bool(values) and all(map(math.isfinite, values))
