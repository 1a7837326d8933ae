"""This lists a report's figures, and draws them by file name."""

import base64
import html
from importlib import import_module
from types import ModuleType

from matplotlib.figure import Figure

from sweeper.report.analysis import Analysis
from sweeper.report.entries import entries, pictured_runs
from sweeper.report.figures import canvas
from sweeper.report.file_names import by_file_name
from sweeper.report.stamp import stamp
from sweeper.study.report_block import RunFigure

AUTOMATIC = ["forest", "search", "schedule", "curves", "validators"]
"""Each of these modules has `draw(analysis)`, which yields the names and figures that suit the
study. An entry of the study's `report` list goes to `draw_entry` in the module of its kind."""


class Gallery(dict[str, Figure]):
    """A notebook shows these figures under their names."""

    def _repr_html_(self) -> str:
        parts = []
        for name, figure in self.items():
            png = base64.b64encode(canvas.notebook_png(figure)).decode()
            title = html.escape(f"{name}: {figure.get_label()}")
            parts.append(f'<h4>{title}</h4><img alt="{title}" src="data:image/png;base64,{png}">')
        return "\n".join(parts) or "<p>There is nothing to draw.</p>"


@canvas.styled()
def all_figures(analysis: Analysis) -> Gallery:
    """A figure that would have nothing to show is left out."""
    with canvas.small_print(analysis.study.style):
        return _draw(analysis)


def _draw(analysis: Analysis) -> Gallery:
    figures = []
    for entry in (each for each in entries(analysis.study) if not each.table):
        module, settings = import_module(f"{__package__}.{entry.kind}"), entry.settings
        if isinstance(settings, RunFigure):
            figure = _of_runs(analysis, entry.kind, settings, module)
        else:
            figure = module.draw_entry(analysis, settings)
        figures.append((settings.name or entry.kind, figure))
    for name in AUTOMATIC if analysis.records else ():
        figures += import_module(f"{__package__}.{name}").draw(analysis)
    return Gallery(by_file_name((name, figure) for name, figure in figures if figure is not None))


def _of_runs(analysis: Analysis, kind: str, entry: RunFigure, module: ModuleType) -> Figure | None:
    """Draws a kind of figure that comes from the files that runs kept."""
    runs, most = pictured_runs(analysis, kind, entry), module.MOST_RUNS
    files = {analysis.title(cell, analysis.axes): path for cell, _, path in runs[:most]}
    notes = [f"The first {most} of {len(runs)} runs."] * (len(runs) > most)
    if analysis.study.grid or analysis.search:
        oracle = " (an oracle choice)" if analysis.oracle_best else ""
        notes.append(f"Of the best cell that kept the file{oracle}.")
    seeds = ", ".join(dict.fromkeys(str(seed) for _, seed, _ in runs[:most]))
    small_print = stamp(analysis.whole_plan, analysis.finished, f"one run each, seed {seeds}")
    return module.draw_files(files, notes, small_print) if files else None
