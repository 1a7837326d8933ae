"""`sweeper clean`: frees disk. It never removes a record."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from sweeper.store.claims import Claims
from sweeper.store.runs import Store

ABANDONED_AFTER = 3600


def removable(store: Store) -> dict[str, list[Path]]:
    """By kind. A run that is under way, or that a study can still resume, is left alone."""
    wanted = {run_id for plan in store.plans() for run_id in plan.run_ids}
    claims = Claims(store)
    unwanted = [i for i in store.run_ids() if i not in wanted and not claims.is_running(i)]
    busy = any(map(claims.is_running, wanted))
    old = time.time() - ABANDONED_AFTER
    leftovers = [*store.root.glob("*/*/.*.partial"), *store.root.glob("plans/.*.partial")]
    kinds = {
        "checkpoints and files of runs that no study's last plan asks for": [
            path
            for run_id in unwanted
            for path in (*store.folder(run_id).glob("checkpoint*.pt"), store.files(run_id))
            if path.exists()
        ],
        "previous reports": [
            p for p in store.root.glob("*/previous") if (p / "study.yaml").exists()
        ],
        "stages kept for runs to go on from": [] if busy else [*store.root.glob("stages/*")],
        "notes of the files that runs wrote": [] if busy else [*store.traces.glob("*")],
        "half-written files": [path for path in leftovers if path.stat().st_mtime < old],
    }
    return {kind: paths for kind, paths in kinds.items() if paths}


def size_of(paths: list[Path]) -> int:
    return sum(file.lstat().st_size for path in paths for file in _files(path))


def remove(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _files(path: Path) -> Iterator[Path]:
    yield from (file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
