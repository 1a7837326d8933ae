"""`sweeper report`, and the end of `sweeper run`, write the report from the records alone."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

import sweeper.report
import sweeper.text
from sweeper.report.terminal import Overview, print_overview
from sweeper.store.claims import locked
from sweeper.store.content import content_digest, digest_of
from sweeper.store.owned import OwnedFolder
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy
from sweeper.study.resolved import resolved_yaml

if TYPE_CHECKING:
    from sweeper.report.results import Results

OVERVIEW = ".overview.json"
"""A report keeps what the terminal shows, so that showing it again needs no pandas or scipy."""


@dataclass
class Published:
    """A report is made from this plan and these records."""

    plan: Plan
    records: dict[str, Record]
    store: Store

    @cached_property
    def results(self) -> Results:
        from sweeper.report.results import Results

        return Results(self.plan, self.records, self.store.files)


def publish(
    plan: Plan,
    store: Store,
    console: Console,
    loaded: LoadedStudy,
    refuse_unknown_metric: bool = False,
) -> Published:
    """A report that would come out the same stays, so `previous` holds one that differs."""
    published, folder = (
        Published(plan, store.records_of(plan, live=True), store),
        store.root / plan.title,
    )
    study_text, owned = resolved_yaml(plan.study, loaded, folder), OwnedFolder(folder)
    ends = {run_id: [r.status, str(r.finished_at)] for run_id, r in published.records.items()}
    stamp = digest_of([plan.model_dump_json(), ends, study_text, _drawing_code()])
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if written := owned.holding(stamp):
            overview = Overview.model_validate_json((folder / written[OVERVIEW]).read_bytes())
        else:
            overview = published.results.overview
        metric = plan.study.metric.name
        is_unknown = overview.metrics and metric not in overview.metrics
        if refuse_unknown_metric and is_unknown and not plan.study.metric.selector:
            known = ", ".join(sorted(overview.metrics)[:20])
            raise loaded.problem("metric.name", f"no run reported {metric}; the runs have {known}")
        written = written or _write(published.results, owned, study_text, stamp)
    del written[OVERVIEW]
    console.out("")
    print_overview(overview, console)
    shown = Path(os.path.relpath(folder))
    shown = folder if ".." in shown.parts else shown
    console.out("\n" + "\n".join(str(shown / name) for name in written.values()))
    for wanted, name in written.items():
        if wanted != name:
            note = f"{shown / wanted} is yours, so it stays. The report's version is {name}."
            console.out(note, style="yellow")
    return published


def _write(results: Results, folder: OwnedFolder, study_text: str, stamp: str) -> dict[str, str]:
    from sweeper.report.write import write_report

    with folder.draft() as draft:
        names = [path.name for path in write_report(results, draft)]
        texts = {"study.yaml": study_text, OVERVIEW: results.overview.model_dump_json()}
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8")
        return folder.replace(draft, [*names, *texts], stamp, keep_previous=True)


@cache
def _drawing_code() -> str:
    code = Path(sweeper.report.__file__).parent, Path(sweeper.text.__file__)
    return digest_of([content_digest(path) for path in code])
