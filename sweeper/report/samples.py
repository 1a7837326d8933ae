"""Runs as a report judges them, and one config's values over its seeds."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from sweeper.report.text import Digits
from sweeper.store.record import Record
from sweeper.study.schema import Study
from sweeper.study.search_block import Objective


@dataclass(frozen=True)
class Run:
    id: str
    seed: int
    status: str = "pending"
    record: Record | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    """The finite final values. Empty unless it is done: where a run stopped is not a result."""
    error: str | None = None

    @classmethod
    def judged(cls, run_id: str, seed: int, record: Record | None, study: Study) -> Run:
        if record is None or (record.status == "pruned" and study.search is None):
            return cls(run_id, seed)
        if record.status != "done":
            return cls(run_id, seed, record.status, record, error=record.error)
        metrics, name = record.metrics, study.metric.name
        if not math.isfinite(metrics.get(name, 0)):
            return cls(run_id, seed, "diverged", record, error=f"{name} is {metrics[name]}")
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        return cls(run_id, seed, "done", record, finite)


@dataclass(frozen=True)
class Sample:
    """One metric of one config."""

    values: dict[int, float]
    """By seed."""
    lost: Counter[str]
    """Why the other seeds have no value."""

    @property
    def complete(self) -> bool:
        return bool(self.values) and not self.lost

    @cached_property
    def mean(self) -> float:
        n = len(self.values)
        return math.fsum(value / n for value in self.values.values()) if n else math.nan

    @cached_property
    def std(self) -> float:
        if len(self.values) < 2:
            return math.nan
        if len(set(self.values.values())) == 1:
            return 0
        deviations = (value - self.mean for value in self.values.values())
        return math.hypot(*deviations) / math.sqrt(len(self.values) - 1)

    @property
    def share(self) -> str:
        return f"{len(self.values)}/{len(self.values) + self.lost.total()}"

    @property
    def trouble(self) -> str:
        """Such as "failed" for every seed, or "1 diverged, 2 missing"."""
        if not self.values and len(self.lost) == 1:
            return next(iter(self.lost))
        return ", ".join(f"{number} {reason}" for reason, number in self.lost.items())

    def figure(self, digits: Digits) -> str:
        spread = f" ± {digits(self.std)}" if len(self.values) > 1 else ""
        return digits(self.mean) + spread

    def text(self, digits: Digits) -> str:
        if not self.values:
            return self.trouble
        mark = "" if self.complete else f" † ({self.share})"
        return self.figure(digits) + mark

    def minus(self, other: Sample) -> list[float]:
        """The differences, for the seeds that both finished."""
        return [v - other.values[seed] for seed, v in self.values.items() if seed in other.values]


@dataclass(frozen=True)
class Repeats:
    """The runs of one config."""

    runs: tuple[Run, ...]
    planned: int
    _samples: dict[str, Sample] = field(default_factory=dict, compare=False, repr=False)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(run.id for run in self.runs)

    def sample(self, metric: str) -> Sample:
        if metric not in self._samples:
            values = {run.seed: run.metrics[metric] for run in self.runs if metric in run.metrics}
            names = {"pending": "missing", "done": "not reported"}
            lost = Counter(
                names.get(run.status, run.status) for run in self.runs if run.seed not in values
            )
            if (unlisted := self.planned - len(self.runs)) > 0:
                lost["pruned" if "pruned" in lost else "missing"] += unlisted
            self._samples[metric] = Sample(values, lost)
        return self._samples[metric]

    def merit(self, objective: Objective) -> float:
        """Higher is better in either mode. A config that lost a seed is worse than any other."""
        sample = self.sample(objective.name)
        return sign(objective.mode) * sample.mean if sample.complete else -math.inf


def sign(mode: str) -> int:
    return 1 if mode == "max" else -1
