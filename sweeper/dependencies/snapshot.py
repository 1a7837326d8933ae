"""The snapshot holds the project's code and small files as they were at launch.

Runs see these bytes, so an edit during a study changes nothing in it, and a node that lacks the
project needs nothing else.
"""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from sweeper.dependencies.source import CODE, CONFIGS

LARGEST_FILE = 2**20
LARGEST_FOLDER = 1000
"""A folder with more entries holds data, and only its code is taken."""
MOST_ENTRIES = 20_000
MOST_FILES = 2000
MOST_BYTES = 32 * 2**20
"""These two limit the files that are not code."""
PASSED_OVER = ("__pycache__", ".git", "node_modules")


class File(NamedTuple):
    content: bytes
    mode: int


@dataclass
class Snapshot:
    files: dict[str, File] = field(default_factory=dict)
    folders: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """This holds the known names in each folder, up to the file system's root."""
    complete: set[str] = field(default_factory=set)
    """Every name in these folders is known."""

    def add_file(self, path: str, limit: float = LARGEST_FILE) -> int:
        """Returns the number of bytes that it took."""
        with suppress(OSError):
            if path not in self.files and (state := os.stat(path)).st_size <= limit:
                with open(path, "rb") as file:
                    self.files[path] = File(file.read(), state.st_mode & 0o777)
                self.add_name(path)
                return state.st_size
        return 0

    def add_name(self, path: str) -> None:
        while path:
            path, _, name = path.rpartition("/")
            if name in self.folders[path]:
                return
            self.folders[path].add(name)

    def lacks(self, path: str) -> bool:
        """Tells whether the path is known to have been absent at launch."""
        while path:
            path, _, name = path.rpartition("/")
            if path in self.folders:
                return path in self.complete and name not in self.folders[path]
        return False


def take_snapshot(
    roots: Iterable[str], modules: Iterable[str], belongs: Callable[[str], bool]
) -> Snapshot:
    """Walks each root breadth first, so that the limits cut off the deepest folders."""
    snapshot, others, seen = Snapshot(), list[str](), set[str]()
    for path in modules:
        snapshot.add_file(path, limit=MOST_BYTES)
    for root in roots:
        waiting, scanned = deque([root]), 0
        while waiting and scanned < MOST_ENTRIES:
            if (folder := waiting.popleft()) in seen or not os.path.isdir(folder):
                continue
            seen.add(folder)
            entries = _entries(folder, None if folder == root else LARGEST_FOLDER + 1)
            scanned += min(len(entries), LARGEST_FOLDER)
            snapshot.add_name(folder)
            names = snapshot.folders[folder]
            if is_small := len(entries) <= LARGEST_FOLDER:
                names.update(entry.name for entry in entries)
                snapshot.complete.add(folder)
            for entry in entries:
                if entry.name.endswith(CODE) and entry.is_file():
                    snapshot.add_file(entry.path)
                elif entry.is_file():
                    others += [entry.path] * is_small
                elif _is_worth_a_look(entry, is_small) and belongs(entry.path):
                    waiting.append(entry.path)
    size = 0
    for path in sorted(others, key=lambda path: not path.endswith(CONFIGS))[:MOST_FILES]:
        if size < MOST_BYTES and belongs(path):
            size += snapshot.add_file(path)
    return snapshot


def _is_worth_a_look(entry: os.DirEntry[str], in_small_folder: bool) -> bool:
    if entry.name in PASSED_OVER or not entry.is_dir():
        return False
    return in_small_folder or os.path.exists(f"{entry.path}/__init__.py")


def _entries(folder: str, limit: int | None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(islice(entries, limit), key=lambda entry: entry.name)
    except OSError:
        return []
