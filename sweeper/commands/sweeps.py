"""This opens a sweep, and gives it the report's statistics, which planning cannot import."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from sweeper.planning import sweep
from sweeper.store.plan import Plan
from sweeper.store.record import Record


def _open_cells(plan: Plan, records: Mapping[str, Record]) -> set[int]:
    from sweeper.report.analysis import Analysis  # pandas takes a while to import
    from sweeper.report.open_cells import open_cells

    return open_cells(Analysis(plan, records, Path))


open_sweep = partial(sweep.open_sweep, open_cells=_open_cells)
