"""This splits a run's output into lines, redacts secrets, and stores it up to a limit."""

import codecs
import re
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sweeper.program.script_metrics import LEFT_OUT
from sweeper.study.secrets import Secrets
from sweeper.text import as_displayed

LONGEST_LINE = 100_000
LOG_START, LOG_END = 8_000_000, 500_000
"""A log keeps this many characters from the start and from the end of an attempt."""
TAIL_LINES, TAIL_WIDTH = 200, 1000
LINE_END = re.compile(r"\r\n|[\r\n]")


class Output:
    def __init__(
        self, log: Path | None, secrets: Secrets, on_line: Callable[[str], None] | None
    ) -> None:
        """Without a log, the output goes to the terminal."""
        self._secrets, self._on_line = secrets, on_line
        self._file = log.open("ab", buffering=0) if log else None
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._partial, self._left = "", LOG_START
        self._end: deque[str] = deque()
        self._end_size = self._dropped = 0
        self.tail: deque[str] = deque(maxlen=TAIL_LINES)

    def feed(self, data: bytes) -> None:
        text = self._partial + self._decoder.decode(data)
        held = "\r" * text.endswith("\r")  # a line feed may follow
        *lines, partial = LINE_END.split(text.removesuffix(held))
        if len(partial) > 4 * LONGEST_LINE:
            partial = _shortened(self._secrets.redact(partial))
        self._partial = partial + held
        self._take(lines)

    def write(self, *lines: str) -> None:
        """Adds lines to the log without reading metrics from them."""
        text = "".join(f"{_shortened(self._secrets.redact(line))}\n" for line in lines)
        if self._left > 0:
            self._left -= len(text)
            self._store(text)
            return
        self._end.append(text)
        self._end_size += len(text)
        while self._end_size - len(self._end[0]) > LOG_END:
            self._dropped += len(first := self._end.popleft())
            self._end_size -= len(first)

    def flush(self) -> None:
        rest, self._partial = self._partial.rstrip("\r"), ""
        self._take([rest] if rest else [])

    def close(self) -> None:
        gap = f"{LEFT_OUT} ({self._dropped:,} characters)\n" * bool(self._dropped)
        self._store(gap + "".join(self._end))
        if self._file:
            self._file.close()

    def _take(self, lines: list[str]) -> None:
        lines = [
            as_displayed(_shortened(line)) if "\x1b" in line or "\b" in line else line
            for line in lines
        ]
        self.write(*lines)
        self.tail.extend(self._secrets.redact(line)[:TAIL_WIDTH] for line in lines[-TAIL_LINES:])
        for line in lines if self._on_line else ():
            self._on_line(_shortened(line))  # type: ignore[misc]

    def _store(self, text: str) -> None:
        if self._file is None:
            sys.stdout.write(text)
        else:
            with suppress(OSError):  # a full disk shows when the record is written
                self._file.write(text.encode(errors="replace"))


def _shortened(line: str) -> str:
    if len(line) <= 2 * LONGEST_LINE + 10:
        return line
    return f"{line[:LONGEST_LINE]} [...] {line[-LONGEST_LINE:]}"
