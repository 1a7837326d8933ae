"""This holds the Optuna study of one search. It lives in memory, and is replayed from records."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import optuna
from optuna.trial import TrialState

from sweeper.search.space import Point, Space
from sweeper.study.search_block import Objective, Search

TRIES_OF_SAMPLER, TRIES_AT_RANDOM = 5, 300


class Sampler:
    def __init__(self, search: Search, space: Space, objectives: Sequence[Objective]) -> None:
        self.space, self.objectives = space, objectives
        self._start = iter(search.start)
        with _quietly():
            self._study = optuna.create_study(
                directions=[objective.direction for objective in objectives],
                sampler=_optuna_sampler(search),
            )
            at_random = optuna.samplers.RandomSampler(search.seed + 1)
            self._at_random = optuna.create_study(sampler=at_random)

    def ask(
        self, is_new: Callable[[Point], bool], kept: Point | None
    ) -> tuple[Point, optuna.Trial] | None:
        """Returns the next point, or None if the space has no more.

        The sampler draws even where a point is `kept` from an earlier start, so that it is in the
        state in which an unbroken search would find it.
        """
        with _quietly():
            if (start := next(self._start, None)) is not None:
                known = {k: value for k, value in start.items() if k in self.space.dimensions}
                self._study.enqueue_trial(self.space.params(known))
            for _ in range(TRIES_OF_SAMPLER):
                trial = self._study.ask()
                point = self.space.draw(trial)
                fresh = is_new(point)
                if fresh and kept in (None, point):
                    return point, trial
                self._study.tell(trial, state=TrialState.FAIL)
                if fresh:
                    break
            else:
                draws = (self.space.draw(self._at_random.ask()) for _ in range(TRIES_AT_RANDOM))
                found = next(filter(is_new, draws), None)
                kept = found if kept is None else kept
            return None if kept is None else (kept, self.enter(kept))

    def enter(self, point: Point) -> optuna.Trial:
        with _quietly():
            self._study.enqueue_trial(self.space.params(point))
            trial = self._study.ask()
            self.space.draw(trial)
        return trial

    def tell(self, trial: optuna.Trial, values: Sequence[float] | None) -> None:
        """A point without values is told as the worst: samplers learn nothing from a failure."""
        worst = [
            -math.inf if objective.mode == "max" else math.inf for objective in self.objectives
        ]
        with _quietly():
            self._study.tell(trial, list(values or worst))

    def tell_pruned(self, trial: optuna.Trial, values: Sequence[float]) -> None:
        with _quietly():
            trial.report(values[-1], len(values))
            self._study.tell(trial, state=TrialState.PRUNED)


def _optuna_sampler(search: Search) -> optuna.samplers.BaseSampler:
    samplers, seed = optuna.samplers, search.seed
    # Neither number may follow the budget, or raising it would change the draws.
    first = max(6, 2 * len(search.space))
    build: dict[str, Callable[[], optuna.samplers.BaseSampler]] = {
        "tpe": lambda: samplers.TPESampler(seed=seed, n_startup_trials=first),
        "random": lambda: samplers.RandomSampler(seed=seed),
        "qmc": lambda: samplers.QMCSampler(seed=seed, scramble=True),
        "cmaes": lambda: samplers.CmaEsSampler(seed=seed, consider_pruned_trials=True),
        "gp": lambda: samplers.GPSampler(seed=seed, n_startup_trials=first),
        "nsga2": lambda: samplers.NSGAIISampler(seed=seed, population_size=2 * first),
    }
    return build[search.sampler]()


@contextmanager
def _quietly() -> Iterator[None]:
    """Optuna's notes on experimental features and infinite values are not the user's concern."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
