"""The dispatcher prepares what workers need: the settings of the launch, and each job's data."""

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from sweeper.dependencies.variables import is_of_machine
from sweeper.dependencies.zones import Zone, is_below
from sweeper.errors import BadInput, BadSetting
from sweeper.execution.inputs import InputRef, input_ref
from sweeper.execution.job import Job, Launch
from sweeper.execution.worker.environment import git_commit
from sweeper.planning.planner import Planner
from sweeper.planning.project_files import path_from, texts_in
from sweeper.planning.run import Run
from sweeper.store.plan import title_of
from sweeper.store.runs import Store
from sweeper.study.settings import is_within
from sweeper.trainer import LENGTH


class Dispatcher:
    def __init__(
        self, planner: Planner, results: Path, on_cluster: bool, rerun_at: datetime | None = None
    ) -> None:
        self.planner, self.on_cluster = planner, on_cluster
        self._inputs: dict[Path | str, InputRef] = {}
        self._sharers: Counter[str] = Counter()
        study, loaded, project = planner.study, planner.loaded, planner.project
        description, objective = planner.description, study.objectives[0].name
        checkpoints = study.checkpoints
        if checkpoints.storage and "://" not in checkpoints.storage:
            folder = loaded.path("checkpoints.storage", checkpoints.storage)
            checkpoints = checkpoints.model_copy(update={"storage": str(folder)})
        if missing := loaded.secrets.missing_in(study.model_dump()):
            raise BadInput(
                f"{missing[0]} stands for a secret, which is not stored; give it with --set"
            )
        sent = (
            project.variables_named(project.snapshot.files, os.environ)
            if on_cluster
            else os.environ
        )
        self.launch = Launch(
            program=planner.program,
            project=project,
            study=title_of(study, loaded.profile),
            trainer_name=study.trainer_name,
            objective=None if objective in (*study.derived, "seconds") else objective,
            project_name=planner.project_name,
            results=results,
            scratch=Store(results).scratch / uuid.uuid4().hex[:16],
            environment={n: os.environ[n] for n in sent if not (on_cluster and is_of_machine(n))},
            on_cluster=on_cluster,
            secrets=loaded.secrets,
            may_trace=study.isolation == "trace",
            copied=()
            if planner.program.is_installed and description.declares_inputs
            else project.folders,
            preload=description.preloadable,
            reuses_process=not study.command and (study.reuse_modules or description.reusable),
            checkpoints=checkpoints.model_copy(
                update=loaded.secrets.reveal(checkpoints.model_dump())
            ),
            timeout=study.timeout,
            cpus=study.resources.cpus,
            git_commit=git_commit(loaded.workdir),
            rerun_at=rerun_at,
        )

    def prepare(self, job: Job) -> Job:
        job.inputs = {name: ref for run in job.runs for name, ref in self.inputs(run).items()}
        job.shared_stages = frozenset(self.shared_stages(job.runs[0]))
        return job

    def expect(self, runs: Iterable[Run]) -> None:
        self._sharers.update(stage for run in runs for stage in run.stage_ids.values())

    def shared_stages(self, run: Run) -> dict[str, str]:
        """A stage is worth saving if another run has it too, or a search may yet sample one."""
        study = self.planner.study
        return {
            name: stage
            for name, stage in run.stage_ids.items()
            if study.checkpoints.share
            and not self.launch.rerun_at
            and (self._sharers[stage] > 1 or name == LENGTH or self._varies_later(run, name))
        }

    def _varies_later(self, run: Run, stage: str) -> bool:
        search, later = self.planner.study.search, run.resolved.stages[stage]
        return search is not None and all(
            any(is_within(key, section) for section in later) for key in search.space
        )

    def inputs(self, run: Run) -> dict[str, InputRef]:
        """Prepares the run's data, if no earlier run has."""
        planner = self.planner
        found = {name: self._prepared(digest) for name, (digest, _) in run.resolved.inputs.items()}
        for name, path in planner.inputs.items():
            found[name] = self._by_path(path, planner.input_digests[name])
        return found | {f"sent ({path})": self._by_path(path) for path in self._named_data(run)}

    def _named_data(self, run: Run) -> Iterator[Path]:
        """Yields the data that a setting or an argument names and that the snapshot lacks."""
        planner, project = self.planner, self.planner.project
        if self.on_cluster and not planner.description.declares_inputs:
            words = [word.rpartition("=")[2] for word in planner.study.command or ()]
            for text in texts_in([run.resolved.given, words]):
                path = path_from(planner.loaded.workdir, text)
                is_own = any(
                    is_below(own, str(path).rstrip("/"))
                    for own in (*project.folders, project.results)
                )
                is_data = project.zones.of(str(path)) in (Zone.PROJECT, Zone.OUTSIDE) and not is_own
                is_sent = str(path) in project.snapshot.files or path in planner.inputs.values()
                if is_data and not is_sent and project.is_tracked(str(path)) and path.exists():
                    yield path

    def _by_path(self, path: Path, digest: str | None = None) -> InputRef:
        if path not in self._inputs:
            self._inputs[path] = input_ref(path, digest, self.on_cluster)
        return self._inputs[path]

    def _prepared(self, digest: str) -> InputRef:
        if digest not in self._inputs:
            try:
                path = self.planner.trainer.prepare(digest)
            except BadSetting as error:
                raise self.planner.loaded.problem(f"config.{error.key}", error.problem) from None
            self._inputs[digest] = input_ref(path, None, self.on_cluster)
        return self._inputs[digest]
