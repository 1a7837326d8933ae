"""What the driver sends to a worker, and what comes back."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sweeper.execution.parcels import Parcel
from sweeper.loading.program import Program
from sweeper.search.pruning import Pruning
from sweeper.store.record import Record
from sweeper.study.schema import Checkpoints


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What all jobs of one `sweeper run` share. It reaches each node once."""

    program: Program
    trainer_name: str
    project: str
    workdir: Path
    results: Path
    token_file: Path
    """A worker that sees this file sees the results folder, and writes into it itself."""
    traces: Path
    """Where runs note the files that they write."""
    reuse_modules: bool
    checkpoints: Checkpoints
    timeout: float | None
    cpus: int
    git_commit: str | None


@dataclass(frozen=True, kw_only=True)
class Member:
    run_id: str
    seed: int
    given: dict[str, Any]
    config: dict[str, Any]
    code: str
    inputs: dict[str, str]
    read_for_inputs: frozenset[str]
    parcels: dict[str, Parcel]
    stage_ids: dict[str, str]
    """Of the stages that it may share with other runs."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """Runs that train as one batched model. Most often there is just one."""

    members: tuple[Member, ...]
    gpus: float = 0
    pruning: Pruning | None = None

    def record(self, launch: Launch, member: Member, **ending: Any) -> Record:
        """Of a member that has just ended, as `ending` says."""
        command = launch.program.command
        return Record(
            run_id=member.run_id,
            seed=member.seed,
            trainer=launch.trainer_name,
            project=launch.project,
            config=member.config,
            command=command.line(member.config, seed=member.seed) if command else [],
            code=member.code,
            inputs=member.inputs,
            group=[other.run_id for other in self.members],
            finished_at=datetime.now(UTC),
            **ending,
        )


@dataclass(frozen=True)
class Outcome:
    records: list[Record]
    archive: bytes | None = None
    """The runs' files and logs, from a worker that cannot see the results folder."""
    unsaved: bool = False
    """The records are not in the results folder yet."""
