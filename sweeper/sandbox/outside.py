"""This records which run made each file outside the project, where all runs see it.

Without this, runs that save to one absolute path and read it back would score each other's model.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sweeper.store.claims import locked

CREATED_WITHIN = 5
"""A claimed path may take this many seconds to appear."""


class Writer(NamedTuple):
    study: str
    key: str
    """It stays the same when a run is trained again on other code."""
    start: str
    """This tells such trainings apart. It stays the same when one is resumed."""


class OutsideFiles:
    """Each claim is a line in one file, which the workers of a results folder share."""

    def __init__(self, file: Path) -> None:
        self._file, self._position = file, 0
        self._claims: dict[str, tuple[Writer, float]] = {}

    def writer_of(self, path: str) -> Writer | None:
        with suppress(FileNotFoundError):
            if self._file.stat().st_size > self._position:
                self._read_new_lines()
        return self._claims[path][0] if path in self._claims else None

    def claim(self, path: str, writer: Writer) -> bool:
        """A run may have a path that is free, or one that it made when it was last trained."""
        if self.writer_of(path) == writer:
            return True
        with locked(self._file.parent):
            earlier = self.writer_of(path)
            is_recent = earlier and time.time() < self._claims[path][1] + CREATED_WITHIN
            is_taken = is_recent or (os.path.lexists(path) and os.lstat(path).st_size)
            if is_taken and not (earlier and earlier.key == writer.key):
                return False
            self.note(path, writer)
        return True

    def note(self, path: str, writer: Writer) -> None:
        if self.writer_of(path) != writer:
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("a") as file:
                file.write(json.dumps([path, time.time(), *writer]) + "\n")

    def _read_new_lines(self) -> None:
        with self._file.open("rb") as file:
            file.seek(self._position)
            for line in (line for line in file if line.endswith(b"\n")):
                self._position += len(line)
                with suppress(ValueError, TypeError):
                    path, at, *writer = json.loads(line)
                    self._claims[path] = Writer(*writer), at
