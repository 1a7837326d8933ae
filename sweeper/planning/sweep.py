"""A sweep compares a study's runs with the stored records, and knows which are missing."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from sweeper.errors import BadInput
from sweeper.planning.cache import RunCache
from sweeper.planning.grid import Grid
from sweeper.planning.planner import Planner
from sweeper.planning.project_files import declared_inputs, project_of
from sweeper.planning.trainer_process import imported_trainer
from sweeper.program.program import find_program
from sweeper.store.content import save_digests
from sweeper.store.plan import Plan, title_of
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy

if TYPE_CHECKING:
    from sweeper.planning.searches import Searches

SECONDS_BETWEEN_PLANS = 2


class Sweep:
    def __init__(self, planner: Planner, device: Callable[[], str], accept_code: bool) -> None:
        self.planner, self.store = planner, planner.store
        self.loaded, self.study = planner.loaded, planner.study
        self.cache = RunCache(planner, accept_code)
        self.source: Grid | Searches
        if self.study.search:
            from sweeper.planning.searches import Searches  # Optuna takes a while to import

            title = title_of(self.study, self.loaded.profile)
            self.source = Searches(planner, self.cache, self.study.search, title)
        else:
            self.source = Grid(planner, self.cache, device)
        planner.refuse_unused_settings()
        self.missing = self.source.advance()
        self.plan_is_stale, self._plan_due = False, 0.0

    def check_patterns(self) -> None:
        """Refuses patterns that do not match what the same command printed before."""
        if not (earlier := self.cache.reread_example):
            return
        metric, records = self.study.metric.name, map(self.cache.record, self.source.runs.values())
        if not any(record and record.reports and metric in record.metrics for record in records):
            raise self.loaded.problem(
                "patterns" if self.study.patterns else "metric.name",
                f"{metric} is not found in what the same command printed before, which is in "
                f"{self.store.log_file(earlier.run_id)}; --keep-going trains anyway. "
                f"Its last lines:\n{self.store.log_tail(earlier.run_id, 12)}",
            )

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
    loaded: LoadedStudy, store: Store, has_gpu: Callable[[], bool], accept_code: bool = False
) -> Iterator[Sweep]:
    @cache  # asked for every run, and on a cluster each answer is a call to the head
    def device() -> str:
        gpus = loaded.study.resources.gpus
        return "cuda" if (has_gpu() if gpus is None else gpus) else "cpu"

    with open_planner(loaded, store) as planner:
        yield Sweep(planner, device, accept_code)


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
        yield Planner(loaded, program, project, trainer, description, inputs, store)
