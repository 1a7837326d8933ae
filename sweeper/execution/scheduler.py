"""The scheduler chooses the next job, and handles what comes back. It knows nothing of Ray."""

import random
import time
from collections import deque
from collections.abc import Sequence
from itertools import islice, takewhile

from sweeper.execution.archive import unpack
from sweeper.execution.dispatcher import Dispatcher
from sweeper.execution.downloads import Downloads
from sweeper.execution.job import Job, Outcome
from sweeper.execution.placement import Placement
from sweeper.execution.progress import Progress
from sweeper.execution.retries import FailFast, SharingRetries, retry_after_crash
from sweeper.planning.run import Group, Run
from sweeper.planning.sweep import Sweep
from sweeper.store.record import Record
from sweeper.text import count, listing
from sweeper.trainer import LENGTH

LEAST_FAILURES_TO_STOP = {"grid": 5, "search": 10}
LOOK_AHEAD = 2000
"""The job that tells most about a download is sought among this many."""
CHANGED = (
    "{names} changed while the study ran, so its runs would not be comparable. The same command "
    "trains those that are out of date. If the change affects no result, list it under untracked."
)


class Scheduler:
    def __init__(
        self,
        sweep: Sweep,
        dispatcher: Dispatcher,
        placement: Placement,
        progress: Progress,
        keep_going: bool,
    ) -> None:
        self.sweep, self.source, self.cache = sweep, sweep.source, sweep.cache
        self.dispatcher, self.placement, self.progress = dispatcher, placement, progress
        self.keep_going = keep_going
        self._running: set[Job] = set()
        self._claimed_elsewhere: list[Job] = []
        self._next_claim, self._told_of_wait = 0.0, False
        self._problem: str | None = None
        self._precisions: set[str] = set()
        self._device_notes: set[str] = set()
        self._random, self._retries = random.Random(0), SharingRetries()

        runs, kind = self.source.runs.values(), "search" if sweep.study.search else "grid"
        self._has_stages = any(run.stage_ids for run in runs)
        self._fail_fast = FailFast(runs, LEAST_FAILURES_TO_STOP[kind])
        self._downloads = Downloads(sweep.store, dispatcher.launch, runs, kind == "search")
        for run in runs:
            if (record := self.cache.record(run)) and record.status != "failed":
                self._learn_from(run, record, is_new=False)
        dispatcher.expect(run for group in sweep.missing for run in group)
        self._waiting = deque(Job(runs=group) for group in self._in_best_order(sweep.missing))
        if sweep.study.search:
            self._update_total()

    @property
    def stop_reason(self) -> str | None:
        """Says why the study stops. A running job may yet succeed, and show that it need not."""
        record = None if self.keep_going or not self._waiting else self._fail_fast.example
        if self._problem or record is None:
            return self._problem
        return (
            f"{record.traceback or record.error}\n\nStopped early: nothing has succeeded, and this "
            "error does not seem to depend on what is swept. --keep-going tries the rest anyway."
        )

    @property
    def is_over(self) -> bool:
        more = (self._waiting or self._claimed_elsewhere) and not self.stop_reason
        return not (self._running or more)

    @property
    def gpus(self) -> float:
        """Returns what the next job asks for."""
        return self.placement.gpus(len(self._waiting) + len(self._running))

    def next_job(self) -> Job | None:
        if self._claimed_elsewhere and not self._waiting and time.monotonic() >= self._next_claim:
            self._next_claim = time.monotonic() + 0.5
            self._waiting.extend(self._claimed_elsewhere)
            self._claimed_elsewhere.clear()
        # Shares would take each piece of a GPU as it came free, and the retry would never start.
        is_held = any(job.shared_error and job.started is None for job in self._running)
        while self._waiting and not (self.stop_reason or is_held):
            share = self.gpus
            if self._claim(job := self._take_next()):
                job.gpus = 1 if job.shared_error else share
                job.downloads, job.started = self._downloads.shared, None
                job.earlier_precision = (
                    min(self._precisions) if len(self._precisions) == 1 else None
                )
                self._running.add(job)
                return self.dispatcher.prepare(job)
        if self._claimed_elsewhere and not (self._running or self._told_of_wait):
            self._told_of_wait = True
            self.progress.say("Waiting for runs that another sweeper command has claimed.", "dim")
        return None

    def started(self, job: Job) -> None:
        job.started = time.monotonic()
        self.progress.started(job.runs)

    def finished(self, job: Job, outcome: Outcome) -> None:
        if outcome.crash is not None:
            self.crashed(job, 0, outcome.crash)
            return
        records = unpack(outcome, self.cache) if outcome.unsaved else outcome.records
        self._close(job)
        if outcome.stops_study and not self.keep_going:
            self._problem = (
                f"Stopped early, because a run failed as the others would: {records[0].error}."
            )
        if records[0].status != "failed" and (names := self.cache.conflicts(records[0])):
            self._problem = CHANGED.format(names=listing(names, 5, ", "))
            for run in job.runs:
                self.cache.exclude(run)
        elif again := self._retries.alone(job, records):
            for record in records:
                self.cache.enter(record, final=False)
            self._retry(again, "failed on a shared GPU; trying it alone")
        else:
            if self._retries.blames_sharing(job, records) and self.placement.may_share:
                self.placement.may_share = False
                self.progress.say("Runs fail on a shared GPU, so each now gets a whole one.", "dim")
            self._accept(job.runs, records)

    def crashed(self, job: Job, nodes_lost: int, details: str) -> None:
        self._close(job)
        if again := retry_after_crash(job, nodes_lost):
            self._retry(again, "lost its process or its worker; trying again")
            return
        seconds = time.monotonic() - (job.started or time.monotonic())
        error = "its process died again: it crashed, exited or was killed"
        ending = {"status": "failed", "error": error, "traceback": details, "seconds": seconds}
        records = [job.record(self.dispatcher.launch, run, **ending) for run in job.runs]
        self._accept(job.runs, list(map(self.cache.store.write, records)))

    def _in_best_order(self, groups: list[Group]) -> list[Group]:
        """Runs never tried go first, and of those, the ones that train a stage for others."""
        begun: set[str] = set()

        def priority(group: Group) -> tuple[bool, int]:
            shared = self.dispatcher.shared_stages(group[0])
            first_to = {stage for name, stage in shared.items() if name != LENGTH} - begun
            begun.update(first_to)
            return self.cache.record(group[0]) is not None, -len(first_to)

        return sorted(groups, key=priority)

    def _take_next(self) -> Job:
        """Takes the first, unless another would show sooner that a download can be shared."""
        if self._fail_fast.is_undecided:  # A config far from those that failed tells most.
            self._waiting.rotate(self._random.randrange(len(self._waiting)))
        at = 0
        if self._downloads.is_undecided and not self._has_stages:  # Stages need their own order.
            ahead = [job.runs[0] for job in islice(self._waiting, LOOK_AHEAD)]
            ahead[1:] = takewhile(lambda run: not self.cache.record(run), ahead[1:])
            at = self._downloads.most_informative(ahead, [job.runs[0] for job in self._running])
        job = self._waiting[at]
        del self._waiting[at]
        return job

    def _claim(self, job: Job) -> bool:
        """Narrows the job to the runs that are still missing once they are ours."""
        planned = list(map(self.cache.id_of, job.runs))
        if (missing := self.cache.claim(job.runs)) is None:
            self._claimed_elsewhere.append(job)
            return False
        self.sweep.plan_is_stale |= planned != list(map(self.cache.id_of, job.runs))
        for run in job.runs:
            if record := self.cache.result(run, run.pruning):
                self._accept([run], [record])
        job.runs = missing
        return bool(missing)

    def _close(self, job: Job) -> None:
        self._running.remove(job)
        self.progress.stopped(job.runs)
        for run in job.runs:
            self.cache.store.progress_file(run.id).unlink(missing_ok=True)
        self.cache.release(job.runs)

    def _retry(self, job: Job, reason: str) -> None:
        self.progress.note(job.runs[0], reason)
        self._waiting.appendleft(job)

    def _accept(self, runs: Sequence[Run], records: Sequence[Record]) -> None:
        for run, record in zip(runs, records, strict=True):
            self.cache.enter(record)
            self._learn_from(run, record, is_new=True)
        groups = self.source.advance([run.key for run in runs])
        if not self.sweep.study.search:
            self.dispatcher.expect(run for group in groups for run in group)
        self._waiting.extend(Job(runs=group) for group in groups)
        if self.sweep.study.search or groups:
            self._update_total(just_ended=len(runs))
        self.progress.finished(runs, records)
        if groups and self.sweep.study.min_seeds:
            more = count(sum(map(len, groups)), "more run")
            self.progress.say(f"Some answers are still open, so a round of {more} follows.", "dim")
        if groups:
            self.source.save()
            self.sweep.plan_is_stale = True

    def _learn_from(self, run: Run, record: Record, is_new: bool) -> None:
        self._fail_fast.learn_from(run, record)
        self._downloads.learn_from(run, record, is_new)
        self._downloads.announce()
        self.placement.learn_from(record)
        if record.status != "failed" and record.environment.precision:
            self._precisions.add(record.environment.precision)
        if is_new and (note := record.environment.device_note) and note not in self._device_notes:
            self._device_notes.add(note)
            self.progress.say(note, "dim")

    def _update_total(self, just_ended: int = 0) -> None:
        jobs = (*self._waiting, *self._claimed_elsewhere, *self._running)
        self.progress.expect(just_ended + sum(len(job.runs) for job in jobs) + self.source.undrawn)
