"""The table of where a study's time went."""

from collections import defaultdict

from sweeper.report.evidence import Evidence
from sweeper.report.tables.table import Table
from sweeper.study.duration import format_duration


def time_table(evidence: Evidence) -> Table:
    spent = defaultdict(list)
    for run in evidence.runs.values():
        if run.record:
            spent[run.status].append(run.record.seconds)
    if len(spent) > 1:
        spent["all"] = [record.seconds for record in evidence.records]
    return Table(
        title="Time spent",
        header=["Status", "Runs", "Total", "Mean", "Longest"],
        rows=[
            [status, f"{len(s):,}", *map(format_duration, (sum(s), sum(s) / len(s), max(s)))]
            for status, s in spent.items()
        ],
        notes=["Training time summed over runs, whichever study first ran them; not wall time."],
    )
