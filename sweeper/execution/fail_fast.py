"""Telling a broken trainer from a few bad configs."""

from collections import defaultdict
from collections.abc import Iterable

from sweeper.execution.placement import is_out_of_memory
from sweeper.planning.run import Run
from sweeper.store.record import Record, error_kind

type Values = dict[str, set[str]]


class FailFast:
    """Nothing has succeeded, and one error has met different values of everything that is swept."""

    def __init__(self, runs: Iterable[Run], least_failures: int) -> None:
        self.least_failures = least_failures
        self.succeeded = False
        self.example: Record | None = None
        self._failed: dict[str, list[Run]] = defaultdict(list)
        runs = list(runs)
        keys = {key for run in runs for key in run.resolved.swept}
        self._swept = _values(runs, keys)

    @property
    def in_doubt(self) -> bool:
        return bool(self._failed) and not self.succeeded

    def learn_from(self, run: Run, record: Record) -> None:
        if record.status != "failed":
            self.succeeded, self.example = True, None
        elif not (self.succeeded or self.example or is_out_of_memory(record)):
            alike = self._failed[error_kind(record.error)]
            alike.append(run)
            met = _values(alike[:1] + alike[-100:], self._swept)
            spans = all(len(met[key]) >= min(2, len(own)) for key, own in self._swept.items())
            if spans and len(alike) >= self.least_failures:
                self.example = record


def _values(runs: list[Run], keys: Iterable[str]) -> Values:
    return {key: {repr(run.resolved.given.get(key)) for run in runs} for key in keys}
