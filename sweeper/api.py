"""The Python interface offers the `run` and `report` commands, with results as DataFrames."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweeper.report.results import Results
    from sweeper.study.load import StudySource

type Study = str | os.PathLike[str] | Mapping[str, Any]


def run(
    study: Study,
    *,
    profile: str | None = None,
    set: Mapping[str, Any] | None = None,
    results: str | os.PathLike[str] = "results",
    address: str | None = None,
    accept_code: bool = False,
    keep_going: bool = False,
    rerun: bool = False,
    quiet: bool = False,
) -> Results:
    """Trains what is missing, writes the report, and returns the results.

    `study` is a file or the same content as a dict; `set` maps paths in it to new values. Failed
    runs are rows of the results. Bad input raises `BadInput`, and a study cut short `Stopped`.
    """
    from rich.console import Console

    from sweeper.commands.run import run_study

    return run_study(
        _source(study),
        profile=profile,
        overrides=_overrides(set),
        results=Path(results),
        address=address,
        accept_code=accept_code,
        keep_going=keep_going,
        rerun=rerun,
        console=Console(highlight=False, quiet=quiet, force_jupyter=False),
    ).results


def load(
    study: Study,
    *,
    profile: str | None = None,
    set: Mapping[str, Any] | None = None,
    results: str | os.PathLike[str] = "results",
) -> Results:
    """Returns the results so far. It never trains, and writes nothing."""
    from sweeper.commands.stored import stored_plan
    from sweeper.report.results import Results
    from sweeper.store.runs import Store

    store = Store(Path(results))
    plan, _ = stored_plan(_source(study), profile, _overrides(set), store)
    return Results(plan, store.records_of(plan, live=True), store.files)


def _source(study: Study) -> StudySource:
    return study if isinstance(study, Mapping) else Path(study)


def _overrides(values: Mapping[str, Any] | None) -> list[str]:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else os.fspath(value)

    return [
        f"{path}={json.dumps(value, ensure_ascii=False, default=plain)}"
        for path, value in (values or {}).items()
    ]
