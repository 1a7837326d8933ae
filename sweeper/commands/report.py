"""`sweeper report`, and the end of `sweeper run`: the report's folder, from the records alone."""

import os
from functools import cache
from pathlib import Path

from rich.console import Console

import sweeper.report
from sweeper.report.results import Results
from sweeper.report.terminal import print_results
from sweeper.store.claims import locked
from sweeper.store.content import content_digest, digest_of
from sweeper.store.owned import OwnedFolder
from sweeper.store.plan import Plan
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy
from sweeper.study.resolved import resolved_yaml


def results_of(plan: Plan, store: Store) -> Results:
    return Results(plan, store.records_of(plan), store.files)


def publish(
    plan: Plan,
    store: Store,
    console: Console,
    loaded: LoadedStudy,
    refuse_unknown_metric: bool = False,
) -> Results:
    results, folder = results_of(plan, store), store.root / plan.title
    metric, reported = plan.study.metric.name, results.analysis.reported
    if refuse_unknown_metric and reported and metric not in reported:
        known = ", ".join(sorted(reported)[:20])
        raise loaded.problem("metric.name", f"no run reported {metric}; the runs have {known}")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        written = _written(results, OwnedFolder(folder), resolved_yaml(plan.study, loaded, folder))
    console.out("")
    print_results(results, console)
    shown = Path(os.path.relpath(folder))
    shown = folder if ".." in shown.parts else shown
    console.out("\n" + "\n".join(str(shown / name) for name in written.values()))
    for wanted, name in written.items():
        if wanted != name:
            note = f"{shown / wanted} is yours, so it stays. The report's version is {name}."
            console.out(note, style="yellow")
    return results


def _written(results: Results, folder: OwnedFolder, study_text: str) -> dict[str, str]:
    """A report that would come out the same stays, so `previous` holds one that differs."""
    records = {run_id: [r.status, str(r.finished_at)] for run_id, r in results.records.items()}
    stamp = digest_of([results.plan.model_dump_json(), records, study_text, _drawing_code()])
    if written := folder.holding(stamp):
        return written
    from sweeper.report.write import write_report

    with folder.draft() as draft:
        names = [path.name for path in write_report(results, draft)] + ["study.yaml"]
        (draft / "study.yaml").write_text(study_text, encoding="utf-8")
        return folder.replace(draft, names, stamp, keep_previous=True)


@cache
def _drawing_code() -> str:
    return content_digest(Path(sweeper.report.__file__).parent)
