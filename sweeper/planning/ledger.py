"""Which runs need no more work, as one command sees it."""

from dataclasses import dataclass

from sweeper.planning.earlier_output import EarlierOutput
from sweeper.planning.history import FINISHED, History
from sweeper.planning.run import Run
from sweeper.search.pruning import Pruning
from sweeper.store.record import Record


@dataclass(frozen=True)
class Order:
    """Runs to train together."""

    runs: tuple[Run, ...]
    pruning: Pruning | None = None


class Ledger:
    def __init__(self, history: History, output: EarlierOutput | None, accept_code: bool) -> None:
        self.store, self.history = history.store, history
        self.output, self.accept_code = output, accept_code
        self._records: dict[str, Record | None] = {}
        self._failed_now: set[str] = set()

    def record(self, run: Run) -> Record | None:
        if run.id not in self._records:
            found = self.store.record(run.id)
            if self.output and not (found and found.status in FINISHED):
                found = self.output.reread(run) or found
            if self.accept_code and not (found and found.status in FINISHED):
                self.history.accept(run)
                found = self.store.record(run.id)
            self._records[run.id] = found
        return self._records[run.id]

    def result(self, run: Run, pruning: Pruning | None = None) -> Record | None:
        """Not an earlier failure, which is tried again, nor a pruning that `pruning` disputes."""
        record = self.record(run)
        if record is None or record.status in FINISHED or run.id in self._failed_now:
            return record
        if record.status == "pruned" and pruning and pruning.cut(record.curve):
            return record
        return None

    def enter(self, record: Record, final: bool = True) -> None:
        self._records[record.run_id] = record
        if final and record.status == "failed":
            self._failed_now.add(record.run_id)

    def refresh(self, run: Run) -> None:
        """Take in what another process may have done since this one looked."""
        known, found = self._records.get(run.id), self.store.record(run.id)
        if found and (known is None or found.finished_at != known.finished_at):
            self.enter(found, final=not found.clashed)
