"""These classes are what the driver sends to a worker, and what comes back."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sweeper.dependencies.project import Project
from sweeper.execution.inputs import InputRef
from sweeper.planning.run import Group, Run
from sweeper.program.program import Program
from sweeper.store.manifest import Manifest
from sweeper.store.record import Record
from sweeper.study.schema import Checkpoints
from sweeper.study.secrets import Secrets

LONGEST_ERROR, LONGEST_TRACEBACK = 600, 20_000


@dataclass(frozen=True, kw_only=True)
class Launch:
    """All jobs of one `sweeper run` share these settings, which reach each node once."""

    program: Program
    project: Project
    study: str
    """This tells the study's runs from those of other studies."""
    trainer_name: str
    objective: str | None
    """The trainer itself reports this. It is None where the objective is derived."""
    project_name: str
    results: Path
    scratch: Path
    """A worker that sees this folder sees the results folder, and writes into it itself."""
    environment: dict[str, str]
    """These are the driver's variables. A cluster gets only those that the project names."""
    on_cluster: bool
    secrets: Secrets
    may_trace: bool
    copied: tuple[str, ...]
    """A run that is not traced gets a copy of these folders."""
    preload: tuple[str, ...]
    reuses_process: bool
    checkpoints: Checkpoints
    timeout: float | None
    cpus: int
    git_commit: str | None
    rerun_at: datetime | None


@dataclass(frozen=True)
class Download:
    """Earlier runs of the study all made this alike, so later ones are given it."""

    name: str
    run_id: str
    manifest: str


@dataclass(eq=False, kw_only=True)
class Job:
    """A job trains one group of runs. It waits in the scheduler, and then goes to a worker."""

    runs: Group
    inputs: dict[str, InputRef] = field(default_factory=dict)
    shared_stages: frozenset[str] = frozenset()
    gpus: float = 0
    earlier_precision: str | None = None
    downloads: tuple[Download, ...] = ()
    """A worker that sees the results folder finds a later list there."""
    shared_error: str | None = None
    """It failed with this on a shared GPU, and so gets a whole one."""
    crashes: int = 0
    started: float | None = None
    dead_nodes: int | None = None
    """The cluster had this many when the job was first handed out."""

    @property
    def run_ids(self) -> list[str]:
        return [run.id for run in self.runs]

    def record(self, launch: Launch, run: Run, **ending: Any) -> Record:
        """Makes the record of a run that has just ended."""
        program, config = launch.program, run.resolved.config
        for name in ("error", "traceback"):
            ending[name] = _storable(launch.secrets.redact(ending.get(name) or "")) or None
        ending["error"] = ending["error"] and ending["error"][:LONGEST_ERROR]
        return Record(
            run_id=run.id,
            key=run.key,
            seed=run.seed,
            trainer=launch.trainer_name,
            project=launch.project_name,
            config=config,
            schedule=run.schedule,
            generations=run.generations,
            command=program.command_line(config, seed=run.seed),
            env=program.environment(config, seed=run.seed),
            config_file=program.config_file,
            rerun_at=launch.rerun_at,
            inputs=run.resolved.input_digests,
            group=self.run_ids,
            finished_at=datetime.now(UTC),
            **ending,
        )


@dataclass(frozen=True, kw_only=True)
class Outcome:
    records: list[Record]
    crash: str | None = None
    """If the run's process died, this says how, and there are no records."""
    stops_study: bool = False
    """The run failed in a way that every other would."""
    unsaved: bool = False
    """The records are not in the results folder yet, and nor is the manifest."""
    manifest: Manifest | None = None
    archive: bytes | None = None
    """A worker that cannot see the results folder sends its runs' files and logs in this."""


def _storable(text: str) -> str:
    """Shortens and cleans a text, which may hold a whole tensor or bytes that are no text."""
    if len(text) > LONGEST_TRACEBACK:
        text = f"{text[: LONGEST_TRACEBACK // 2]}\n[...]\n{text[-LONGEST_TRACEBACK // 2 :]}"
    return text.encode(errors="replace").decode()
