"""What the driver sends to a worker, and what comes back."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sweeper.dependencies.project import Project
from sweeper.execution.inputs import InputRef
from sweeper.program.program import Program
from sweeper.search.pruning import Pruning
from sweeper.store.manifest import Manifest
from sweeper.store.record import Record
from sweeper.study.schema import Checkpoints
from sweeper.study.secrets import Secrets

LONGEST_ERROR, LONGEST_TRACEBACK = 600, 20_000


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What all jobs of one `sweeper run` share. It reaches each node once."""

    program: Program
    project: Project
    study: str
    """Tells the study's runs from those of other studies."""
    trainer_name: str
    project_name: str
    results: Path
    scratch: Path
    """A worker that sees this folder sees the results folder, and writes into it itself."""
    environment: dict[str, str]
    """The driver's. A cluster is sent only the variables that the project names."""
    on_cluster: bool
    secrets: Secrets
    may_trace: bool
    copied: tuple[str, ...]
    """The folders of which a run that is not traced gets a copy."""
    preload: tuple[str, ...]
    reuses_process: bool
    checkpoints: Checkpoints
    timeout: float | None
    cpus: int
    git_commit: str | None


@dataclass(frozen=True, kw_only=True)
class Member:
    run_id: str
    key: str
    seed: int
    given: dict[str, Any]
    config: dict[str, Any]
    input_digests: dict[str, str]
    read_for_inputs: frozenset[str]
    inputs: dict[str, InputRef]
    stage_ids: dict[str, str]
    """Of the stages that it may share with other runs."""


@dataclass(frozen=True)
class Download:
    """Something that earlier runs of the study all made alike, and that later ones are given."""

    name: str
    run_id: str
    manifest: str
    """That of the run which has it."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """Runs that train as one batched model. Most often there is just one."""

    members: tuple[Member, ...]
    gpus: float = 0
    pruning: Pruning | None = None
    downloads: tuple[Download, ...] = ()
    """For a worker that cannot see the results folder, where the others find a later list."""

    def record(self, launch: Launch, member: Member, **ending: Any) -> Record:
        """Of a member that has just ended, as `ending` says."""
        command = launch.program.command
        for name in ("error", "traceback"):
            ending[name] = _storable(launch.secrets.redact(ending.get(name) or "")) or None
        ending["error"] = ending["error"] and ending["error"][:LONGEST_ERROR]
        return Record(
            run_id=member.run_id,
            key=member.key,
            seed=member.seed,
            trainer=launch.trainer_name,
            project=launch.project_name,
            config=member.config,
            command=command.line(member.config, seed=member.seed) if command else [],
            inputs=member.input_digests,
            group=[other.run_id for other in self.members],
            finished_at=datetime.now(UTC),
            **ending,
        )


@dataclass(frozen=True, kw_only=True)
class Outcome:
    records: list[Record]
    crash: str | None = None
    """How the run's process died, if it did. Then there are no records."""
    stops_study: bool = False
    """The run failed in a way that every other would."""
    unsaved: bool = False
    """The records are not in the results folder yet, and nor is the manifest."""
    manifest: Manifest | None = None
    archive: bytes | None = None
    """The runs' files and logs, from a worker that cannot see the results folder."""


def _storable(text: str) -> str:
    """A file's name may hold bytes that are no text, and a message a whole tensor."""
    if len(text) > LONGEST_TRACEBACK:
        text = f"{text[: LONGEST_TRACEBACK // 2]}\n[...]\n{text[-LONGEST_TRACEBACK // 2 :]}"
    return text.encode(errors="replace").decode()
