"""Which config is best, and which cannot be told from it."""

from collections.abc import Mapping
from dataclasses import dataclass

from sweeper.report.inference import ALPHA, estimate
from sweeper.report.samples import Repeats
from sweeper.study.search_block import Objective


@dataclass(frozen=True)
class Contest[T]:
    entrants: list[T]
    finished: list[T]
    """Those with every seed, best first."""
    tied: list[T]
    """The others that a test cannot tell from the best or, with no test, that equal it."""
    untested: list[T]
    """Those that trail it by the same amount on every seed."""

    @property
    def best(self) -> T | None:
        return self.finished[0] if self.finished else None


def rank[T](entrants: Mapping[T, Repeats], metric: Objective, testable: bool) -> Contest[T]:
    samples = {key: repeats.sample(metric.name) for key, repeats in entrants.items()}
    finished = [key for key in entrants if samples[key].complete]
    finished.sort(key=lambda key: -entrants[key].merit(metric))
    others = finished[1:]
    if not testable:
        equal = [key for key in others if samples[key].mean == samples[finished[0]].mean]
        return Contest(list(entrants), finished, equal, untested=[])
    # Uncorrected: with a few seeds, Holm would tie even a grid's worst cell with its best.
    # To beat all the others the best must pass every test, which needs no correction.
    gaps = estimate([samples[key].minus(samples[finished[0]]) for key in others])
    rivals = list(zip(others, gaps, strict=True))
    tied = [key for key, gap in rivals if not gap.p < ALPHA]
    untested = [key for key, gap in rivals if gap.p < ALPHA and gap.constant]
    return Contest(list(entrants), finished, tied, untested)
