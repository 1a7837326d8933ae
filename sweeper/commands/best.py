"""`sweeper best` names the winner, and `keep_best` frees the disk of the others' large files."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.filesize import decimal

from sweeper.commands.report import Published
from sweeper.errors import Stopped
from sweeper.store.runs import REMOVED, Store
from sweeper.study.resolved import study_yaml
from sweeper.text import count, shell_line

if TYPE_CHECKING:
    from sweeper.report.results import Results

LARGE_FILE = 10_000_000
FILES_SHOWN = 20


def print_best(results: Results, as_json: bool) -> None:
    if not (best := results.best):
        raise Stopped("There is no best: no cell has a result on every seed. See sweeper status.")
    if as_json:
        print(json.dumps(best))
        return
    for winner in best if isinstance(best, list) else [best]:
        shown = {key: value for key, value in winner.items() if value not in (None, [], {}, "")}
        shown |= {key: float(f"{shown[key]:.6g}") for key in ("mean", "std") if key in shown}
        if command := shown.get("command"):
            shown["command"] = shell_line(command, shown.pop("env", {}))
        if len(files := winner["files"]) > FILES_SHOWN:
            shown["files"] = [*files[:FILES_SHOWN], f"and {len(files) - FILES_SHOWN:,} more"]
        print(study_yaml(shown, width=math.inf))


def keep_best(published: Published, console: Console) -> None:
    """Acts only once every run has ended, since a missing one may change the ranking."""
    plan, store, records = published.plan, published.store, published.records
    ended = [record.status in ("done", "diverged", "pruned") for record in records.values()]
    if plan.undrawn or len(ended) < len(plan.run_ids) or not all(ended):
        return
    large = {run_id: found for run_id in records if (found := [*_large_files(store, run_id)])}
    kept = published.results.analysis.leading_runs(plan.study.keep_best or 1) if large else None
    if not kept:
        return
    kept.update(*(other.run_ids for other in store.plans() if other.title != plan.title))
    files = [(run_id, path) for run_id in large.keys() - kept for path in large[run_id]]
    size = sum(path.stat().st_size for _, path in files)
    for run_id, path in files:
        with (store.folder(run_id) / REMOVED).open("a", encoding="utf-8") as listed:
            listed.write(f"{path.relative_to(store.files(run_id))}\n")
        path.unlink()
    if files:
        console.out(
            f"keep_best removed {count(len(files), 'file')} ({decimal(size)}) of other runs."
        )


def _large_files(store: Store, run_id: str) -> Iterator[Path]:
    """Leaves out downloads, which later runs are given."""
    files, record = store.files(run_id), None
    for path in files.rglob("*"):
        if path.is_file(follow_symlinks=False) and path.stat().st_size > LARGE_FILE:
            record = record or store.record(run_id)
            manifest = record and store.manifest(record.manifest)
            names = (Path(name).name for name in (manifest.downloads if manifest else ()))
            if set(names).isdisjoint(path.relative_to(files).parts):
                yield path
