"""What to hand Tune next, and what to make of what comes back. Knows nothing of Ray."""

import io
import random
import tarfile
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from sweeper.dependencies.project import changed_names
from sweeper.execution.dispatch import Dispatch
from sweeper.execution.downloads import Downloads
from sweeper.execution.fail_fast import FailFast
from sweeper.execution.job import Job, Member, Outcome
from sweeper.execution.placement import Placement, is_out_of_memory
from sweeper.execution.progress import Progress
from sweeper.planning.run import Order, Run
from sweeper.planning.sweep import Sweep
from sweeper.report.text import listing
from sweeper.store.claims import Claims
from sweeper.store.record import Record
from sweeper.trainer import LENGTH

LEAST_FAILURES_TO_STOP = {"grid": 5, "search": 10}
SECONDS_BETWEEN_PLANS = 2
LOOK_AHEAD = 2000
"""The waiting jobs among which one is sought that tells most about a download."""
CHANGED = (
    "{names} changed while the study ran, so its runs would not be comparable. The same command "
    "trains those that are out of date. If the change affects no result, list it under untracked."
)
NOT_SENT = (
    "its node has another {names} than this machine, or none. List large data under inputs to have "
    "it sent, or under untracked if every node has its own"
)


@dataclass(eq=False)
class Ticket:
    order: Order
    gpus: float | None = None
    """Set once handed out; kept for a retry that must have a GPU to itself."""
    crashes: int = 0
    started: float | None = None
    dead_nodes: int | None = None
    """How many the cluster had when the ticket was first handed out."""


