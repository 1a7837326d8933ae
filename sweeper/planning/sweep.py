"""A sweep compares a study's runs with the stored records, and knows which are missing."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from sweeper.errors import BadInput
from sweeper.planning.cache import RunCache
from sweeper.planning.grid import Grid
from sweeper.planning.planner import Planner
from sweeper.planning.project_files import declared_inputs, project_of
from sweeper.planning.script_help import with_known_options
from sweeper.planning.seed_rounds import SeedRounds
from sweeper.planning.trainer_process import imported_trainer
from sweeper.program.diagnosis import hint
from sweeper.program.program import find_program
from sweeper.program.script_metrics import last_attempt, unreadable
from sweeper.store.content import save_digests
from sweeper.store.plan import Plan, title_of
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.store.view import MetricView
from sweeper.study.expressions import expression
from sweeper.study.load import HasGpu, LoadedStudy
from sweeper.text import listing

if TYPE_CHECKING:
    from sweeper.planning.searches import Searches

SECONDS_BETWEEN_PLANS = 2
DATA_FILES = (".csv", ".tsv", ".json", ".jsonl")
type OpenCells = Callable[[Plan, Mapping[str, Record]], Iterable[int]]
"""It returns the cells that need more seeds."""


class Sweep:
    def __init__(
        self,
        planner: Planner,
        device: Callable[[], str],
        accept_code: bool,
        rerun_at: datetime | None,
        open_cells: OpenCells,
    ) -> None:
        self.planner, self.store = planner, planner.store
        self.loaded, self.study = planner.loaded, planner.study
        self.cache = RunCache(planner, accept_code, rerun_at)
        self.source: Grid | Searches
        if self.study.search:
            from sweeper.planning.searches import Searches  # Optuna takes a while to import

            title = title_of(self.study, self.loaded.profile)
            self.source = Searches(planner, self.cache, self.study.search, title, device)
        elif self.study.min_seeds:
            self.source = SeedRounds(
                planner, self.cache, device, lambda: open_cells(self.plan(), self._records())
            )
        else:
            self.source = Grid(planner, self.cache, device)
        planner.refuse_unused_settings()
        self.missing = self.source.advance()
        self.plan_is_stale, self._plan_due = False, 0.0

    def _records(self) -> dict[str, Record]:
        view, found = MetricView.of(self.study), map(self.cache.record, self.source.runs.values())
        return {record.run_id: record.seen_through(view) for record in found if record}

    def check_patterns(self) -> None:
        """Refuses patterns that do not match what the same command printed before."""
        if not (earlier := self.cache.reread_example):
            return
        metric, records = self.study.metric.name, map(self.cache.record, self.source.runs.values())
        if not any(record and record.reports and not self.lacks(record) for record in records):
            source = "metrics_from" if self.study.metrics_from else "patterns"
            raise self.loaded.problem(
                source if getattr(self.study, source) else "metric.name",
                f"{metric} is not found in the output of the same command, which is in "
                f"{self.store.folder(earlier.run_id)}; --keep-going trains anyway. "
                + self.where_to_find(earlier),
            )

    def lacks(self, record: Record) -> str | None:
        """Names a metric that the study's own metric needs, and that a run never reported."""
        view, needed = MetricView.of(self.study), [self.study.metric.name]
        needed += [view.selector.name] if view.selector else []
        for name in needed:
            needed += sorted(expression(view.derived[name]).names) if name in view.derived else []
        absent = (name for name in needed if name not in {*record.metrics, *view.derived})
        return next(absent, None)

    def where_to_find(self, record: Record) -> str:
        """Says where a script's output has something like the metric that it lacks."""
        metric = self.lacks(record) or self.study.metric.name
        if metric in record.refused:
            return unreadable(metric, record.refused[metric])
        files, parts = self.store.files(record.run_id), []
        others = [name for name in record.metrics if name != "seconds"]
        if longer := sorted(name for name in others if name.startswith(metric)):
            return f"Did you mean {listing(longer, 5, ' or ')}?"
        if others:
            parts.append(f"It reported {listing(others, 20, ', ')}.")
        written = (p for p in files.rglob("*") if p.suffix in DATA_FILES or "tfevents" in p.name)
        names = sorted(str(path.relative_to(files)) for path in islice(written, 100))
        if names and not (others and self.study.metrics_from):
            parts.append(f"It wrote {listing(names, 5, ', ')}, which metrics_from can read.")
        return " ".join([*parts, hint(metric, last_attempt(self.store.log_file(record.run_id)))])

    def descriptions(self) -> list[str]:
        """Returns the descriptions of the data that the trainer declares."""
        inputs = (
            data for run in self.source.runs.values() for data in run.resolved.inputs.values()
        )
        return list(dict.fromkeys(description for _, description in inputs if description))

    def plan(self) -> Plan:
        loaded, trainer, root = self.loaded, self.planner.description, self.store.root
        inputs, digests = self.planner.inputs.items(), self.planner.input_digests
        return Plan(
            study=self.study,
            file=os.path.relpath(loaded.file.resolve(), root) if loaded.file else None,
            profile=loaded.profile,
            overrides=loaded.overrides,
            data=self.descriptions(),
            cells=self.source.cells,
            pruned=self.source.pruned,
            undrawn=self.source.undrawn,
            files={os.path.relpath(path, loaded.workdir): digests[name] for name, path in inputs},
            **trainer.for_report,
        )

    def save_if_due(self) -> None:
        """Stores a changed plan now and then, so that `status` follows a study that is running."""
        if self.plan_is_stale and (start := time.monotonic()) >= self._plan_due:
            self.save()
            self.plan_is_stale = False
            self._plan_due = start + max(SECONDS_BETWEEN_PLANS, 20 * (time.monotonic() - start))

    def save(self) -> Plan:
        self.source.save()
        self.cache.save()
        plan = self.plan()
        self.store.write_plan(plan)
        return plan


@contextmanager
def open_sweep(
    loaded: LoadedStudy,
    store: Store,
    has_gpu: HasGpu,
    accept_code: bool = False,
    rerun_at: datetime | None = None,
    *,
    open_cells: OpenCells,
) -> Iterator[Sweep]:
    @cache  # asked for every run, and on a cluster each answer is a call to the head
    def device() -> str:
        gpus = loaded.study.resources.gpus
        return "cuda" if (has_gpu(bool(loaded.study.command)) if gpus is None else gpus) else "cpu"

    with open_planner(loaded, store) as planner:
        yield Sweep(planner, device, accept_code, rerun_at, open_cells)


@contextmanager
def open_planner(loaded: LoadedStudy, store: Store) -> Iterator[Planner]:
    program = find_program(loaded)
    project, inputs = project_of(loaded, program, store), declared_inputs(loaded, store)
    loaded.secrets.add_variables(os.environ)
    store.conceal_like(loaded.secrets)
    with ExitStack() as context:
        context.callback(save_digests)
        paths, may_trace = [*map(str, inputs.values())], loaded.study.isolation == "trace"
        try:
            imported = imported_trainer(program, project, paths, may_trace)
            trainer, description = context.enter_context(imported)
        except BadInput as error:
            raise loaded.problem("trainer", str(error)) from None
        project.take_snapshot(description.modules)
        if program.command:
            command = with_known_options(program.command, loaded.study, project)
            program = replace(program, command=command)
        yield Planner(loaded, program, project, trainer, description, inputs, store)
