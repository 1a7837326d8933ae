"""These functions say how a study ran: what failed, how long it took and what it ran on."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from sweeper.report.analysis import Analysis
from sweeper.report.tables.table import Column, Table
from sweeper.store.record import error_kind
from sweeper.text import count, format_duration, joined, listing


def failures(analysis: Analysis) -> list[dict[str, Any]]:
    """Groups the runs that failed or diverged by cause, commonest first."""
    runs = analysis.distinct_runs
    runs = runs[runs.status.isin(["failed", "diverged"])].fillna({"error": ""})
    causes = []
    for _, alike in runs.groupby([runs.status, runs.error.map(error_kind)], sort=False):
        rows = alike[["seed", "run_id"]].itertuples()
        names = [joined(analysis.describe(at), f"seed {seed} ({run})") for at, seed, run in rows]
        first = alike.iloc[0]
        causes.append({"runs": names, "example": first, "record": analysis.records[first.run_id]})
    return sorted(causes, key=lambda cause: -len(cause["runs"]))


def time_table(analysis: Analysis) -> Table:
    runs = analysis.distinct_runs.loc[lambda runs: runs.status != "pending"]
    # The frame's own column is a metric, which a trainer may have reported.
    runs = runs[["status"]].assign(seconds=[each.seconds for each in analysis.records.values()])
    if runs.status.nunique() > 1:
        runs = pd.concat([runs, runs.assign(status="all")])
    spent = runs.groupby("status", sort=False).seconds
    times = {"Total": spent.sum(), "Mean": spent.mean(), "Longest": spent.max()}
    columns = [Column(name, list(map(format_duration, each))) for name, each in times.items()]
    return Table(
        "Time spent",
        [Column("Status", spent.size().index.tolist())],
        [Column("Runs", [f"{size:,}" for size in spent.size()]), *columns],
        ["Training time summed over runs, whichever study first ran them; not wall time."],
    )


def provenance(analysis: Analysis) -> dict[str, str]:
    plan, records = analysis.whole_plan, analysis.records.values()
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        where = record.environment
        facts = {
            "Code digest": record.code,
            "Git commit": where.git_commit,
            "Host": where.host,
            "Device": where.device,
            "Threads": str(where.threads),
            "Precision": where.precision,
            **{f"Input {name}": digest for name, digest in record.inputs.items()},
            **where.packages,
        }
        for name, value in facts.items():
            if value:
                seen[name][value] += 1
    ends = sorted(f"{record.finished_at:%Y-%m-%d %H:%M %Z}".strip() for record in records)
    stated = {
        "Trainer": plan.study.trainer_name,
        "Profile": plan.profile or "",
        "Overrides": "; ".join(plan.overrides),
        "Data": "; ".join(plan.data),
        "Seeds": listing(map(str, plan.study.seeds), 20, ", "),
        "Runs ended": " to ".join(dict.fromkeys(ends[:1] + ends[-1:])),
    }
    return {name: value for name, value in stated.items() if value} | {
        name: listing(
            f"{value} ({count(runs, 'run')})" if runs < len(records) else value
            for value, runs in values.most_common()
        )
        for name, values in seen.items()
    }
