"""Locates data sets and their decoded copies, and identifies files by content."""

import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from sweeper.store.content import content_digest


def data_folder() -> Path:
    folder = Path(os.environ.get("SWEEPER_DATA") or user_cache_path("sweeper"))
    # A relative one starts at the shell's folder. The process itself moves to the study's.
    return Path(os.environ.get("PWD", "."), folder.expanduser()).resolve()


def prepared_file(name: str) -> Path:
    """Returns a path beside the data, or in the user's cache if the data's folder is read-only."""
    preferred = data_folder() / "prepared" / name
    nearest = next(folder for folder in preferred.parents if folder.exists())
    if preferred.exists() or os.access(nearest, os.W_OK):
        return preferred
    return user_cache_path("sweeper") / "prepared" / name


def file_digest(path: Path | str) -> str:
    """Returns a digest of the content. A file is hashed again only when it has changed."""
    status = os.stat(path)  # noqa: PTH116 (a Path for each of a folder's images is slow)
    return _digest_of_version(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _digest_of_version(path: Path | str, *version: int) -> str:
    return content_digest(Path(path))
