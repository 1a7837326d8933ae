"""The stored plan: which runs a study asked for. With the records, it is all a report needs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from sweeper.study.schema import Study
from sweeper.trainer import Validator


class Cell(BaseModel):
    """One config, run on every seed."""

    variant: str | None = None
    point: dict[str, Any] = {}
    """Its value on each grid axis. An axis that its variant removes is absent."""
    runs: dict[int, str]
    """Run ids by seed."""
    number: int | None = None
    """In a search: its place in the order of draws, within its variant and grid point."""
    drawn: dict[str, Any] = {}
    """In a search: the values drawn. A dimension whose condition does not hold is absent."""
    confirmation: dict[int, str] = {}
    """In a search, for the top points only: run ids by fresh seed."""


class Draws(BaseModel):
    """The points that one search has drawn, in order. They stand when its space is edited."""

    format: Literal[1, 2] = 2
    points: list[dict[str, Any]]
    manifests: list[str] = []
    """Those of the results on which the draws were based."""


class Plan(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: Literal[1, 2] = 2
    study: Study
    """With its profile and overrides applied, and its ranges written out."""
    file: str | None = None
    """The study file, relative to the results folder."""
    profile: str | None = None
    overrides: list[str] = []
    """The `--set` options, as typed."""
    data: list[str] = []
    """Descriptions of the data, for stamping on figures."""
    cells: list[Cell]
    pruned: dict[str, int] = {}
    """In a search: after how many reports it pruned a run, by run id."""
    undrawn: int = 0
    """In a search: at most how many more runs it will ask for."""
    code: dict[str, str] = {}
    """In format 1, whose records have no manifest: the digest of each source file."""
    files: dict[str, str] = {}
    """The digest of each declared input, by its path from the study's workdir."""
    changed_since: list[str] = []
    """The files that its runs read and that have changed here. Filled in when a plan is read."""
    labels: dict[str, str] = {}
    oracle_metrics: list[str] = []
    task_keys: list[str] = []
    validators: dict[str, Validator] = {}

    @property
    def title(self) -> str:
        return title_of(self.study, self.profile)

    @property
    def run_ids(self) -> list[str]:
        """Each once: cells that resolve to the same config share their runs."""
        ids = (run for c in self.cells for run in (*c.runs.values(), *c.confirmation.values()))
        return list(dict.fromkeys(ids))


def title_of(study: Study, profile: str | None) -> str:
    """Also the name of the report's folder."""
    return f"{study.name}-{profile}" if profile else study.name
