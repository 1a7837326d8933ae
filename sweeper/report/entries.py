"""A report shows the study's `report` entries, or else what suits the study."""

from pathlib import Path

from sweeper.report.analysis import Analysis
from sweeper.report.axes import NOT_SWEPT, VARIANT
from sweeper.study.report_block import RUN_FILES, Heatmap, Line, ReportEntry, RunFigure
from sweeper.study.schema import Study


def entries(study: Study) -> list[ReportEntry]:
    if study.report:
        return study.report
    if heatmap := default_heatmap(study):
        return [ReportEntry(heatmap=heatmap)]
    hue, names = VARIANT if study.all_variants else None, _compared(study) or list(study.grid)
    return [ReportEntry(line=Line(x=name, hue=hue)) for name in names[:1]]


def _compared(study: Study) -> list[str]:
    return [name for name in study.grid if name not in study.task_axes]


def default_heatmap(study: Study) -> Heatmap | None:
    """Returns the first that the study asks for, or else one of its two longest grid axes."""
    if asked := [entry.heatmap for entry in study.report if entry.heatmap]:
        return asked[0]
    longest = sorted(_compared(study), key=lambda name: -len(study.grid[name]))[:2]
    names = [name for name in study.grid if name in longest]
    return Heatmap(rows=names[0], columns=names[1]) if len(names) == 2 else None


def pictured_runs(analysis: Analysis, kind: str, entry: RunFigure) -> list[tuple[int, int, Path]]:
    """Finds each variant's best cell that kept the file, with the first such seed and its path."""
    places = analysis.places.loc[analysis.cells]
    for name, value in entry.where.items():
        places = places[places[name].isin([analysis.axes[name].position(value), NOT_SWEPT])]
    runs = analysis.values(analysis.metric.name).loc[lambda runs: runs.status == "done"]
    found = []
    for cells in analysis.groups(places.index, [VARIANT, *analysis.task_axes]).values():
        best_first = runs.loc[[cell for cell in analysis.best_first(cells) if cell in runs.index]]
        for run in best_first.itertuples():
            if (path := analysis.run_files(run.run_id) / RUN_FILES[kind]).is_file():
                found.append((run.Index, analysis.records[run.run_id].seed, path))
                break
    return found
