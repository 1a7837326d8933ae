"""A study reads a run's reports through `step`, `derived` and `metric.at`.

Records hold the reports as they were made, so a change to those keys trains nothing again.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from sweeper.study.expressions import expression
from sweeper.study.schema import Study
from sweeper.study.search_block import Objective
from sweeper.trial import CLOCKS, Curve

type Row = dict[str, float]


@dataclass(frozen=True)
class MetricView:
    metric: str = ""
    step: str | None = None
    derived: Mapping[str, str] = field(default_factory=dict)
    selector: Objective | None = None
    """The result is taken from the row in which this is best."""

    @classmethod
    def of(cls, study: Study) -> MetricView:
        return cls(study.metric.name, study.step, study.derived, study.metric.selector)

    def __bool__(self) -> bool:
        return bool(self.step or self.derived or self.selector)

    def curve(self, reports: Curve) -> Curve:
        rows = Rows(self)
        for report in reports:
            rows.add(report)
        return rows.rows

    def result(self, reports: Curve, seconds: float) -> Row:
        last = {"seconds": seconds} | {n: value for row in reports for n, value in row.items()}
        self.derive(last)
        if self.selector is None:
            return last
        rows, by, sign = self.curve(reports), self.selector.name, self.selector.sign
        counts = Counter(name for row in rows for name in row)
        rows = [row for row in rows if math.isfinite(row.get(by, math.nan))]
        # A metric that is reported once, after training, was not measured at the best row.
        if counts[self.metric] > 1:
            rows = [row for row in rows if self.metric in row]
        best = max(rows, key=lambda row: sign * row[by], default={})
        return {n: v for n, v in last.items() if counts[n] <= 1 and n != self.metric} | best

    def derive(self, row: Row) -> None:
        """Adds each derived metric whose inputs the row has."""
        for name, text in self.derived.items():
            if (formula := expression(text)).names <= row.keys():
                try:
                    row[name] = float(formula(row))
                except ValueError, TypeError:
                    row[name] = math.nan


class Rows:
    """This merges reports into rows: by their `step`, or else until a metric comes again."""

    def __init__(self, view: MetricView) -> None:
        self.view = view
        self.rows: Curve = []
        self._by_step: dict[float, Row] = {}
        self._row: Row = {}

    def add(self, report: Row) -> Row:
        """Returns the row that the report went into."""
        step, row = self.view.step, self._row
        if not self.view:
            return report
        if step in report:
            row = self._by_step.setdefault(report[step], {})
        elif not self._by_step and any(
            name not in CLOCKS or row[name] != report[name] for name in row.keys() & report
        ):
            row = {}
        if report and not row:
            self.rows.append(row)
        row |= report
        self.view.derive(row)
        self._row = row
        return row
