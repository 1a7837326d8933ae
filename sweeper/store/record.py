"""A record holds one attempt at one run. Everything in a report derives from records."""

import re
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, field_validator

from sweeper.store.view import MetricView
from sweeper.trial import Curve

Status = Literal["done", "diverged", "failed", "pruned", "running"]
FINISHED = ("done", "diverged")
MOST_VALUES_HELD = 8
"""A curve with more values stays on disk until it is asked for."""


class Environment(BaseModel):
    host: str = ""
    device: str = ""
    """This names the processor or the GPU."""
    threads: int = 1
    precision: str | None = None
    device_note: str | None = None
    packages: dict[str, str] = {}
    git_commit: str | None = None
    gpu_memory: float | None = None
    """The run needed at most this share of its GPU's memory."""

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
    """The key covers the program, config, seed and declared data. Format 1 has none."""
    manifest: str = ""
    """This is the digest of the list of what the run read. Format 1 has none."""
    status: Status
    seed: int
    trainer: str
    project: str = ""
    """This is the trainer's folder, from the results folder. An installed trainer has none."""
    config: dict[str, Any]
    """It is nested, and has the defaults filled in."""
    schedule: list[dict[str, Any]] = []
    """In population-based training, this holds the settings that changed, for each generation so
    far. `config` is that of the last."""
    generations: int = 1
    command: list[str] = []
    """A script ran with these arguments."""
    env: dict[str, str] = {}
    """The study set these variables."""
    config_file: str | None = None
    code: str = ""
    """This is the digest of the code that it read."""
    inputs: dict[str, str] = {}
    """This holds the digest of each piece of declared data."""
    group: list[str] = []
    """These runs, itself included, trained as one batched model."""
    accepted_from: str | None = None
    """`--accept-code` took this record from that run, which was made on earlier code."""
    rerun_at: datetime | None = None
    """The `--rerun` that started then made it, so it replaces earlier results."""
    refused: dict[str, str] = {}
    """These metrics are left out, because this text could not be read as one number."""
    unread: list[str] = []
    """The trainer never looked at these keys of its config dict."""
    held_curve: Curve = Field([], alias="curve")
    """This is all of `curve` or, where `stored_curve` is set, the last value of each metric."""
    stored_curve: tuple[str, int] | None = Field(None, exclude=True)
    """This names the record's file, and how many of its reports count."""
    view: InstanceOf[MetricView] | None = Field(None, exclude=True)
    result: dict[str, float] | None = Field(None, exclude=True)
    """With `view`, these give `curve` and `metrics` as one study reads the reports."""
    error: str | None = None
    """It is one line long."""
    traceback: str | None = None
    finished_at: datetime
    seconds: float
    """This is the run's share of the time that its group trained."""
    environment: Environment = Environment()

    @property
    def metrics(self) -> dict[str, float]:
        """Returns the run's result, as its study reads it."""
        if view := self.view:  # A long curve takes seconds, so it is read only when asked for.
            if self.result is None:
                reports = self.raw_curve if view.selector else self.held_curve
                self.result = view.result(reports, self.seconds)
            return self.result
        return self.last_values

    @property
    def last_values(self) -> dict[str, float]:
        """Returns the last value reported of each metric. Every run also has `seconds`."""
        reported = {name: value for step in self.held_curve for name, value in step.items()}
        return {"seconds": self.seconds} | reported

    @property
    def curve(self) -> Curve:
        return self.view.curve(self.raw_curve) if self.view else self.raw_curve

    @property
    def raw_curve(self) -> Curve:
        if self.stored_curve is None:
            return self.held_curve
        file, reports = self.stored_curve
        return Record.model_validate_json(Path(file).read_bytes()).held_curve[:reports]

    @property
    def is_partial(self) -> bool:
        """Tells whether the run ended with a generation that is not the last."""
        return self.status == "done" and 0 < len(self.schedule) < self.generations

    @property
    def reports(self) -> int:
        return self.stored_curve[1] if self.stored_curve else len(self.held_curve)

    def seen_through(self, view: MetricView) -> Record:
        return self.model_copy(update={"view": view, "result": None}) if view else self

    def changed(self, **changes: Any) -> Record:
        """Returns a copy with these changes, which holds its whole curve."""
        curve = changes.pop("curve") if "curve" in changes else self.raw_curve
        return self.model_copy(update=changes | {"held_curve": curve, "stored_curve": None})

    def stored_in(self, file: str | None) -> Record:
        """Drops a long curve from memory, since that file has it."""
        curve, self.stored_curve = self.held_curve, None
        if file and len(curve) > 1 and sum(map(len, curve)) > MOST_VALUES_HELD:
            last = {name: value for step in curve for name, value in step.items()}
            self.held_curve, self.stored_curve = [last], (file, len(curve))
        return self

    def pruned_after(self, reports: int) -> Record:
        """Returns the record as it would be had the run been pruned then."""
        seconds = self.seconds * reports / max(self.reports, reports)
        pruned = self.changed(status="pruned", curve=self.raw_curve[:reports], seconds=seconds)
        return pruned.stored_in(self.stored_curve and self.stored_curve[0])


def error_kind(error: str | None) -> str:
    """Returns the same text for errors that differ only in their numbers and memory addresses."""
    return re.sub(r"0x[0-9a-f]+|[-+]?\d+(\.\d+)?(e[-+]?\d+)?", "#", error or "")