class Scheduler:
    def __init__(
        self,
        sweep: Sweep,
        dispatch: Dispatch,
        placement: Placement,
        progress: Progress,
        keep_going: bool,
    ) -> None:
        self.sweep, self.dispatch, self.placement = sweep, dispatch, placement
        self.store, self.cache, self.progress = sweep.store, sweep.cache, progress
        self.keep_going, self.claims = keep_going, Claims()
        self.under_way: set[Ticket] = set()
        self._elsewhere: list[Ticket] = []
        """Claimed by another process, or by another search of this study."""
        self._plan_due = self._look_due = 0.0
        self._plan_is_stale = self._told_of_wait = False
        self._problem: str | None = None
        self._spread = random.Random(0)

        runs = sweep.source.runs.values()
        kind = "search" if sweep.study.search else "grid"
        self._has_stages = any(run.stage_ids for run in runs)
        self._fail_fast = FailFast(runs, LEAST_FAILURES_TO_STOP[kind])
        self._downloads = Downloads(
            self.store, sweep.planner.project, runs, kind == "search", dispatch.launch.scratch
        )
        for run in runs:
            if (record := self.cache.record(run)) and record.status != "failed":
                self._learn_from(run, record, is_new=False)
        dispatch.expect(run for order in sweep.first_orders for run in order.runs)
        self._waiting = deque(map(Ticket, self._in_best_order(sweep.first_orders)))
        self._update_total()

    @property
    def given_up(self) -> str | None:
        """Why the study stops. A run still under way may yet succeed, and show that it need not."""
        record = None if self.keep_going or not self._waiting else self._fail_fast.example
        if self._problem or record is None:
            return self._problem
        return (
            f"{record.traceback or record.error}\n\nStopped early: nothing has succeeded, and this "
            "error does not seem to depend on what is swept. --keep-going tries the rest anyway."
        )

    @property
    def is_over(self) -> bool:
        more = (self._waiting or self._elsewhere) and not self.given_up
        return not (self.under_way or more)

    def next_job(self) -> tuple[Ticket, Job] | None:
        if self._elsewhere and not self._waiting and time.monotonic() >= self._look_due:
            self._look_due = time.monotonic() + 0.5
            self._waiting.extend(self._elsewhere)
            self._elsewhere.clear()
        while self._waiting and not self.given_up:
            if self._fail_fast.in_doubt:  # a config far from those that failed tells most
                self._waiting.rotate(self._spread.randrange(len(self._waiting)))
            ticket = self._take_next()
            if self._claim(ticket):
                ticket.gpus = self.placement.gpus if ticket.gpus is None else ticket.gpus
                self.under_way.add(ticket)
                return ticket, Job(
                    members=self._members(ticket),
                    gpus=ticket.gpus,
                    pruning=ticket.order.pruning,
                    downloads=self._downloads.handed_on,
                )
        if self._elsewhere and not (self.under_way or self._told_of_wait):
            self._told_of_wait = True
            self.progress.say("Waiting for runs that another sweeper command has claimed.", "dim")
        return None

    def started(self, ticket: Ticket) -> None:
        ticket.started = time.monotonic()
        self.progress.started(ticket.order.runs)

    def finished(self, ticket: Ticket, outcome: Outcome) -> None:
        if outcome.crash is not None:
            self.crashed(ticket, 0, outcome.crash)
            return
        records = self._stored(outcome) if outcome.unsaved else outcome.records
        self._close(ticket)
        if outcome.stops_study and not self.keep_going:
            self._problem = (
                f"Stopped early, because a run failed as the others would: {records[0].error}."
            )
        if records[0].status != "failed" and (names := self.cache.conflicts(records[0])):
            self._problem = CHANGED.format(names=listing(names, 5, ", "))
            for run in ticket.order.runs:
                self.cache.set_aside(run)
        elif 0 < (ticket.gpus or 0) < 1 and any(map(is_out_of_memory, records)):
            for record in records:
                self.cache.enter(record, final=False)
            self._retry(replace(ticket, gpus=1), "ran out of memory; trying it alone on a GPU")
        else:
            self._settle(ticket.order.runs, records)

    def crashed(self, ticket: Ticket, nodes_lost: int, details: str) -> None:
        """Its process or its worker died. It gets one retry, and one more for each node lost."""
        self._close(ticket)
        if ticket.crashes <= nodes_lost:
            again = replace(ticket, crashes=ticket.crashes + 1)
            self._retry(again, "lost its process or its worker; trying again")
        else:
            seconds = time.monotonic() - (ticket.started or time.monotonic())
            error = "its process died again: it crashed, exited or was killed"
            self._fail(ticket, seconds, error, details)

    def keep_up(self) -> None:
        """Now and then, store what other processes should know of."""
        if time.monotonic() >= self._plan_due:
            start = time.monotonic()
            if self._plan_is_stale:
                self.sweep.save()
            self._plan_is_stale = False
            self._plan_due = start + max(SECONDS_BETWEEN_PLANS, 20 * (time.monotonic() - start))

    def _in_best_order(self, orders: list[Order]) -> list[Order]:
        """Runs never tried go first, and of those, the ones that train a stage for others."""
        begun: set[str] = set()

        def priority(order: Order) -> tuple[bool, int]:
            shared = self.dispatch.shared_stages(order.runs[0])
            first_to = {stage for name, stage in shared.items() if name != LENGTH} - begun
            begun.update(first_to)
            return self.cache.record(order.runs[0]) is not None, -len(first_to)

        return sorted(orders, key=priority)

    def _take_next(self) -> Ticket:
        """The first, unless another would show sooner that a download can be handed on."""
        at = 0
        if self._downloads.is_in_doubt and not self._has_stages:  # which need their own order
            ahead = [ticket.order.runs[0] for ticket in islice(self._waiting, LOOK_AHEAD)]
            ahead[1:] = takewhile(lambda run: not self.cache.record(run), ahead[1:])
            begun = [ticket.order.runs[0] for ticket in self.under_way]
            at = self._downloads.most_telling(ahead, begun)
        ticket = self._waiting[at]
        del self._waiting[at]
        return ticket

    def _claim(self, ticket: Ticket) -> bool:
        """Narrows the ticket to the runs that are still missing once they are ours."""
        runs, pruning = ticket.order.runs, ticket.order.pruning
        taken = [run for run in runs if self.claims.take(self.store.key_folder(run.key))]
        if len(taken) < len(runs):
            self._release(taken)
            self._elsewhere.append(ticket)
            return False
        missing = []
        for run in runs:
            planned = self.cache.id_of(run)
            self.cache.refresh(run)
            self._plan_is_stale |= self.cache.id_of(run) != planned
            if record := self.cache.result(run, pruning):
                self._release([run])
                self._settle([run], [record])
            else:
                self.store.register(run.key, self.cache.id_of(run))
                self.claims.take(self.store.folder(self.cache.id_of(run)), wait=True)
                missing.append(run)
        ticket.order = Order(tuple(missing), pruning)
        return bool(missing)

    def _release(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self.claims.release(self.store.folder(self.cache.id_of(run)))
            self.claims.release(self.store.key_folder(run.key))

    def _members(self, ticket: Ticket) -> tuple[Member, ...]:
        return tuple(self.dispatch.member(run, self.cache.id_of(run)) for run in ticket.order.runs)

    def _stored(self, outcome: Outcome) -> list[Record]:
        """Stores the records that a worker could not, checked against this machine's files."""
        records, manifest = outcome.records, outcome.manifest
        if outcome.archive:
            with tarfile.open(fileobj=io.BytesIO(outcome.archive)) as archive:
                archive.extractall(self.store.root / "runs", filter=_unless_it_escapes)
        if manifest:
            self.store.write_manifest(manifest)
            changes = self.cache.changes(manifest.digest) or []
            if ours := [
                (kind, name) for kind, name in changes if kind == "files" or name[:1] != "/"
            ]:
                error = NOT_SENT.format(names=listing(changed_names(ours), 5, ", "))
                records = [record.changed(status="failed", error=error) for record in records]
        return [self.store.write(record) for record in records]

    def _close(self, ticket: Ticket) -> None:
        self.under_way.remove(ticket)
        self.progress.stopped(ticket.order.runs)
        for run in ticket.order.runs:
            self.store.progress_file(self.cache.id_of(run)).unlink(missing_ok=True)
        self._release(ticket.order.runs)

    def _retry(self, ticket: Ticket, reason: str) -> None:
        self.progress.note(ticket.order.runs[0], reason)
        ticket.started = None
        self._waiting.appendleft(ticket)

    def _fail(self, ticket: Ticket, seconds: float, error: str, traceback: str) -> None:
        job = Job(members=self._members(ticket))
        ending = {"status": "failed", "error": error, "traceback": traceback, "seconds": seconds}
        records = [job.record(self.dispatch.launch, member, **ending) for member in job.members]
        self._settle(ticket.order.runs, list(map(self.store.write, records)))

    def _settle(self, runs: Sequence[Run], records: Sequence[Record]) -> None:
        for run, record in zip(runs, records, strict=True):
            self.cache.enter(record)
            self._learn_from(run, record, is_new=True)
        orders = self.sweep.source.advance([run.key for run in runs])
        self._waiting.extend(map(Ticket, orders))
        self._update_total(just_ended=len(runs))
        self.progress.finished(runs, records)
        if orders:
            self.sweep.source.save()
            self._plan_is_stale = True

    def _learn_from(self, run: Run, record: Record, is_new: bool) -> None:
        self._fail_fast.learn_from(run, record)
        self._downloads.learn_from(run, record, is_new)
        self._downloads.announce()
        self.placement.learn_from(record)

    def _update_total(self, just_ended: int = 0) -> None:
        if self.sweep.study.search:
            tickets = len(self._waiting) + len(self._elsewhere) + len(self.under_way)
            self.progress.expect(just_ended + tickets + self.sweep.source.undrawn)


def _unless_it_escapes(entry: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A run may have made a link to some place on its own node."""
    try:
        return tarfile.data_filter(entry, folder)
    except tarfile.FilterError:
        return None
