"""A running run writes its reports to a file, which `status`, `show` and `report` follow."""

import json
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

from sweeper.trial import Curve

RECORD, CURVE = ".running", ".curve"
SECONDS_BEFORE_FIRST = 1
"""A shorter run is not worth following."""


class LiveCurve:
    def __init__(self, folder: Path) -> None:
        self._path, self._written = folder / CURVE, 0
        self._due = time.monotonic() + SECONDS_BEFORE_FIRST
        self._file: FileIO | None = None

    def update(self, curve: Curve) -> None:
        """Appends the reports that are new."""
        if len(curve) > self._written and time.monotonic() >= self._due:
            with suppress(OSError):
                self._file = self._file or self._path.open("wb", buffering=0)
                lines = (f"{json.dumps(report)}\n" for report in curve[self._written :])
                self._file.write("".join(lines).encode())
            self._written = len(curve)

    def close(self) -> None:
        if self._file:
            self._file.close()


def read_curve(folder: Path) -> Curve:
    with suppress(OSError, ValueError):
        whole_lines = (folder / CURVE).read_bytes().split(b"\n")[:-1]
        return json.loads(b"[%b]" % b",".join(whole_lines))
    return []
