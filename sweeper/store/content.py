"""These functions digest values, files and folders. An unchanged file is not read again."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from sweeper.store.files import atomic_write

SETTLED_AFTER = 2
"""A file that changed within this many seconds may change again without a new timestamp."""
WORTH_SAVING = 0.002
"""A folder's digests are saved for later commands if they took this many seconds."""

_known: dict[str, dict[str, list[object]]] = {}
_unsaved_seconds: dict[str, float] = {}


def digest_of(value: object) -> str:
    """Digests JSON-like data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def files_under(folder: Path) -> list[Path]:
    """Lists the files below a folder, less hidden ones (.DS_Store, .git) and Python's caches."""
    found: list[Path] = []
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if entry.is_file():
            found.append(entry)
        elif entry.is_dir() and not folder.resolve().is_relative_to(entry.resolve()):
            found += files_under(entry)
    return found


def content_digest(path: Path) -> str:
    """Digests a file's bytes, or the names and bytes of a folder's files."""
    if not path.is_dir():
        digest = file_digest(str(path.absolute()))
    else:
        files = files_under(folder := path.absolute())
        start = len(str(folder)) + 1
        digest = digest_of({name[start:]: file_digest(name) for name in map(str, files)})
    save_digests()
    return digest


def file_digest(path: str, of_bytes: Callable[[bytes], str] | None = None) -> str:
    """Returns the SHA-256 of the file at an absolute path, or what `of_bytes` makes of it."""
    folder, _, name = path.rpartition("/")
    name += f"/{of_bytes.__name__}" if of_bytes else ""
    state, known = os.stat(path), _digests_in(folder)  # noqa: PTH116 (called for every file read)
    version = [state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns]
    if (entry := known.get(name)) and entry[1:] == version:
        return str(entry[0])
    if state.st_size > 10**9:
        logging.getLogger("sweeper").warning(
            "Reading %s once (%.0f GB) ...", path, state.st_size / 1e9
        )
    start = time.time()
    with open(path, "rb") as file:  # noqa: PTH123
        if of_bytes or state.st_size < 2**18:
            digest = (of_bytes or bytes_digest)(file.read())
        else:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    if start - state.st_ctime > SETTLED_AFTER:
        known[name] = [digest, *version]
        _unsaved_seconds[folder] = _unsaved_seconds.get(folder, 0) + time.time() - start
    return digest


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def save_digests() -> None:
    while _unsaved_seconds:
        folder, seconds = _unsaved_seconds.popitem()
        if seconds >= WORTH_SAVING:
            with suppress(OSError), atomic_write(_note(folder), durable=False) as file:
                file.write(json.dumps(_known[folder]).encode())


def _digests_in(folder: str) -> dict[str, list[object]]:
    if folder not in _known:
        try:
            _known[folder] = dict(json.loads(_note(folder).read_bytes()))
        except OSError, ValueError, TypeError:
            _known[folder] = {}
    return _known[folder]


def _note(folder: str) -> Path:
    return user_cache_path("sweeper") / "digests" / f"{digest_of(folder)[:32]}.json"
