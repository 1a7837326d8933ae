"""The journal lists what a run has read and written. It is on disk, so it survives a kill."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


class Journal:
    """It holds a dict of names and values for each kind of entry."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._entries: dict[str, dict[str, str]] = defaultdict(dict)
        self._unwritten: list[str] = []
        self._is_written = False
        with suppress(OSError):
            for line in path.read_text().splitlines() if path else ():
                with suppress(ValueError, TypeError):  # a kill may have torn the line
                    kind, name, value = json.loads(line)
                    self._entries[kind][name] = value
                self._is_written = True

    def __getitem__(self, kind: str) -> dict[str, str]:
        return self._entries[kind]

    def add(self, kind: str, name: str, value: str = "") -> None:
        if self._entries[kind].get(name) != value:
            self._entries[kind][name] = value
            self._unwritten.append(json.dumps([kind, name, value]))
            if self._is_written:
                self.start_writing()

    def start_writing(self) -> None:
        """Call this before the run first writes. Until then there is nothing to resume."""
        if self._path and (self._unwritten or not self._is_written):
            with self._path.open("a") as file:
                file.write("\n" + "\n".join(self._unwritten))
        self._is_written = True
        self._unwritten.clear()
