"""The record of one attempt at one run: the stored truth that everything else derives from."""

import re
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from sweeper.trial import Curve

Status = Literal["done", "diverged", "failed", "pruned"]
FINISHED = ("done", "diverged")
MOST_VALUES_HELD = 8
"""A curve with more stays on disk until it is asked for."""


class Environment(BaseModel):
    host: str = ""
    device: str = ""
    """The processor's or the GPU's name."""
    threads: int = 1
    precision: str | None = None
    packages: dict[str, str] = {}
    git_commit: str | None = None
    gpu_memory: float | None = None
    """The share of its GPU's memory that it needed at most."""

    @field_validator("packages")
    @classmethod
    def _held_once(cls, packages: dict[str, str]) -> dict[str, str]:
        return _one_dict(tuple(packages.items()))


@lru_cache(maxsize=64)
def _one_dict(items: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return dict(items)


class Record(BaseModel):
    # JSON has no NaN or Infinity, so they are stored as strings.
    model_config = ConfigDict(ser_json_inf_nan="strings", serialize_by_alias=True)

    format: Literal[1, 2] = 2
    run_id: str
    key: str = ""
    """Stands for the program, config, seed and declared data. Format 1 has none."""
    manifest: str = ""
    """The digest of the list of what the run read. Format 1 has none."""
    status: Status
    seed: int
    trainer: str
    project: str = ""
    """The trainer's folder, from the results folder. Empty for an installed trainer."""
    config: dict[str, Any]
    """Nested, with the defaults filled in."""
    command: list[str] = []
    """Of a script: its arguments, with the config and the seed filled in."""
    code: str = ""
    """The digest of the code that it read."""
    inputs: dict[str, str] = {}
    """The digest of each piece of declared data."""
    group: list[str] = []
    """The ids of the runs that trained as one batched model with it, itself included."""
    accepted_from: str | None = None
    """The run, on earlier code, that `--accept-code` took this record from."""
    unread: list[str] = []
    """The config keys that the trainer never looked at, where that can be told."""
    held_curve: Curve = Field([], alias="curve")
    """All of `curve` or, where `stored_curve` is set, the last value of each metric."""
    stored_curve: tuple[str, int] | None = Field(None, exclude=True)
    """The record's file, and how many of its reports count."""
    error: str | None = None
    """One line."""
    traceback: str | None = None
    finished_at: datetime
    seconds: float
    """Its share of the time that its group trained."""
    environment: Environment = Environment()

    @property
    def metrics(self) -> dict[str, float]:
        """The last value reported of each metric. Every run also has `seconds`."""
        reported = {name: value for step in self.held_curve for name, value in step.items()}
        return {"seconds": self.seconds} | reported

    @property
    def curve(self) -> Curve:
        if self.stored_curve is None:
            return self.held_curve
        file, reports = self.stored_curve
        return Record.model_validate_json(Path(file).read_bytes()).held_curve[:reports]

    @property
    def reports(self) -> int:
        return self.stored_curve[1] if self.stored_curve else len(self.held_curve)

    def changed(self, **changes: Any) -> Record:
        """A copy that holds its whole curve."""
        curve = changes.pop("curve") if "curve" in changes else self.curve
        return self.model_copy(update=changes | {"held_curve": curve, "stored_curve": None})

    def stored_in(self, file: str | None) -> Record:
        """The same record, with a long curve left in that file."""
        curve, self.stored_curve = self.held_curve, None
        if file and len(curve) > 1 and sum(map(len, curve)) > MOST_VALUES_HELD:
            last = {name: value for step in curve for name, value in step.items()}
            self.held_curve, self.stored_curve = [last], (file, len(curve))
        return self

    def pruned_after(self, reports: int) -> Record:
        """As it would stand had it been pruned then."""
        seconds = self.seconds * reports / max(self.reports, reports)
        pruned = self.changed(status="pruned", curve=self.curve[:reports], seconds=seconds)
        return pruned.stored_in(self.stored_curve and self.stored_curve[0])


def error_kind(error: str | None) -> str:
    """Returns the same text for errors that differ only in their numbers and memory addresses."""
    return re.sub(r"0x[0-9a-f]+|[-+]?\d+(\.\d+)?(e[-+]?\d+)?", "#", error or "")
