"""`sweeper replay`: one run again in this process, for a debugger. Stores nothing."""

import logging
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from sweeper.commands.show import find_record
from sweeper.errors import BadInput
from sweeper.execution.dispatch import Dispatch
from sweeper.execution.job import Job
from sweeper.execution.machine import local_gpus
from sweeper.execution.process_state import confine
from sweeper.execution.worker import Worker
from sweeper.loading.program import loaded_program
from sweeper.planning.planner import Place, Planner
from sweeper.planning.run import Run
from sweeper.report.text import count, listing
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy, load_study
from sweeper.study.schema import Checkpoints

log = logging.getLogger("sweeper")


def replay_run(store: Store, start: str, study_file: Path | None, console: Console) -> None:
    record = find_record(store, start)
    loaded = _study_of(record, store, study_file)
    group = [store.record(run_id) for run_id in record.group]
    records = [member for member in group if member] or [record]
    with loaded_program(loaded) as (program, trainer), tempfile.TemporaryDirectory() as scratch:
        planner = Planner(loaded, program, trainer, store)
        runs = [_run_of(member, planner) for member in records]
        own = (record.run_id, record.accepted_from)
        at = next((at for at, member in enumerate(records) if member.run_id in own), 0)
        if (runs[at].recipe.code_digest, runs[at].recipe.input_digests) != (
            record.code,
            record.inputs,
        ):
            console.out("The code or the data has changed since this run.", style="yellow")

        dispatch = Dispatch(planner, Path(scratch), ship=False)
        dispatch.launch.token_file.touch()
        launch = replace(
            dispatch.launch,
            checkpoints=Checkpoints(),
            traces=store.traces,  # it may overwrite a file of a study that is under way
            timeout=None,
            cpus=record.environment.threads,
        )
        gpus = min(local_gpus(), 1) if loaded.study.resources.gpus != 0 else 0
        confine(launch.cpus, gpus)
        job = Job(members=dispatch.members(runs), gpus=gpus)
        again = Worker(launch, in_foreground=True).run(job).records[at]

    console.out(f"{record.run_id}: {again.status} now, {record.status} when recorded")
    for name, value in again.metrics.items():
        console.out(f"  {name}: {value!r} (recorded: {record.metrics.get(name)!r})")
    console.out(_verdict(record, again, loaded.study.metric.name), style="bold")
    for difference in _other_conditions(record, again):
        console.out(difference, style="yellow")


def _verdict(record: Record, again: Record, metric: str) -> str:
    """On every report, not only the last. A run that was cut short is compared that far."""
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
    """As text, so that NaN equals NaN."""
    return [repr(step[name]) for step in record.curve if name in step]


def _other_conditions(record: Record, again: Record) -> Iterator[str]:
    """Threads are not among them: a replay takes the record's."""
    for name in ("device", "precision"):
        then, now = getattr(record.environment, name), getattr(again.environment, name)
        if then and now != then:
            yield f"The {name} differs: {now} now, {then} when recorded."


def _run_of(record: Record, planner: Planner) -> Run:
    """From the study if it still has the run: JSON has no number keys, and no infinity."""
    for place in () if planner.study.search else planner.places():
        if (run := Run(planner.recipe(place), record.seed)).id == record.run_id:
            return run
    empty = Place(variant=None, point={}, settings={}, paths={})
    return Run(planner.recipe(empty.with_settings(record.config, "config")), record.seed)


def _study_of(record: Record, store: Store, study_file: Path | None) -> LoadedStudy:
    """The program comes from a study file outside the results, which may be a stranger's."""
    plan: Plan | None = next((p for p in store.plans() if record.run_id in p.run_ids), None)
    if study_file is None:
        plan = plan or next(
            (p for p in store.plans() if p.study.trainer_name == record.trainer), None
        )
        study_file = (store.root / plan.file).resolve() if plan and plan.file else None
        if not study_file or study_file.is_relative_to(store.root):
            raise BadInput("Name the study file whose trainer is to run, with --study")
    loaded = load_study(study_file, plan.profile if plan else None)
    if plan and any(re.match("trainer|command|workdir", option) for option in plan.overrides):
        log.warning("The run's program was chosen with --set; this is that of %s.", study_file)
    return loaded
