"""The runs that failed or diverged, by cause."""

from collections import defaultdict
from dataclasses import dataclass

from sweeper.execution.fail_fast import error_kind
from sweeper.report.evidence import Evidence
from sweeper.report.samples import Run


@dataclass(frozen=True)
class Failure:
    example: Run
    runs: list[str]
    """A description of each run that ended this way."""


def failures(evidence: Evidence) -> list[Failure]:
    """By cause, commonest first."""
    causes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for point in evidence.points:
        for run in (*point.repeats.runs, *point.fresh.runs):
            if run.status in ("failed", "diverged"):
                parts = (evidence.describe_point(point), f"seed {run.seed} ({run.id})")
                alike = causes[run.status, error_kind(run.error)]
                alike.setdefault(run.id, ", ".join(filter(None, parts)))
    found = [Failure(evidence.runs[next(iter(r))], list(r.values())) for r in causes.values()]
    return sorted(found, key=lambda failure: -len(failure.runs))
