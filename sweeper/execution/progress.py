"""Progress is a live display on a terminal, and one plain line for each run elsewhere."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sweeper.planning.run import Run
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.store.view import MetricView
from sweeper.text import format_duration

ROWS_SHOWN = 12
STYLES = {"failed": "red", "diverged": "yellow", "pruned": "dim"}


class Progress:
    def __init__(
        self,
        console: Console,
        store: Store,
        view: MetricView,
        describe: Callable[..., str],
        total: int,
    ) -> None:
        self.console, self.store, self.view, self.total = console, store, view, total
        self.metric = view.metric
        self._describe, self.ended = describe, 0
        self._running: dict[str, Run] = {}
        self._began: float | None = None
        self._live = Live(console=console, get_renderable=self._display, transient=True)

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def expect(self, more: int) -> None:
        self.total = self.ended + more

    def started(self, runs: Iterable[Run]) -> None:
        self._began = self._began or time.monotonic()
        self._running = self._running | {run.id: run for run in runs}

    def stopped(self, runs: Iterable[Run]) -> None:
        ended = {run.key for run in runs}
        self._running = {at: run for at, run in self._running.items() if run.key not in ended}

    def note(self, run: Run, text: str) -> None:
        self.say(f"{run.id[:8]} ({self._name(run)}) {text}", "yellow")

    def finished(self, runs: Sequence[Run], records: Sequence[Record]) -> None:
        """A group ends at once, so only its last line can tell the time left."""
        for at, (run, record) in enumerate(zip(runs, records, strict=True), start=1):
            self.ended += 1
            self._print_line(run, record, with_time_left=at == len(runs))

    def _print_line(self, run: Run, record: Record, with_time_left: bool) -> None:
        if self.console.is_terminal and record.status in ("done", "pruned"):
            return
        value = record.seen_through(self.view).metrics.get(self.metric)
        result = record.error or (f"{self.metric}={value:.5g}" if value is not None else "")
        parts = [
            f"[{self.ended}/{self.total}] {record.status}",
            record.run_id[:8],
            self._name(run),
        ]
        left = self._time_left() if with_time_left and not self.console.is_terminal else ""
        parts += [result, format_duration(record.seconds), left]
        self.say("  ".join(filter(None, parts)), STYLES.get(record.status))

    def say(self, line: str, style: str | None) -> None:
        self.console.out(line, style=style, highlight=False)

    def _time_left(self) -> str:
        work = self.ended + sum(map(self.store.progress, self._running))
        if not (work and self._began) or work >= self.total:
            return ""
        left = (time.monotonic() - self._began) * (self.total / work - 1)
        return f"about {format_duration(left)} left"

    def _display(self) -> RenderableType:
        rows = Table.grid(padding=(0, 2))
        summary = f"{self.ended}/{self.total} runs  {self._time_left()}"
        rows.add_row(ProgressBar(self.total, self.ended, width=30), Text(summary, "bold"))
        for run_id, run in list(self._running.items())[:ROWS_SHOWN]:
            share = self.store.progress(run_id)
            bar = ProgressBar(1 if share else None, share, width=30)
            rows.add_row(bar, Text(self._name(run), no_wrap=True, overflow="ellipsis"))
        return rows

    def _name(self, run: Run) -> str:
        name = self._describe(run.resolved.coordinates, run.seed)
        return name + f", to generation {len(run.earlier) + 1}" * (run.generations > 1)
