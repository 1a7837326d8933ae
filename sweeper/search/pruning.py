"""Optuna's pruners judge from earlier curves whether a run is worth continuing."""

import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sweeper.study.search_block import Objective
from sweeper.trial import Curve

if TYPE_CHECKING:
    import optuna

type Series = Sequence[float]
REDUCTION = 3
MOST_STEPS = 1000
"""A longer curve is judged at this many evenly spaced reports."""
HISTORY = 100
"""A run is compared with this many of the latest points."""


@dataclass(frozen=True)
class Pruning:
    """Each run carries the earlier curves, so timing cannot change what is pruned."""

    kind: Literal["asha", "median"]
    objective: Objective
    finished: tuple[Series, ...]
    stopped: tuple[Series, ...]

    def judge(self) -> Callable[[Mapping[str, float]], bool]:
        """Returns a function that takes each report of one run, and says whether to prune it."""
        length = max(map(len, self.finished), default=0)
        stride = math.ceil(length / MOST_STEPS) or 1
        trial = self._trial(length // stride, stride) if length > 1 else None
        told = 0

        def should_prune(report: Mapping[str, float]) -> bool:
            nonlocal told
            if not trial or self.objective.name not in report:
                return False
            told += 1
            # A run that has come as far as the finished ones has nothing left to save.
            if told >= length or told % stride:
                return False
            trial.report(report[self.objective.name], told // stride)
            return trial.should_prune()

        return should_prune

    def cut(self, curve: Curve) -> int | None:
        """Returns the number of reports after which this curve is pruned, if it is."""
        judge = self.judge()
        return next((end for end, report in enumerate(curve, 1) if judge(report)), None)

    def _trial(self, length: int, stride: int) -> optuna.Trial:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        first = max(1, length // REDUCTION**2)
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
        for at, values in enumerate(self.finished + self.stopped):
            earlier = study.ask()
            for step, value in enumerate(values[stride - 1 :: stride], 1):
                earlier.report(value, step)
                if self.kind == "asha" and step % first == 0:
                    earlier.should_prune()  # which enters it at the rungs that it reached
            if at < len(self.finished):
                study.tell(earlier, values[-1])
            else:
                study.tell(earlier, state=optuna.trial.TrialState.PRUNED)
        return study.ask()


def series(curve: Curve, metric: str) -> Series:
    return array("d", (step[metric] for step in curve if metric in step))


def is_usable(values: Series) -> bool:
    return bool(values) and all(map(math.isfinite, values))
