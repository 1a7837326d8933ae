"""What to hand Tune next, and what to make of what comes back. Knows nothing of Ray."""

import io
import random
import tarfile
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeper.execution.dispatch import Dispatch
from sweeper.execution.hopeless import Hopelessness
from sweeper.execution.job import Job, Outcome
from sweeper.execution.placement import Placement, is_out_of_memory
from sweeper.execution.process_state import HARD_TIMEOUT_GRACE
from sweeper.execution.progress import Progress
from sweeper.execution.shared_files import Turns
from sweeper.planning.ledger import Order
from sweeper.planning.run import Run
from sweeper.planning.sweep import Sweep
from sweeper.store.claims import Claims
from sweeper.store.record import Record
from sweeper.trainer import LENGTH

LEAST_FAILURES_TO_STOP = {"grid": 5, "search": 10}
SECONDS_BETWEEN_PLANS = 2
MOST_CLASHES = 5
"""More than one, since the runs of another `sweeper run` may not be taking turns yet."""
TURN = "turn"
TURNS = (
    "Every run saves {file} and reads it back, so they go one at a time. To run them side by side, "
    "save into a run's own folder: {{dir}} in a command, trial.dir in a function."
)


@dataclass(eq=False)
class Ticket:
    order: Order
    gpus: float | None = None
    """Set once handed out; kept for a retry that must have a GPU to itself."""
    clashes: int = 0
    crashes: int = 0
    started: float | None = None
    dead_nodes: int | None = None
    """How many the cluster had when the ticket was first handed out."""


