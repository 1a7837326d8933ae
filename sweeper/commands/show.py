"""`sweeper show` prints one run's config, curve, log and provenance."""

import math
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import yaml
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sweeper.dependencies.project import shown
from sweeper.errors import BadInput
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.store.view import MetricView
from sweeper.study.load import load_study
from sweeper.text import format_duration, listing


def find_record(store: Store, start: str) -> Record:
    """Finds a record by its id, or by a unique prefix of that."""
    ids = [run_id for run_id in store.run_ids() if run_id.startswith(start.lower())]
    if len(ids) > 1:
        raise BadInput(f"{len(ids)} runs start with {start}, such as {ids[0]} and {ids[1]}")
    if not ids or (record := store.live_record(ids[0]) or store.record(ids[0])) is None:
        raise BadInput(f"{store.root} has no record of a run {start}; trials.csv lists the ids")
    return record


def show_run(store: Store, start: str, console: Console) -> None:
    record = find_record(store, start)
    plan = next((plan for plan in store.plans() if record.run_id in plan.run_ids), None)
    if record.format == 1 and plan and plan.file:
        with suppress(BadInput):  # the study may have listed its secrets since
            store.conceal_like(load_study(store.root / plan.file, plan.profile).secrets)
            record = find_record(store, start)
    record = record.changed().seen_through(MetricView.of(plan.study) if plan else MetricView())
    share = ", its share of its group's time" * (len(record.group) > 1)
    ending = f"{record.status} after {format_duration(record.seconds)}{share}"
    if record.schedule:
        ending += f", to generation {len(record.schedule)} of {record.generations}"
    console.out(f"{record.run_id}: {ending}", style="bold")
    facts = record.model_dump(mode="json", exclude_defaults=True)
    for key in ("run_id", "status", "seconds", "curve", "traceback", "project", "key", "manifest"):
        facts.pop(key, None)
    if record.status == "running":
        del facts["finished_at"]
    if not any(record.schedule):
        facts.pop("schedule", None)
    if len(record.group) < 2:
        facts.pop("group", None)
    if record.command:
        del facts["trainer"]
        facts["command"] = shlex.join(record.command)
    if manifest := store.manifest(record.manifest):
        read = [*map(shown, manifest.files), *(f"${name}" for name in manifest.variables)]
        facts["read"] = listing(read, 20, ", ")
    console.out(yaml.safe_dump(facts, sort_keys=False, allow_unicode=True, width=math.inf))
    if record.curve:
        console.print(_curve_table(record))
    logger = next(iter(record.group), record.run_id)  # a group has one log
    log = store.log_tail(logger, 20)
    for title, text in (("Log", log), ("Error", record.traceback)):
        if text:
            console.out(f"\n{title}:\n{text}")

    from sweeper.report.figures.single_run import write_run_figures

    labels = plan.labels if plan else {}
    files, folder = store.files(record.run_id), store.folder(record.run_id) / "figures"
    paths = [
        *filter(Path.exists, [store.log_file(logger), store.working_folder(record.run_id)]),
        *sorted(files.glob("*")),
        *write_run_figures(record, files, folder, labels, plan.study.step if plan else None),
    ]
    console.out("\n" + "\n".join(map(str, paths)))


def _curve_table(record: Record) -> Table:
    """Gives each metric a row, since there are often more than fit across."""
    count = len(curve := record.curve)
    places = sorted({round(at * (count - 1) / 5) for at in range(6)})
    headings = "report", *(str(at + 1) for at in places)
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
    table.caption = "A cell has the last value since the one before." * (
        len(set(map(len, curve))) > 1
    )
    for name in dict.fromkeys(name for step in curve for name in step):
        spans = (curve[before + 1 : at + 1][::-1] for before, at in pairwise([-1, *places]))
        values = (next((row[name] for row in span if name in row), None) for span in spans)
        table.add_row(Text(name), *("" if value is None else f"{value:.5g}" for value in values))
    return table
