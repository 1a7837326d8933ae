"""`sweeper status` shows a study's progress, also while another process runs it."""

import math
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import Any

from rich.console import Console

from sweeper.report.axes import VARIANT, axes_of, describe_run
from sweeper.store.plan import Plan
from sweeper.store.record import error_kind
from sweeper.store.runs import Store
from sweeper.store.view import MetricView
from sweeper.text import count
from sweeper.trial import CLOCKS


def status_summary(plan: Plan, store: Store) -> dict[str, Any]:
    ids, records = plan.run_ids, store.records_of(plan)
    metric = plan.study.metric.name
    counts = Counter(
        "diverged"
        if r.status == "done" and not math.isfinite(r.last_values.get(metric, 0))
        else r.status
        for r in records.values()
    )
    open_ids = [i for i in ids if i not in records or records[i].status == "failed"]
    running = list(filter(store.is_running, open_ids))
    failures: dict[str, list[str]] = {}
    for record in records.values():
        if record.status == "failed":
            failures.setdefault(error_kind(record.error), []).append(record.run_id)
    return {
        "study": plan.title,
        "total": len(ids) + plan.undrawn,
        "done": len(ids) - len(open_ids),
        "todo": len(open_ids) + plan.undrawn,
        **{status: counts[status] for status in ("diverged", "pruned", "failed")},
        "running": {i: store.progress(i) for i in running},
        "latest": {i: _latest(plan, store, i) for i in running},
        "failures": {records[alike[0]].error or "": alike for alike in failures.values()},
    }


def _latest(plan: Plan, store: Store, run_id: str) -> dict[str, float]:
    """Returns a running run's progress and the study's metric, or else some other metrics."""
    view, record = replace(MetricView.of(plan.study), selector=None), store.live_record(run_id)
    metrics = record.seen_through(view).metrics if record else {}
    metrics = {n: own for n, own in metrics.items() if n != "seconds" and math.isfinite(own)}
    names = [name for name in (view.step, *CLOCKS) if name in metrics][:1]
    names += [view.metric] if view.metric in metrics else list(metrics)[:3]
    return {name: metrics[name] for name in names if name}


def print_status(summary: dict[str, Any], plan: Plan, console: Console) -> None:
    ended = ", ".join(f"{summary[s]} {s}" for s in ("diverged", "pruned") if summary[s])
    counts = {"failed": summary["failed"], "running": len(summary["running"])}
    open_ = ", ".join(f"{number} {state}" for state, number in counts.items() if number)
    console.out(
        f"{summary['study']}: {count(summary['total'], 'run')}, {summary['done']} done"
        f"{ended and f' ({ended})'}, {summary['todo']} to do{open_ and f' ({open_})'}"
    )
    if plan.study.min_seeds and summary["todo"]:
        console.out(f"  More may follow, up to {len(plan.study.seeds)} seeds a cell.")
    if plan.study.pbt:
        console.out(
            "  Only each schedule's latest generation is counted, and as pruned unless it is the"
            " last. Earlier ones are kept."
        )
    for run_id, name in _named(plan, summary["running"]).items():
        share = summary["running"][run_id]
        latest = (f"{key}={value:.5g}" for key, value in summary["latest"][run_id].items())
        parts = ["  running", run_id[:8], name, *[f"{share:.0%}"] * bool(share), *latest]
        console.out("  ".join(parts))
    for error, ids in summary["failures"].items():
        console.out(f"  {len(ids)} failed: {error}  (sweeper show {ids[0][:8]})", style="red")


def _named(plan: Plan, run_ids: Container[str]) -> dict[str, str]:
    axes, names = axes_of(plan), dict[str, str]()
    for cell in plan.cells:
        variant = {} if cell.variant is None else {VARIANT: cell.variant}
        for seed, run_id in (cell.runs | cell.confirmation).items():
            if run_id in run_ids and run_id not in names:
                names[run_id] = describe_run(plan, axes, variant | cell.point | cell.drawn, seed)
    return names
