"""These functions find the versions of the installed packages that a run imported."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from sweeper.dependencies.zones import INSTALLED


def installed_in(folder: str) -> dict[str, set[tuple[str, str]]]:
    """Maps each entry that pip put into the folder to its distributions' names and versions."""
    try:
        return _installed_in(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return {}


def versions(paths: Iterable[str], libraries: Iterable[str]) -> dict[str, str]:
    """`libraries` are the folders, besides site-packages, into which packages were installed."""
    marks = [*(f"/{name}/" for name in INSTALLED), *(f"{folder}/" for folder in libraries)]
    tops = {
        (path[: at + len(mark) - 1], path[at + len(mark) :].partition("/")[0])
        for path in paths
        for mark in marks
        if (at := path.find(mark)) >= 0
    }
    folders = {folder: installed_in(folder) for folder in {folder for folder, _ in tops}}
    return dict(sorted(found for folder, top in tops for found in folders[folder].get(top, ())))


@lru_cache(maxsize=64)
def _installed_in(folder: str, _changed_at: int) -> dict[str, set[tuple[str, str]]]:
    found = defaultdict(set)
    for entry in os.listdir(folder):
        if entry.endswith(".dist-info"):
            name, _, version = entry.removesuffix(".dist-info").partition("-")
            with suppress(OSError), open(f"{folder}/{entry}/RECORD", errors="replace") as record:
                tops = {line.partition(",")[0].partition("/")[0] for line in record}
                for top in tops - {"..", "__pycache__", entry}:
                    found[top].add((name.lower().replace("_", "-"), version))
    return dict(found)
