"""The retry policy says when a job is tried again, and when failures stop the whole study."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from sweeper.execution.job import Job
from sweeper.planning.run import Run
from sweeper.store.record import Record, error_kind

OUT_OF_MEMORY = re.compile(
    r"(?i)out ?of ?memory|ALLOC(ATION)?_FAILED|RESOURCE_EXHAUSTED|^MemoryError"
)
type Values = dict[str, set[str]]


def retry_after_crash(job: Job, nodes_lost: int) -> Job | None:
    """A job whose process or worker died gets one retry, and one more for each node lost."""
    return replace(job, crashes=job.crashes + 1) if job.crashes <= nodes_lost else None


class SharingRetries:
    """Libraries name a crowded or an exclusive GPU in many ways, so a retry finds the cause."""

    def __init__(self) -> None:
        self._failed_alone: set[str] = set()

    def alone(self, job: Job, records: list[Record]) -> Job | None:
        """A job that failed on a shared GPU gets a whole one, unless that error came there too."""
        for record in (record for record in records if record.status == "failed"):
            if job.gpus >= 1 and not is_out_of_memory(record):
                self._failed_alone.add(error_kind(record.error))
            elif 0 < job.gpus < 1 and error_kind(record.error) not in self._failed_alone:
                return replace(job, shared_error=record.error)
        return None

    def blames_sharing(self, job: Job, records: list[Record]) -> bool:
        """A lack of memory stops no sharing if the retry has measured how much is needed."""
        if job.shared_error is None or any(record.status == "failed" for record in records):
            return False
        return not (OUT_OF_MEMORY.search(job.shared_error) and records[0].environment.gpu_memory)


def is_out_of_memory(record: Record) -> bool:
    return record.status == "failed" and bool(OUT_OF_MEMORY.search(record.error or ""))


class FailFast:
    """A study stops if nothing has succeeded, and one error occurs across all that is swept."""

    def __init__(self, runs: Iterable[Run], least_failures: int) -> None:
        self.least_failures = least_failures
        self.succeeded = False
        self.example: Record | None = None
        self._failed: dict[str, list[Run]] = defaultdict(list)
        runs = list(runs)
        keys = {key for run in runs for key in run.resolved.swept}
        self._swept = _values(runs, keys)

    @property
    def is_undecided(self) -> bool:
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
