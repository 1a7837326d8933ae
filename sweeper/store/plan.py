"""The stored plan lists the runs of a study. With the records, it is all that a report needs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from sweeper.study.schema import Study
from sweeper.trainer import Validator


class Cell(BaseModel):
    """A cell is one config, which runs on every seed."""

    variant: str | None = None
    point: dict[str, Any] = {}
    """This holds its value on each grid axis. An axis that its variant removes is absent."""
    runs: dict[int, str]
    """This maps seeds to run ids."""
    number: int | None = None
    """A search numbers its points in order, within each variant and grid point."""
    drawn: dict[str, Any] = {}
    """A search sampled these values. A dimension whose condition does not hold is absent."""
    earlier: list[dict[str, Any]] = []
    """In population-based training, the generations before the last had these values."""
    confirmation: dict[int, str] = {}
    """For the top points of a search, this maps fresh seeds to run ids."""

    @property
    def schedule(self) -> list[dict[str, Any]]:
        return [*self.earlier, self.drawn]


class SampledPoints(BaseModel):
    """One search has sampled these points, in order. They stay when its space is edited."""

    format: Literal[1, 2] = 2
    points: list[dict[str, Any]]
    manifests: list[str] = []
    """The sampling was based on results with these manifests."""


class Plan(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: Literal[1, 2] = 2
    study: Study
    """Its profile and overrides are applied, and its ranges are written out."""
    file: str | None = None
    """The study file's path is relative to the results folder."""
    profile: str | None = None
    overrides: list[str] = []
    """These are the `--set` options, as typed."""
    data: list[str] = []
    """Figures are stamped with these descriptions of the data."""
    cells: list[Cell]
    pruned: dict[str, int] = {}
    """This maps the id of each run that a search pruned to its number of reports."""
    undrawn: int = 0
    """A search will ask for at most this many more runs."""
    code: dict[str, str] = {}
    """Format 1, whose records have no manifest, has the digest of each source file here."""
    files: dict[str, str] = {}
    """This holds the digest of each declared input, by its path from the study's workdir."""
    changed_since: list[str] = []
    """Its runs read these files, which have since changed. They are found when a plan is read."""
    labels: dict[str, str] = {}
    oracle_metrics: list[str] = []
    task_keys: list[str] = []
    validators: dict[str, Validator] = {}

    @property
    def title(self) -> str:
        return title_of(self.study, self.profile)

    @property
    def run_ids(self) -> list[str]:
        """Lists each run once, though cells that resolve to the same config share their runs."""
        ids = (run for c in self.cells for run in (*c.runs.values(), *c.confirmation.values()))
        return list(dict.fromkeys(ids))


def title_of(study: Study, profile: str | None) -> str:
    """The title also names the report's folder."""
    return f"{study.name}-{profile}" if profile else study.name
