"""`sweeper clean` frees disk space. It never removes a record."""

import logging
import re
import time
from pathlib import Path

from sweeper.commands.sweeps import open_sweep
from sweeper.errors import BadInput
from sweeper.execution.machine import has_local_gpu
from sweeper.planning.names import named
from sweeper.store.owned import PREVIOUS, OwnedFolder
from sweeper.store.plan import Plan
from sweeper.store.runs import Store, is_id
from sweeper.study.load import load_study

ABANDONED_AFTER = 3600
log = logging.getLogger("sweeper")


def removable(store: Store) -> dict[str, list[Path]]:
    """Lists paths by kind. It spares a run that is running, or that a study file still plans."""
    plans, ids = list(store.plans()), store.run_ids()
    wanted = {run_id for plan in plans for run_id in plan.run_ids}
    for plan in plans if set(ids) - wanted else ():
        wanted |= _planned_by_file(plan, store)
    running = set(filter(store.is_running, ids))
    unwanted = [i for i in ids if i not in wanted | running and _is_a_run(i, store)]
    previous = [OwnedFolder(store.root / plan.title / PREVIOUS) for plan in plans]
    stages = [path for path in store.root.glob("stages/*/*.pt") if is_id(path.parent.name)]
    partial = [*store.root.glob("*/*/.*.partial"), *store.root.glob("plans/.*.partial")]
    kinds = {
        "checkpoints and files of runs that no study plans": [
            path
            for run_id in unwanted
            for path in (
                *store.folder(run_id).glob("checkpoint*.pt"),
                *(place(run_id) for place in (store.files, store.working_folder, store.journal)),
            )
            if path.exists()
        ],
        "previous reports": [own.path / name for own in previous for name in own.own_files()],
        "checkpoints of shared stages": [] if running else stages,
        "half-written files": [
            path
            for path in partial
            if re.fullmatch(r"\.[0-9a-f]{32}\.partial", path.name)
            and path.stat().st_mtime < time.time() - ABANDONED_AFTER
        ],
    }
    return {kind: paths for kind, paths in kinds.items() if paths}


def _planned_by_file(plan: Plan, store: Store) -> set[str]:
    """Plans the file as it stands, without earlier --set options. If that fails, all runs stay."""
    file = (store.root / plan.file).resolve() if plan.file else None
    if not (file and file.exists()) or file.is_relative_to(store.root):
        return set()
    try:
        loaded = named(load_study(file, plan.profile), plan.study.name)
        with open_sweep(loaded, store, has_local_gpu) as sweep:
            runs, cache = sweep.source.runs.values(), sweep.cache
            missing = [run for run in runs if not cache.result(run)]
            # --accept-code may yet take the latest of these.
            earlier = (record for run in missing for record in cache.history.counterparts(run)[:1])
            wanted = {*map(cache.id_of, runs), *(record.run_id for record in earlier)}
            if sweep.study.search and missing:  # which cannot tell what it would sample later
                wanted.update(record.run_id for record in cache.history.records)
            return wanted
    except BadInput as error:
        log.warning("Every run's files stay, since a study cannot be planned: %s", error)
        return set(store.run_ids())


def _is_a_run(run_id: str, store: Store) -> bool:
    return store.journal(run_id).exists() or store.record(run_id) is not None


def size_of(paths: list[Path]) -> int:
    files = (file for path in paths for file in (path, *path.rglob("*")))
    return sum(file.lstat().st_size for file in files if not file.is_dir())
