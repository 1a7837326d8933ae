"""Turning runs into what a worker is sent."""

import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path

from sweeper.errors import BadSetting
from sweeper.execution.environment import git_commit
from sweeper.execution.job import Launch, Member
from sweeper.execution.parcels import Parcel, parcel_of
from sweeper.planning.input_files import InputFile
from sweeper.planning.planner import Planner
from sweeper.planning.run import Run
from sweeper.store.runs import Store
from sweeper.study.settings import is_within
from sweeper.trainer import LENGTH, Input


class Dispatch:
    def __init__(self, planner: Planner, results: Path, ship: bool) -> None:
        self.planner, self.ship = planner, ship
        self._parcels: dict[tuple[str, Path | None], Parcel] = {}
        self._sharers: Counter[str] = Counter()
        study, loaded = planner.study, planner.loaded
        checkpoints = study.checkpoints
        if checkpoints.storage and "://" not in checkpoints.storage:
            folder = loaded.path("checkpoints.storage", checkpoints.storage)
            checkpoints = checkpoints.model_copy(update={"storage": str(folder)})
        self.launch = Launch(
            program=planner.program,
            trainer_name=study.trainer_name,
            project=planner.project,
            workdir=loaded.workdir,
            results=results,
            token_file=results / f".launch-{uuid.uuid4().hex}",
            traces=Store(results).traces,
            reuse_modules=study.reuse_modules,
            checkpoints=checkpoints,
            timeout=study.timeout,
            cpus=study.resources.cpus,
            git_commit=git_commit(loaded.workdir),
        )

    def members(self, runs: Iterable[Run]) -> tuple[Member, ...]:
        return tuple(
            Member(
                run_id=run.id,
                seed=run.seed,
                given=run.recipe.given,
                config=run.recipe.config,
                code=run.recipe.code_digest,
                inputs=run.recipe.input_digests,
                read_for_inputs=run.recipe.read_for_inputs,
                parcels=self.parcels(run),
                stage_ids=self.shared_stages(run),
            )
            for run in runs
        )

    def expect(self, runs: Iterable[Run]) -> None:
        self._sharers.update(stage for run in runs for stage in run.stage_ids.values())

    def shared_stages(self, run: Run) -> dict[str, str]:
        """A stage is worth saving if another run has it too, or a search may yet draw one."""
        study = self.planner.study
        return {
            name: stage
            for name, stage in run.stage_ids.items()
            if study.checkpoints.share
            and (self._sharers[stage] > 1 or name == LENGTH or self._varies_later(run, name))
        }

    def _varies_later(self, run: Run, stage: str) -> bool:
        search, later = self.planner.study.search, run.recipe.stages[stage]
        return search is not None and all(
            any(is_within(key, section) for section in later) for key in search.space
        )

    def parcels(self, run: Run) -> dict[str, Parcel]:
        """Prepares the run's data, if no earlier run has."""
        return {name: self._parcel(data) for name, data in run.recipe.inputs.items()}

    def _parcel(self, data: Input) -> Parcel:
        path = data.path if isinstance(data, InputFile) else None
        if (data.digest, path) not in self._parcels:
            try:
                with chdir(self.launch.workdir):
                    prepared = data.prepare().absolute()
            except BadSetting as error:
                raise self.planner.loaded.problem(f"config.{error.key}", error.problem) from None
            planned = data.digest if path else None
            self._parcels[data.digest, path] = parcel_of(prepared, planned, self.ship)
        return self._parcels[data.digest, path]