class Agenda:
    def __init__(
        self,
        sweep: Sweep,
        dispatch: Dispatch,
        placement: Placement,
        progress: Progress,
        keep_going: bool,
    ) -> None:
        self.sweep, self.dispatch, self.placement = sweep, dispatch, placement
        self.store, self.ledger, self.progress = sweep.store, sweep.ledger, progress
        self.keep_going, self.claims = keep_going, Claims(sweep.store)
        self.under_way: set[Ticket] = set()
        self._elsewhere: list[Ticket] = []
        """Claimed by another process, or by another search of this study."""
        self._plan_due = self._look_due = 0.0
        self._has_drawn = False
        self._spread = random.Random(0)
        self._turns, self._told_of_turns = Turns(), False

        runs = sweep.source.runs.values()
        kind = "search" if sweep.study.search else "grid"
        self.hope = Hopelessness(runs, LEAST_FAILURES_TO_STOP[kind])
        for run in runs:
            if (record := self.ledger.record(run)) and record.status != "failed":
                self.hope.learn_from(run, record)
                placement.learn_from(record)
                self._turns.learn_from(record)
        dispatch.expect(run for order in sweep.first_orders for run in order.runs)
        self._waiting = deque(map(Ticket, self._in_best_order(sweep.first_orders)))
        self._update_total()

    @property
    def given_up(self) -> Record | None:
        """The error that stops the study. A run still under way may yet succeed and lift it."""
        return None if self.keep_going or not self._waiting else self.hope.example

    @property
    def is_over(self) -> bool:
        more = (self._waiting or self._elsewhere) and not self.given_up
        return not (self.under_way or more)

    def next_job(self) -> tuple[Ticket, Job] | None:
        if self._turns.file and not self._has_the_turn():
            return None
        if self._elsewhere and not self._waiting and time.monotonic() >= self._look_due:
            self._look_due = time.monotonic() + 0.5
            self._waiting.extend(self._elsewhere)
            self._elsewhere.clear()
        while self._waiting and not self.given_up:
            if self.hope.in_doubt:  # a config far from those that failed tells most
                self._waiting.rotate(self._spread.randrange(len(self._waiting)))
            ticket = self._waiting.popleft()
            if self._claim(ticket):
                ticket.gpus = self.placement.gpus if ticket.gpus is None else ticket.gpus
                self.under_way.add(ticket)
                members = self.dispatch.members(ticket.order.runs)
                return ticket, Job(members=members, gpus=ticket.gpus, pruning=ticket.order.pruning)
        self._pass_the_turn()
        return None

    def started(self, ticket: Ticket) -> None:
        ticket.started = time.monotonic()
        self.progress.started(ticket.order.runs)
        if self._turns.file and not self._told_of_turns:
            self._told_of_turns = True
            self.progress.say(TURNS.format(file=self._turns.file), "yellow")

    def finished(self, ticket: Ticket, outcome: Outcome) -> None:
        if outcome.archive:
            with tarfile.open(fileobj=io.BytesIO(outcome.archive)) as archive:
                archive.extractall(self.store.root / "runs", filter="data")
        for record in outcome.records if outcome.unsaved else ():
            self.store.write(record)
        self._close(ticket)
        first = outcome.records[0]
        self._turns.learn_from(first)
        if first.clashed and ticket.clashes < MOST_CLASHES:
            ticket.clashes += 1
            reason = "shared a file with another run; trying it alone"
        elif 0 < (ticket.gpus or 0) < 1 and any(map(is_out_of_memory, outcome.records)):
            ticket, reason = replace(ticket, gpus=1), "ran out of memory; trying it alone on a GPU"
        else:
            self._settle(ticket.order.runs, outcome.records)
            return
        for record in outcome.records:
            self.ledger.enter(record, final=False)
        self._retry(ticket, reason)

    def crashed(self, ticket: Ticket, nodes_lost: int, details: str) -> None:
        """The worker died. The run gets one retry, and one more for each node lost in its time."""
        self._close(ticket)
        seconds = time.monotonic() - (ticket.started or time.monotonic())
        timeout = self.sweep.study.timeout
        log = self.store.log_tail(ticket.order.runs[0].id, lines=60)
        if timeout and not nodes_lost and seconds > timeout + HARD_TIMEOUT_GRACE:
            error = f"TimedOut: the run passed its timeout of {timeout:g} s"
            self._fail(ticket, seconds, error, log)
        elif ticket.crashes <= nodes_lost:
            self._retry(
                replace(ticket, crashes=ticket.crashes + 1), "lost its worker; trying again"
            )
        else:
            error = "its worker died again: it crashed, exited or was killed"
            self._fail(ticket, seconds, error, f"{log}\n{details}".strip())

    def keep_up(self) -> None:
        """Now and then, store what other processes should know of."""
        if time.monotonic() >= self._plan_due:
            start = time.monotonic()
            self.sweep.planner.files.note_outputs()
            if self._has_drawn:
                self.sweep.save()
            self._has_drawn = False
            self._plan_due = start + max(SECONDS_BETWEEN_PLANS, 20 * (time.monotonic() - start))

    def _in_best_order(self, orders: list[Order]) -> list[Order]:
        """Runs never tried go first, and of those, the ones that train a stage for others."""
        begun: set[str] = set()

        def priority(order: Order) -> tuple[bool, int]:
            shared = self.dispatch.shared_stages(order.runs[0])
            first_to = {stage for name, stage in shared.items() if name != LENGTH} - begun
            begun.update(first_to)
            return self.ledger.record(order.runs[0]) is not None, -len(first_to)

        return sorted(orders, key=priority)

    def _claim(self, ticket: Ticket) -> bool:
        """Narrows the ticket to the runs that are still missing once they are ours."""
        runs, pruning = ticket.order.runs, ticket.order.pruning
        taken = [run for run in runs if self.claims.take(run.id)]
        if len(taken) < len(runs):
            for run in taken:
                self.claims.release(run.id)
            self._elsewhere.append(ticket)
            return False
        missing = []
        for run in runs:
            self.ledger.refresh(run)
            if record := self.ledger.result(run, pruning):
                self.claims.release(run.id)
                self._settle([run], [record])
            else:
                missing.append(run)
        ticket.order = Order(tuple(missing), pruning)
        return bool(missing)

    def _has_the_turn(self) -> bool:
        """Among all the processes that use the results folder."""
        return not self.under_way and self.claims.take(TURN)

    def _pass_the_turn(self) -> None:
        if not self.under_way:
            self.claims.release(TURN)

    def _close(self, ticket: Ticket) -> None:
        self.under_way.remove(ticket)
        self._pass_the_turn()
        self.progress.stopped(ticket.order.runs)
        for run in ticket.order.runs:
            self.store.progress_file(run.id).unlink(missing_ok=True)
            self.claims.release(run.id)

    def _retry(self, ticket: Ticket, reason: str) -> None:
        self.progress.note(ticket.order.runs[0], reason)
        ticket.started = None
        self._waiting.appendleft(ticket)

    def _fail(self, ticket: Ticket, seconds: float, error: str, traceback: str) -> None:
        job = Job(members=self.dispatch.members(ticket.order.runs))
        ending = {"status": "failed", "error": error, "traceback": traceback, "seconds": seconds}
        records = [job.record(self.dispatch.launch, member, **ending) for member in job.members]
        for record in records:
            self.store.write(record)
        self._settle(ticket.order.runs, records)

    def _settle(self, runs: Sequence[Run], records: Sequence[Record]) -> None:
        for run, record in zip(runs, records, strict=True):
            self.ledger.enter(record)
            self.hope.learn_from(run, record)
            self.placement.learn_from(record)
        orders = self.sweep.source.advance([run.id for run in runs])
        self._waiting.extend(map(Ticket, orders))
        self._update_total(just_ended=len(runs))
        self.progress.finished(runs, records)
        if orders:
            self.sweep.source.save()
            self._has_drawn = True

    def _update_total(self, just_ended: int = 0) -> None:
        if self.sweep.study.search:
            tickets = len(self._waiting) + len(self._elsewhere) + len(self.under_way)
            self.progress.expect(just_ended + tickets + self.sweep.source.undrawn)
