"""This gathers a script's curve from what it prints and from the files that it writes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sweeper.program.command import Command
from sweeper.program.metric_files import LIGHTNING_LOGS, Earlier, FileReader
from sweeper.program.metric_lines import LineReader
from sweeper.text import as_displayed
from sweeper.trial import Curve, RunEnded, Trial

STARTED, ENDED = "sweeper: running", "sweeper: exit code 0"
"""These lines enclose one attempt's output in its log."""
LEFT_OUT = "sweeper: output left out"
"""This starts the line that marks a gap in a log."""


class ScriptMetrics:
    def __init__(self, command: Command, roots: Sequence[Path], earlier: Earlier) -> None:
        self._command, self._lines = command, LineReader(command.patterns)
        default = () if command.patterns else LIGHTNING_LOGS
        self.files = FileReader(command.metrics_from or default, roots, earlier)
        self.reads_lines = bool(command.patterns or not command.metrics_from)
        self.printed: Curve = []

    def read_line(self, line: str) -> dict[str, float]:
        if report := self.reads_lines and self._lines.read(line):
            self.printed.append(report)
        return report or {}

    @property
    def refused(self) -> dict[str, str]:
        return self.files.refused | self._lines.refused

    def final(self) -> Trial:
        """A metric that was once unreadable is left out whole, or an earlier value would count."""
        rows, trial = self.files.read(is_final=True), Trial(dir=Path())
        printed, refused = self.printed, self.refused.keys()
        if rows and self.files.patterns == LIGHTNING_LOGS:  # Its table repeats what it has logged.
            last = {name: value for row in rows for name, value in row.items()}
            printed = [row for row in printed if not _repeats(row, last)]
        with suppress(RunEnded):
            for row in (*rows, *printed):
                if kept := {n: v for n, v in row.items() if n not in refused} if refused else row:
                    trial.add_report(kept)
        return trial

    def why_empty(self) -> str:
        """Says why a script that ended well has no metric."""
        command = self._command
        for name, text in self.refused.items():
            return unreadable(name, text)
        for name, problem in self.files.problems.items():
            return f"{name} cannot be read: {problem}"
        if command.metrics_from:
            return f"it wrote no metrics to {' or '.join(command.metrics_from)}"
        if command.patterns:
            return f"no line that it printed matches {' or '.join(command.patterns)}"
        return 'it printed no metrics: give patterns or metrics_from, or print {"accuracy": 0.9}'


def unreadable(name: str, text: str) -> str:
    return f"{name} came as {text!r}, which cannot be read as one number; write it like 1234.5"


def reread(
    command: Command, log: Path, files: Path, project: Path
) -> tuple[Trial, dict[str, str]] | None:
    """Reads a finished run again under this command's patterns. Returns None if it broke off."""

    def earlier(path: Path) -> bytes:
        original = project / path.relative_to(files)
        return original.read_bytes() if original.is_file() else b""

    metrics, is_whole = ScriptMetrics(command, [files], earlier), False
    for line in last_attempt(log):
        if line.startswith(LEFT_OUT) and metrics.reads_lines:
            return None
        is_whole |= line == ENDED
        metrics.read_line(line)
    trial = metrics.final()
    is_complete = is_whole or trial.ended
    trial.finish()
    return (trial, metrics.refused) if is_complete else None


def last_attempt(log: Path) -> Iterator[str]:
    with suppress(OSError):
        text = log.read_text(encoding="utf-8", errors="replace")
        yield from map(as_displayed, text.rpartition(f"\n{STARTED}")[2].split("\n")[1:])


def _repeats(row: dict[str, float], last: dict[str, float]) -> bool:
    return all(math.isclose(v, last.get(n, math.nan), rel_tol=1e-6) for n, v in row.items())
