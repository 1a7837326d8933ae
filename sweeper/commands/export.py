"""`sweeper export` writes a study for optuna-dashboard or for TensorBoard."""

import math
import re
import time
import warnings
from collections import Counter
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

from sweeper.errors import BadInput
from sweeper.store.owned import OwnedFolder
from sweeper.store.plan import Cell, Plan
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.study.search_block import Dimension
from sweeper.study.settings import flatten

SECONDS_BETWEEN_EXPORTS = 5


def export_optuna(plan: Plan, store: Store) -> Path:
    if plan.study.pbt:
        raise BadInput("An Optuna trial cannot hold a schedule. Export --to tensorboard instead.")
    folder = OwnedFolder(store.root / plan.title, ".exported")
    with folder.draft() as draft:
        _write_database(plan, store, draft / "optuna.db")
        return folder.path / folder.replace(draft, ["optuna.db"])["optuna.db"]


def export_tensorboard(plan: Plan, store: Store, written: Counter[str]) -> Path:
    """`written` counts each run's rows so far. Later ones go into files of their own."""
    folder, is_first = OwnedFolder(store.root / plan.title / "tensorboard"), not written
    with folder.draft() as draft:
        _write_events(plan, store, draft, written)
        names = [str(path.relative_to(draft)) for path in draft.glob("*/*")]
        folder.replace(draft, names) if is_first else folder.add(draft, names)
    return folder.path


def follow_tensorboard(plan: Plan, store: Store, written: Counter[str]) -> None:
    """Adds what running runs report, until none has been running for a while."""
    quiet_looks = 0
    while quiet_looks < 2:
        time.sleep(SECONDS_BETWEEN_EXPORTS)
        plan = next((own for own in store.plans(plan.study.name) if own.title == plan.title), plan)
        quiet_looks = 0 if any(map(store.is_running, plan.run_ids)) else quiet_looks + 1
        export_tensorboard(plan, store, written)


def _write_database(plan: Plan, store: Store, path: Path) -> None:
    """Writes each cell as a trial, with its mean over seeds. Each search is an Optuna study."""
    import optuna
    from sqlalchemy import URL

    from sweeper.search.space import Space

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.RDBStorage(str(URL.create("sqlite", database=str(path))))
    study, records = plan.study, store.records_of(plan)
    axes = {**study.grid, **({"variant": study.all_variants} if study.all_variants else {})}
    space = Space(
        study.search.space
        if study.search
        else {a: Dimension(choices=[*v]) for a, v in axes.items()},
        {},
    )
    names = [o.name + " (oracle)" * (o.name in plan.oracle_metrics) for o in study.objectives]
    studies: dict[str, optuna.Study] = {}
    for cell in plan.cells:
        where = cell.point | ({"variant": cell.variant} if cell.variant else {})
        name = " ".join([plan.title, *(f"{k}={v}" for k, v in where.items() if study.search)])
        if name not in studies:
            directions = [objective.direction for objective in study.objectives]
            studies[name] = optuna.create_study(
                storage=storage, study_name=name, directions=directions
            )
            with warnings.catch_warnings(action="ignore"):
                studies[name].set_metric_names(names)
        if all(run_id in records for run_id in cell.runs.values()):
            point = cell.drawn if study.search else where
            trial = optuna.trial.create_trial(
                params=space.params(point),
                distributions={key: space.distributions[key] for key in point},
                user_attrs={"runs": list(cell.runs.values())},
                **_outcome(plan, cell, records),
            )
            own = [records[run_id] for run_id in cell.runs.values()]
            end = max(record.finished_at for record in own).astimezone().replace(tzinfo=None)
            trial.datetime_start = end - timedelta(seconds=max(record.seconds for record in own))
            trial.datetime_complete = end
            studies[name].add_trial(trial)
    storage.engine.dispose()


def _outcome(plan: Plan, cell: Cell, records: dict[str, Record]) -> dict[str, Any]:
    from optuna.trial import TrialState

    own, objectives = [records[run_id] for run_id in cell.runs.values()], plan.study.objectives
    values = [fmean(r.metrics.get(o.name, math.nan) for r in own) for o in objectives]
    name = objectives[0].name
    curve = [row[name] for row in own[0].curve if name in row] if len(objectives) == 1 else []
    outcome: dict[str, Any] = {"intermediate_values": dict(enumerate(curve, 1))}
    if all(record.status == "done" for record in own) and all(map(math.isfinite, values)):
        return outcome | {"state": TrialState.COMPLETE, "values": values}
    return outcome | {"state": TrialState.PRUNED if own[0].status == "pruned" else TrialState.FAIL}


def _write_events(plan: Plan, store: Store, folder: Path, written: Counter[str]) -> None:
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.proto.summary_pb2 import Summary

    records = store.records_of(plan, live=True)
    for cell in plan.cells:
        for seed, run_id in (cell.runs | cell.confirmation).items():
            if run_id not in records or written[run_id] < 0:
                continue
            record, first = records[run_id], written[run_id]
            # With `step`, more may yet come for the last row of a running run.
            is_running = record.status == "running"
            curve = record.curve[: -1 if is_running and record.view else None]
            written[run_id] = len(curve) if is_running else -1
            if len(curve) <= first:
                continue
            values = flatten(cell.point | cell.drawn | {"seed": seed}).items()
            words = [cell.variant or "", *(f"{key}={value}" for key, value in values)]
            name = re.sub(r"[^\w=.+-]+", "_", " ".join(words).strip()).lstrip(".")[:100]
            (own := folder / f"{name}_{run_id[:8]}").mkdir(parents=True, exist_ok=True)
            writer = EventsWriter(str(own / "events"), f".{first:09}")
            at = record.finished_at.timestamp()
            for number, metrics in enumerate(curve[first:], first + 1):
                own_step = metrics.get(plan.study.step or "", math.nan)
                step = int(own_step) if own_step % 1 == 0 else number
                scalars = [Summary.Value(tag=tag, simple_value=v) for tag, v in metrics.items()]
                writer.write_event(Event(wall_time=at, step=step, summary=Summary(value=scalars)))
            writer.close()
