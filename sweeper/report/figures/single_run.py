"""These are the figures of a single run, which `sweeper show` writes."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sweeper.report.figures import canvas
from sweeper.report.figures.clock import clock_of, label_clock, series
from sweeper.report.figures.colours import ACCENT, BLUE
from sweeper.report.figures.files import save
from sweeper.store.record import Record
from sweeper.study.report_block import RUN_FILES
from sweeper.text import printable
from sweeper.trial import Curve

MOST_METRICS = 24


@canvas.styled()
def write_run_figures(
    record: Record, files: Path, folder: Path, labels: Mapping[str, str], step: str | None = None
) -> list[Path]:
    """Draws its learning curves, and whatever the files that it kept allow."""
    stamp = [printable(f"run {record.run_id} · seed {record.seed} · {record.status}")]
    figures = {"curves": _curves(record.curve, labels, stamp, step)}
    for kind, name in RUN_FILES.items():
        if (files / name).is_file():
            module = import_module(f"{__package__}.{kind}")
            figures[kind] = module.draw_files({"": files / name}, [], stamp)
    folder.mkdir(parents=True, exist_ok=True)
    drawn = {name: figure for name, figure in figures.items() if figure is not None}
    return [path for name, figure in drawn.items() for path in save(figure, folder, name)]


def _curves(
    curve: Curve, labels: Mapping[str, str], stamp: list[str], step: str | None
) -> Figure | None:
    clock = clock_of([curve], step)
    names = list(dict.fromkeys(name for step in curve for name in step if name != clock))
    if not names:
        return None
    notes = [f"The first {MOST_METRICS} of {len(names)} metrics."] * (len(names) > MOST_METRICS)
    names = names[:MOST_METRICS]
    titles = [printable(labels.get(name, name)) for name in names]
    figure, axes = canvas.sheet("Learning curves", titles, (2.9, 2), notes, stamp)
    for panel, name in zip(axes, names, strict=True):
        x, y = series(curve, name, clock).T
        panel.plot(x, y, color=BLUE, marker="o" if len(x) < 40 else "", ms=3)
        if np.isnan(y).any():
            panel.axvline(x[np.isnan(y)][0], color=ACCENT, linestyle=":", label="not finite")
            panel.legend()
        label_clock(panel, clock, labels)
        panel.grid(axis="y")
    return figure
