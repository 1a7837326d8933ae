"""What a report shows: the study's `report` entries, or else what suits the study."""

from pathlib import Path

from sweeper.report.axes import VARIANT
from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.samples import Run
from sweeper.study.report_block import Heatmap, Line, ReportEntry, RunFigure

RUN_FILES = {"tsne": "embedding.npz", "confusion": "predictions.npz"}


def entries(evidence: Evidence) -> list[ReportEntry]:
    if evidence.study.report:
        return evidence.study.report
    if heatmap := default_heatmap(evidence):
        return [ReportEntry(heatmap=heatmap)]
    hue = VARIANT if evidence.study.all_variants else None
    return [ReportEntry(line=Line(x=name, hue=hue)) for name in evidence.study.grid]


def default_heatmap(evidence: Evidence) -> Heatmap | None:
    """The first that the study asks for, or else one of its two longest grid axes."""
    asked = (entry.heatmap for entry in evidence.study.report if entry.heatmap)
    if heatmap := next(asked, None):
        return heatmap
    grid = evidence.study.grid
    longest = sorted(grid, key=lambda name: -len(grid[name]))[:2]
    if len(longest) < 2:
        return None
    rows, columns = (name for name in grid if name in longest)
    return Heatmap(rows=rows, columns=columns)


def pictured_runs(
    evidence: Evidence, kind: str, entry: RunFigure
) -> list[tuple[Outcome, Run, Path]]:
    """For each variant, the first seed of its best cell that kept the file."""
    wanted = {name: evidence.axes[name].position(value) for name, value in entry.where.items()}
    matching = [
        outcome
        for outcome in evidence.outcomes
        if all(outcome.place.get(name, at) == at for name, at in wanted.items())
    ]
    found = []
    for outcomes in evidence.grouped(matching, [VARIANT, *evidence.data_axes]).values():
        kept = (
            (outcome, run, path)
            for outcome in evidence.best_first(outcomes)
            for run in outcome.repeats.runs
            if run.status == "done"
            and (path := evidence.run_files(run.id) / RUN_FILES[kind]).is_file()
        )
        if first := next(kept, None):
            found.append(first)
    return found
