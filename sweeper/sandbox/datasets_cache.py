"""This removes the entries in Hugging Face's `datasets` cache that only one run can find.

The library keys an entry on the absolute paths of its data files. For a relative path that leads
through the run's working folder, so the entry is of no use once the run has ended. Showing all runs
one working folder would instead let them find the entries for each other's files.
"""

import glob
import os
import re
from contextlib import suppress
from os.path import dirname

from sweeper.store.content import bytes_digest
from sweeper.store.files import remove_tree

LOCAL_ENTRY = re.compile(r"(.*)/(?![^/]*___)[^/]+/[^/]+/[\d.]+/(?:[0-9a-f]{16}|[0-9a-f]{64})")
"""This matches CACHE/BUILDER/CONFIG/VERSION/HASH. The Hub's have a namespace, or a commit hash."""
ARCHIVES = (".gz", ".zip", ".zst", ".bz2", ".xz", ".lz4", ".tar", ".tgz", ".7z", ".rar")


class DatasetsCache:
    def __init__(self) -> None:
        self._is_own_path = False
        self._archives: set[str] = set()
        self._entries: list[re.Match[str]] = []

    def note_file(self, path: str, is_own_path: bool) -> None:
        """The library looks up its data files just before it makes their entry."""
        self._is_own_path = is_own_path
        if is_own_path and path.endswith(ARCHIVES):
            self._archives.add(path)

    def note_new_folder(self, path: str) -> None:
        entry, is_new, _ = path.rpartition(".incomplete")
        if is_new and self._is_own_path and (found := LOCAL_ENTRY.fullmatch(entry)):
            self._entries.append(found)

    def remove_entries(self) -> None:
        """Call this once the process that made them has ended."""
        for found in self._entries:
            entry, cache = found[0], found[1]
            _remove_with_locks(entry)
            _remove_with_locks(f"{cache}/{entry.replace('/', '_')}")
            for archive in self._archives:
                key = bytes_digest(os.fsencode(archive))
                _remove_with_locks(f"{cache}/downloads/extracted/{key}")
            with suppress(OSError):
                os.rmdir(dirname(entry))
                os.rmdir(dirname(dirname(entry)))
        self._entries.clear()
        self._archives.clear()


def _remove_with_locks(start: str) -> None:
    for path in glob.glob(glob.escape(start) + "*"):
        with suppress(OSError):
            remove_tree(path)
