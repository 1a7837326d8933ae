"""`sweeper status` shows a study's progress, also while another process runs it."""

from collections import Counter
from collections.abc import Container
from typing import Any

from rich.console import Console

from sweeper.report.axes import VARIANT, axes_of, describe_run
from sweeper.store.plan import Plan
from sweeper.store.record import error_kind
from sweeper.store.runs import Store
from sweeper.text import count


def status_summary(plan: Plan, store: Store) -> dict[str, Any]:
    ids, records = plan.run_ids, store.records_of(plan)
    counts = Counter(record.status for record in records.values())
    open_ids = [i for i in ids if i not in records or records[i].status == "failed"]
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
        "running": {i: store.progress(i) for i in open_ids if store.is_running(i)},
        "failures": {records[alike[0]].error or "": alike for alike in failures.values()},
    }


def print_status(summary: dict[str, Any], plan: Plan, console: Console) -> None:
    ended = ", ".join(f"{summary[s]} {s}" for s in ("diverged", "pruned") if summary[s])
    counts = {"failed": summary["failed"], "running": len(summary["running"])}
    open_ = ", ".join(f"{number} {state}" for state, number in counts.items() if number)
    console.out(
        f"{summary['study']}: {count(summary['total'], 'run')}, {summary['done']} done"
        f"{ended and f' ({ended})'}, {summary['todo']} to do{open_ and f' ({open_})'}"
    )
    for run_id, name in _named(plan, summary["running"]).items():
        share = summary["running"][run_id]
        console.out(f"  running  {run_id[:8]}  {name}" + (f"  {share:.0%}" if share else ""))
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
