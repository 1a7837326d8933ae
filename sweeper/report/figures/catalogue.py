"""Every figure of a report, by file name."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from sweeper.report.analysis import Analysis
from sweeper.report.entries import entries, pictured_runs
from sweeper.report.figures.confusion import confusion
from sweeper.report.figures.curves import curves
from sweeper.report.figures.forest import forest
from sweeper.report.figures.heatmap import heatmap
from sweeper.report.figures.line import line
from sweeper.report.figures.panels import MOST_PANELS
from sweeper.report.figures.validators import validator_scatters
from sweeper.report.file_names import by_file_name
from sweeper.report.stamp import stamp
from sweeper.study.report_block import Curves, Heatmap, Line, ReportEntry, RunFigure

MOST_EMBEDDINGS = 6


def all_figures(analysis: Analysis) -> dict[str, Figure]:
    """A figure that would have nothing to show is left out."""
    asked = [(e.settings.name or e.kind, _asked(analysis, e)) for e in entries(analysis)]
    figures = [*asked, *_derived(analysis)]
    if not any(entry.curves for entry in analysis.study.report):
        figures.append(("curves", curves(analysis, Curves())))
    figures += [("validators", figure) for figure in validator_scatters(analysis)]
    return by_file_name((name, figure) for name, figure in figures if figure is not None)


def _asked(analysis: Analysis, entry: ReportEntry) -> Figure | None:
    match entry.settings:
        case Heatmap() as settings:
            return heatmap(analysis, settings)
        case Line() as settings:
            return line(analysis, settings)
        case Curves() as settings:
            return curves(analysis, settings)
        case RunFigure() as settings:
            return _of_runs(analysis, entry.kind, settings)
    return None


def _of_runs(analysis: Analysis, kind: str, settings: RunFigure) -> Figure | None:
    runs = pictured_runs(analysis, kind, settings)
    most = MOST_EMBEDDINGS if kind == "tsne" else MOST_PANELS
    files = {analysis.describe(outcome.place): path for outcome, _, path in runs[:most]}
    if not files:
        return None
    notes = [f"The first {most} of {len(runs)} runs."] * (len(runs) > most)
    if analysis.study.grid or analysis.search:
        oracle = " (an oracle choice)" if analysis.oracle_best else ""
        notes.append(f"Of the best cell that kept the file{oracle}.")
    seeds = ", ".join(dict.fromkeys(str(run.seed) for _, run, _ in runs[:most]))
    small_print = stamp(analysis, f"one run each, seed {seeds}")
    if kind == "confusion":
        return confusion(files, notes, small_print)
    from sweeper.report.figures.tsne import tsne  # scikit-learn takes most of a second to import.

    return tsne(files, notes, small_print)


def _derived(analysis: Analysis) -> Iterator[tuple[str, Figure | None]]:
    if not analysis.records:
        return
    if analysis.differences:
        yield "ablation", forest(analysis, analysis.differences, factorial=False)
    if analysis.effects:
        yield "effects", forest(analysis, analysis.effects, factorial=True)
    if analysis.search:
        from sweeper.report.figures import search  # As above.

        yield "history", search.history(analysis)
        yield "importance", search.importances(analysis, analysis.search)
        yield "slices", search.slices(analysis, analysis.search)
        if len(analysis.study.objectives) > 1:
            yield "pareto", search.pareto(analysis)
