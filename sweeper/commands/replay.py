"""`sweeper replay` trains one run again at the terminal, for a debugger. It stores nothing."""

import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from sweeper.commands.show import find_record
from sweeper.errors import BadInput, Stopped
from sweeper.execution.dispatcher import Dispatcher
from sweeper.execution.job import Job
from sweeper.execution.machine import local_gpus
from sweeper.execution.worker.worker import Worker
from sweeper.planning.cache import RunCache, describe
from sweeper.planning.planner import CellSettings, Planner
from sweeper.planning.run import Run
from sweeper.planning.sweep import open_planner
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy, load_study
from sweeper.study.schema import Checkpoints
from sweeper.study.settings import flatten
from sweeper.text import count, listing

log = logging.getLogger("sweeper")


def replay_run(
    store: Store, start: str, study_file: Path | None, overrides: Sequence[str], console: Console
) -> None:
    record = find_record(store, start).changed()
    loaded = _study_of(record, store, study_file, overrides)
    records = [member for member in map(store.record, record.group) if member] or [record]
    own = (record.run_id, record.accepted_from)
    at = next((at for at, member in enumerate(records) if member.run_id in own), 0)
    if missing := loaded.secrets.missing_in(record.config):
        raise BadInput(
            f"The run had a secret, {missing[0]}, which is not stored; give it with --set"
        )
    with open_planner(loaded, store) as planner, tempfile.TemporaryDirectory() as scratch:
        runs = [_run_of(member, planner) for member in records]
        cache = RunCache(planner, accept_code=False)
        if changes := cache.changes(record.manifest):
            console.out(f"Since this run, the {describe(changes)}.", style="yellow")
        elif not cache.history.has_data_of(record, runs[at]):
            console.out("Since this run, the data changed.", style="yellow")

        dispatcher = Dispatcher(planner, Path(scratch), on_cluster=False)
        dispatcher.launch.scratch.mkdir(parents=True)
        threads = record.environment.threads
        launch = replace(dispatcher.launch, checkpoints=Checkpoints(), timeout=None, cpus=threads)
        asked = loaded.study.resources.gpus
        gpus = 0 if asked == 0 else min(local_gpus(bool(loaded.study.command)), max(1, asked or 1))
        job = Job(runs=tuple(replace(run, id=run.key) for run in runs), gpus=gpus)
        job.earlier_precision = record.environment.precision
        with closing(Worker(launch, in_foreground=True)) as worker:
            outcome = worker.run(dispatcher.prepare(job))
        if outcome.crash is not None:
            raise Stopped(outcome.crash)
        again = outcome.records[at].changed()
    if again.status == "failed":
        raise Stopped(again.traceback or again.error)

    console.out(f"{record.run_id}: {again.status} now, {record.status} when recorded")
    for name, value in again.metrics.items():
        console.out(f"  {name}: {value!r} (recorded: {record.metrics.get(name)!r})")
    console.out(_verdict(record, again, loaded.study.metric.name), style="bold")
    for difference in _other_conditions(record, again):
        console.out(difference, style="yellow")


def _verdict(record: Record, again: Record, metric: str) -> str:
    """Compares every report. A run that was cut short is compared as far as it got."""
    if not record.curve:
        return "Nothing to compare: the recorded run reported nothing."
    extent = ""
    if record.status in ("pruned", "failed"):
        again = again.pruned_after(len(record.curve))
        extent = f" over the {count(len(record.curve), 'report')} that it made"
    names = dict.fromkeys(name for step in record.curve + again.curve for name in step)
    differing = [n for n in names if n != "seconds" and _series(record, n) != _series(again, n)]
    if not differing:
        return f"The metrics are identical to the recorded run's{extent}."
    verdict = f"The metrics differ from the recorded run's{extent}: {listing(differing, 5, ', ')}."
    then, now = record.metrics.get(metric), again.metrics.get(metric)
    if then is None or now is None:
        return verdict
    ending = "is the same" if repr(now) == repr(then) else f"differs by {now - then:+.3g}"
    return f"{verdict} The final {metric} {ending}."


def _series(record: Record, name: str) -> list[str]:
    """Returns the values as text, so that NaN equals NaN."""
    return [repr(step[name]) for step in record.curve if name in step]


def _other_conditions(record: Record, again: Record) -> Iterator[str]:
    """Names a device or precision that differs. A replay takes the record's thread count."""
    for name in ("device", "precision"):
        then, now = getattr(record.environment, name), getattr(again.environment, name)
        if then and now != then:
            yield f"The {name} differs: {now} now, {then} when recorded."


def _run_of(record: Record, planner: Planner) -> Run:
    """Prefers the study's own run, because the record's JSON has no number keys or infinity."""
    for cell in () if planner.study.search else planner.cells():
        if (run := Run(planner.config_at(cell), record.seed)).key == record.key:
            return run
    empty = CellSettings(variant=None, point={}, settings={}, paths={})
    last = record.schedule[-1] if record.schedule else {}
    fixed = {key: value for key, value in flatten(record.config).items() if key not in last}
    *earlier, config = (
        planner.config_at(empty.with_settings(fixed | own, "config"))
        for own in record.schedule or [{}]
    )
    return Run(config, record.seed, earlier=tuple(earlier), generations=record.generations)


def _study_of(
    record: Record, store: Store, study_file: Path | None, overrides: Sequence[str]
) -> LoadedStudy:
    """The program comes from a study file outside the results, which may be a stranger's."""
    plan: Plan | None = next((p for p in store.plans() if record.run_id in p.run_ids), None)
    if study_file is None:
        plan = plan or next(
            (p for p in store.plans() if p.study.trainer_name == record.trainer), None
        )
        study_file = (store.root / plan.file).resolve() if plan and plan.file else None
        if not study_file or study_file.is_relative_to(store.root):
            raise BadInput("Name the study file whose trainer is to run, with --study")
    loaded = load_study(study_file, plan.profile if plan else None, overrides)
    if plan and any(re.match("trainer|command|workdir", option) for option in plan.overrides):
        log.warning("The run's program was chosen with --set; this is that of %s.", study_file)
    return loaded
