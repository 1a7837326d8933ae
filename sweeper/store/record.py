"""The record of one attempt at one run: the stored truth that everything else derives from."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["done", "diverged", "failed", "pruned"]
CLASH = "SharedFile"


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


class Record(BaseModel):
    # JSON has no NaN or Infinity, so they are stored as strings.
    model_config = ConfigDict(ser_json_inf_nan="strings")

    format: Literal[1] = 1
    run_id: str
    status: Status
    seed: int
    trainer: str
    project: str = ""
    """The trainer's folder, from the results folder. Empty for an installed trainer."""
    config: dict[str, Any]
    """Nested, with the defaults filled in."""
    command: list[str] = []
    """Of a script: its arguments, with the config and the seed filled in."""
    code: str
    """The digest of the trainer's code."""
    inputs: dict[str, str] = {}
    """The digest of each piece of data."""
    group: list[str] = []
    """The ids of the runs that trained as one batched model with it, itself included."""
    accepted_from: str | None = None
    """The run, on earlier code, that `--accept-code` took this record from."""
    unread: list[str] = []
    """The config keys that the trainer never looked at, where that can be told."""
    read_back: list[str] = []
    """Some of the files outside its own folder that it wrote and also read, from its workdir."""
    curve: list[dict[str, float]] = []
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
        reported = {name: value for step in self.curve for name, value in step.items()}
        return {"seconds": self.seconds} | reported

    @property
    def clashed(self) -> bool:
        """Another run wrote a file that it read back, so its curve may not be its own."""
        return (self.error or "").startswith(f"{CLASH}: ")

    def pruned_after(self, reports: int) -> Record:
        """As it would stand had it been pruned then."""
        seconds = self.seconds * reports / max(len(self.curve), reports)
        changes = {"status": "pruned", "curve": self.curve[:reports], "seconds": seconds}
        return self.model_copy(update=changes)
