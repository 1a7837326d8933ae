"""These functions turn records into the two tidy frames: runs and curves.

Both are indexed by `cell`, the position of a run's cell in the plan.
"""

import math
from collections.abc import Collection, Container, Iterable, Mapping
from typing import Any

import pandas as pd

from sweeper.report.axes import VARIANT
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.study.schema import Study
from sweeper.text import is_number, setting


def result_of(record: Record | None, study: Study) -> tuple[str, str | None, dict[str, float]]:
    """Returns a run's status, its error and, only if it is done, its finite final metrics."""
    if record is None or (record.status == "pruned" and study.search is None):
        return "pending", None, {}
    if record.status != "done":
        return record.status, record.error, {}
    metrics, name = record.metrics, study.metric.name
    if not math.isfinite(metrics.get(name, 0)):
        return "diverged", f"{name} is {metrics[name]}", {}
    return "done", None, {name: value for name, value in metrics.items() if math.isfinite(value)}


def is_oracle_search(plan: Plan) -> bool:
    names = {objective.name for objective in plan.study.objectives}
    return plan.study.search is not None and not names.isdisjoint(plan.oracle_metrics)


def runs_frame(plan: Plan, records: Mapping[str, Record]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Returns a row for each run of each cell, and the column of each metric that was reported."""
    rows, finals = [], []
    for index, cell in enumerate(plan.cells):
        for seed, run_id in (cell.runs | cell.confirmation).items():
            status, error, final = result_of(records.get(run_id), plan.study)
            spent = math.nan if status == "pending" else records[run_id].seconds
            fresh = seed in cell.confirmation
            rows.append((index, run_id, status, seed, fresh, final.get("seconds", spent), error))
            finals.append(final)
    names = ["cell", "run_id", "status", "seed", "confirmation", "seconds", "error"]
    runs = pd.DataFrame(rows, columns=names).set_index("cell")
    last = runs[["seconds", "error"]]
    flags = ["confirmation"] if plan.study.search else []
    taken = [*flags, *last]
    taken += ["shared_with"] if runs.run_id.duplicated().any() else []
    taken += ["selection"] if is_oracle_search(plan) else []
    first = with_settings(plan, runs[["run_id", "status", "seed"]], taken)
    if flags:
        first.insert(first.columns.get_loc("point") + 1, "confirmation", runs.confirmation)
    metrics = pd.DataFrame(finals, index=runs.index)
    columns = {name: column_name(name, "metric", [*first, *taken]) for name in metrics}
    columns |= {"seconds": "seconds"} if "seconds" in columns else {}
    shown = [
        name for name in dict.fromkeys([plan.study.metric.name, *metrics]) if name != "seconds"
    ]
    metrics = metrics.reindex(columns=shown).rename(columns=columns)
    return pd.concat([first, metrics, last], axis="columns"), columns


def with_repeats(runs: pd.DataFrame, replicates: list[dict[str, Any]]) -> pd.DataFrame:
    """Turns the number of each replicate back into its seed and its fold."""
    own = key_columns(replicates[0], replicates, ()).iloc[runs.seed].set_axis(runs.index)
    runs = runs.assign(seed=own.pop("seed"))
    for name, values in own.items():
        runs.insert(runs.columns.get_loc("variant") + 1, column_name(name, "config", runs), values)
    return runs


def curves_frame(
    plan: Plan, runs: pd.DataFrame, records: Mapping[str, Record], repeats: Iterable[str] = ()
) -> pd.DataFrame:
    """Returns a row for each report of these runs. Only this reads their curves from disk."""
    runs = runs[runs.status != "pending"]
    curves = [records[run_id].curve for run_id in runs.run_id]
    rows = runs.iloc[pd.RangeIndex(len(runs)).repeat([len(curve) for curve in curves])]
    first = with_settings(plan, rows[["run_id", "status", "seed", *repeats]], taken=["step"])
    first["step"] = first.groupby("run_id").cumcount() + 1
    metrics = pd.DataFrame([step for curve in curves for step in curve], index=rows.index)
    metrics = metrics.rename(columns=lambda name: column_name(name, "metric", first))
    return pd.concat([first, metrics], axis="columns")


def with_settings(plan: Plan, first: pd.DataFrame, taken: Iterable[str]) -> pd.DataFrame:
    """Appends each row's variant and swept keys. A variant that fixes a key gives its value."""
    variants, cells = plan.study.all_variants, plan.cells
    names = pd.DataFrame({VARIANT: [cell.variant for cell in cells]})
    if plan.study.search:
        names["point"] = [cell.number for cell in cells]
    values = [variants.get(cell.variant or "", {}) | cell.point | cell.drawn for cell in cells]
    keys = key_columns(plan.study.swept, values, [*first, *names, *taken])
    return pd.concat([first, names.join(keys).reindex(first.index)], axis="columns")


def key_columns(
    keys: Iterable[str], rows: list[dict[str, Any]], taken: Collection[str]
) -> pd.DataFrame:
    """`null` and lists become text: pandas would drop the one and cannot group by the other."""

    def plain(value: Any) -> Any:
        return value if is_number(value) or isinstance(value, bool | str) else setting(value)

    columns = {key: [plain(row[key]) if key in row else None for row in rows] for key in keys}
    return pd.DataFrame(columns).rename(columns=lambda key: column_name(key, "config", taken))


def column_name(name: str, prefix: str, taken: Container[str]) -> str:
    """A key named `seed` becomes `config.seed`, and a metric named like a key `metric.lr`."""
    return f"{prefix}.{name}" if name in taken else name
