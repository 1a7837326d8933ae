"""A study, checked and laid beside the records: what it wants, and what of that is missing."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Protocol

from sweeper.loading.program import loaded_program
from sweeper.planning.earlier_output import EarlierOutput
from sweeper.planning.grid import Grid
from sweeper.planning.history import History
from sweeper.planning.input_files import InputFile
from sweeper.planning.ledger import Ledger, Order
from sweeper.planning.planner import Planner
from sweeper.planning.run import Run
from sweeper.store.plan import Cell, Plan, title_of
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy


class Source(Protocol):
    """A grid or a search."""

    @property
    def cells(self) -> list[Cell]: ...
    @property
    def runs(self) -> Mapping[str, Run]: ...
    @property
    def pruned(self) -> dict[str, int]: ...
    @property
    def undrawn(self) -> int: ...

    def advance(self, finished: Sequence[str] = ()) -> list[Order]:
        """The missing runs that it has not yet asked for."""

    def save(self) -> None:
        """Store what it has decided that the study file does not say."""


class Sweep:
    def __init__(self, planner: Planner, device: Callable[[], str], accept_code: bool) -> None:
        self.planner, self.store = planner, planner.store
        self.loaded, self.study = planner.loaded, planner.study
        self.history = History(planner)
        command = planner.program.command
        self.output = EarlierOutput(command, self.history) if command else None
        self.ledger = Ledger(self.history, self.output, accept_code)
        self.source: Source
        if self.study.search:
            from sweeper.search.searches import Searches  # Optuna takes a while to import

            title = title_of(self.study, self.loaded.profile)
            self.source = Searches(planner, self.ledger, self.study.search, title)
        else:
            self.source = Grid(planner, self.ledger, device)
        planner.refuse_dead_settings()
        self.first_orders = self.source.advance()

    def refuse_blind_patterns(self) -> None:
        """Before hours go into output that is known not to match."""
        if not (self.output and (earlier := self.output.example)):
            return
        metric, records = self.study.metric.name, map(self.ledger.record, self.source.runs.values())
        if not any(record and record.curve and metric in record.metrics for record in records):
            raise self.loaded.problem(
                "patterns" if self.study.patterns else "metric.name",
                f"{metric} is not found in what the same command printed before, which is in "
                f"{self.store.log_file(earlier.run_id)}; --keep-going goes on anyway. "
                f"Its last lines:\n{self.store.log_tail(earlier.run_id, 12)}",
            )

    def data(self) -> tuple[list[str], dict[str, str]]:
        """The descriptions of the runs' inputs, and the digests of those that are plain files."""
        recipes = {run.recipe.digest: run.recipe for run in self.source.runs.values()}.values()
        inputs = [data for recipe in recipes for data in recipe.inputs.values()]
        files = {data.path: data.digest for data in inputs if isinstance(data, InputFile)}
        return (
            list(dict.fromkeys(data.description for data in inputs if data.description)),
            {os.path.relpath(path, self.loaded.workdir): digest for path, digest in files.items()},
        )

    def plan(self) -> Plan:
        loaded, trainer, root = self.loaded, self.planner.trainer, self.store.root
        descriptions, files = self.data()
        return Plan(
            study=self.study,
            file=os.path.relpath(loaded.file.resolve(), root) if loaded.file else None,
            profile=loaded.profile,
            overrides=loaded.overrides,
            data=descriptions,
            cells=self.source.cells,
            pruned=self.source.pruned,
            undrawn=self.source.undrawn,
            code={file: digest for code in self._codes().values() for file, digest in code.items()},
            files=files,
            labels=dict(trainer.labels),
            oracle_metrics=sorted(trainer.oracle_metrics),
            task_keys=sorted(trainer.task_keys),
            validators=dict(trainer.validators),
        )

    def save(self) -> Plan:
        self.source.save()
        if self.output:
            self.output.save()
        self.planner.files.note_outputs()
        for digest, files in self._codes().items():
            self.store.write_code(digest, files)
        plan = self.plan()
        self.store.write_plan(plan)
        return plan

    def _codes(self) -> dict[str, dict[str, str]]:
        return {run.recipe.code_digest: run.recipe.code for run in self.source.runs.values()}


@contextmanager
def open_sweep(
    loaded: LoadedStudy, store: Store, has_gpu: Callable[[], bool], accept_code: bool = False
) -> Iterator[Sweep]:
    @cache  # asked for every run, and on a cluster each answer is a call to the head
    def device() -> str:
        gpus = loaded.study.resources.gpus
        return "cuda" if (has_gpu() if gpus is None else gpus) else "cpu"

    with loaded_program(loaded) as (program, trainer):
        yield Sweep(Planner(loaded, program, trainer, store), device, accept_code)
