"""This follows a running script: it reads its metrics as they come, and says how it ended."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sweeper.execution.worker.training import Result, timeout_message
from sweeper.program.command import Command, failure
from sweeper.program.diagnosis import EXCEPTION
from sweeper.program.script_metrics import ScriptMetrics
from sweeper.sandbox.folder import Folder
from sweeper.store.live import LiveCurve
from sweeper.trial import Curve, RunEnded, Trial

SECONDS_BETWEEN_READS = 1
MOST_SHARE_OF_TIME = 0.05
"""Large files are read less often."""
TAIL_SHOWN = 60


class ScriptMonitor:
    def __init__(
        self, command: Command, folder: Folder, files: Path, should_prune: Callable[[Curve], bool]
    ) -> None:
        roots = [Path(folder.workdir), files]
        self._metrics = ScriptMetrics(command, roots, lambda path: folder.before_run(str(path)))
        self._live, self._rows_seen = LiveCurve(files.parent), 0
        self._trial = Trial(dir=files, should_prune=lambda curve: should_prune(curve[-1:]))
        self.next_read = time.monotonic() + SECONDS_BETWEEN_READS
        self._raised: deque[str] = deque(maxlen=TAIL_SHOWN)
        """Other ranks may print much after the one that failed."""

    @property
    def has_ended(self) -> bool:
        return self._trial.ended is not None

    def on_line(self, line: str) -> None:
        if ("Error" in line or "Exception" in line) and EXCEPTION.fullmatch(line.strip()):
            self._raised.append(line)
        if report := self._metrics.read_line(line):
            self._add([report])

    def read_files(self) -> None:
        """Reads the files if that is due."""
        if (start := time.monotonic()) < self.next_read:
            return
        rows = self._metrics.files.read(is_final=False)
        is_rewritten = len(rows) == self._rows_seen == 1 and rows[0] not in self._trial.curve[-1:]
        self._add(rows if is_rewritten else rows[self._rows_seen :])
        self._rows_seen = max(len(rows), self._rows_seen)
        cost = time.monotonic() - start
        self.next_read = start + max(SECONDS_BETWEEN_READS, cost / MOST_SHARE_OF_TIME)

    def result(
        self, code: int | None, timeout: float | None, words: list[str], tail: Sequence[str]
    ) -> Result:
        """`code` is None if the script was stopped."""
        self._live.close()
        trial = self._trial if self.has_ended else self._metrics.final()
        result = Result(trials=[trial], refused=self._metrics.refused, is_complete=code == 0)
        if code is None and timeout:
            result.error = f"TimedOut: {timeout_message(timeout)}"
        elif code:
            earlier = [line for line in self._raised if line not in tail]
            result.error = f"CommandFailed: {failure(code, words, [*earlier, *tail])}"
        elif not trial.curve or (self._metrics.files.problems and not self._metrics.reads_lines):
            result.error = f"CommandFailed: {self._metrics.why_empty()}"
        if result.error:
            last = list(tail)[-TAIL_SHOWN:]
            result.traceback = "\n".join([result.error, "Its last lines:", *last])
        return result

    def _add(self, reports: Curve) -> None:
        with suppress(RunEnded):
            for report in reports:
                self._trial.add_report(report)
        self._live.update(self._trial.curve)
