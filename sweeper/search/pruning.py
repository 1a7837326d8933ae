"""Whether a run is worth going on with, as Optuna's pruners judge it from earlier curves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sweeper.study.search_block import Objective
from sweeper.trial import Curve

if TYPE_CHECKING:
    import optuna

REDUCTION = 3
HISTORY = 100
"""How many of the latest points a run is compared with."""


@dataclass(frozen=True)
class Pruning:
    """Travels with its run, so the verdict does not depend on what else happens to be running."""

    kind: Literal["asha", "median"]
    objective: Objective
    finished: tuple[tuple[float, ...], ...]
    stopped: tuple[tuple[float, ...], ...]

    def judge(self) -> Callable[[Curve], bool]:
        """Asked after each report of one run."""
        length = max(map(len, self.finished), default=0)
        trial = self._trial(length) if length > 1 else None
        told = 0

        def should_prune(curve: Curve) -> bool:
            nonlocal told
            values, prune = series(curve, self.objective.name), False
            # A run that has come as far as the finished ones has nothing left to save.
            while trial and told < len(values) < length:
                told += 1
                trial.report(values[told - 1], told)
                prune |= trial.should_prune()
            return prune

        return should_prune

    def cut(self, curve: Curve) -> int | None:
        """After how many of its reports a run with this curve is pruned, if at all."""
        judge = self.judge()
        return next((end for end in range(1, len(curve) + 1) if judge(curve[:end])), None)

    def _trial(self, length: int) -> optuna.Trial:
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
            for step, value in enumerate(values, 1):
                earlier.report(value, step)
                if self.kind == "asha" and step % first == 0:
                    earlier.should_prune()  # which enters it at the rungs that it reached
            if at < len(self.finished):
                study.tell(earlier, values[-1])
            else:
                study.tell(earlier, state=optuna.trial.TrialState.PRUNED)
        return study.ask()


def series(curve: Curve, metric: str) -> tuple[float, ...]:
    return tuple(step[metric] for step in curve if metric in step)


def is_usable(values: tuple[float, ...]) -> bool:
    return bool(values) and all(map(math.isfinite, values))
