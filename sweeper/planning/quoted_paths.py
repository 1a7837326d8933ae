"""The tables that a trainer's source names, and the folders that it may join them to."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sweeper.loading.snapshot import Snapshot

TABLES = "csv|tsv|jsonl|txt|np[yz]|parquet|arrow|h5|hdf5|mat|xlsx"
TABLE = re.compile(rf"""(?i)(?:["']|\}}/)([^"'*?{{}}\n]+\.(?:{TABLES}))["']""")
"""A whole string, or the end of an f-string."""
FOLDER = re.compile(r"""["']([\w.~/][\w ./-]{0,100})["']""")
WRITE_CALL = r"""save|write|dump|\.to_|["'][wax]b?\+?["']"""
WRITING = re.compile(
    rf"(?i){WRITE_CALL}|(?<![a-z])"
    r"(out|output|result|pred\w*|log|metric|history|cache|submission|dest)s?(?![a-z])"
)
PATH_ASSIGNMENT = re.compile(r"\s*([\w.]+)\s*(?::[^=]*)?=(?!.*(?:read|load|open|genfrom))")
DEEPEST_JOIN = 3


class QuotedPaths:
    def __init__(self, snapshot: Snapshot, workdir: Path) -> None:
        self._workdir = workdir
        self._lines = [
            (line, module.path.parent)
            for module in snapshot.modules.values()
            for line in module.source.splitlines()
            if not line.lstrip().startswith("#")
        ]

    def tables(self) -> Iterator[tuple[str, Path]]:
        """Each with its module's folder. None stands on a line that looks like writing."""
        written = {
            t for line, _ in self._lines if WRITING.search(line) for t in TABLE.findall(line)
        }
        found = {text: beside for line, beside in self._lines for text in TABLE.findall(line)}
        return ((text, beside) for text, beside in found.items() if text not in written)

    def is_written_later(self, table: str) -> bool:
        """Through a variable that holds its path."""
        holders = (PATH_ASSIGNMENT.match(line) for line, _ in self._lines if table in line)
        return any(
            re.search(rf"(?<![\w.]){re.escape(holder[1])}\b", line) and re.search(WRITE_CALL, line)
            for holder in filter(None, holders)
            for line, _ in self._lines
        )

    def folders(self) -> list[tuple[str, Path]]:
        """By name: every quoted word as a folder, and those that exist below one of them."""
        words = {
            word: beside
            for line, beside in self._lines
            if not WRITING.search(line)
            for word in FOLDER.findall(line)
            if word.strip("./~")
        }
        level = {
            at / os.path.expanduser(word): word  # noqa: PTH111 (which never raises)
            for word, beside in words.items()
            for at in (self._workdir, beside)
        }
        found = dict(level)
        for _ in range(DEEPEST_JOIN - 1):
            level = {
                path / word: f"{name}/{word}"
                for path, name in level.items()
                if (entries := _entries(path))
                for word in words
                if word.partition("/")[0] in entries
            }
            found = level | found
        return [(name, path) for path, name in found.items()]


def _entries(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return set()
