"""This figure shows the confusion matrix of one or more runs, from `predictions.npz`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sweeper.report.figures import canvas, ticks
from sweeper.report.figures.arrays import Unusable, class_names, load
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import BLUE, INK

MOST_RUNS = 12
MOST_WRITTEN = 16
MOST_NAMED = 40
MOST_CLASSES = 2000
CAPTIONS = {
    True: "Numbers count samples; colour is the share of the true class.",
    False: "Without labels there is no confusion matrix: bars count the predictions of each class,"
    " right or wrong.",
}


def draw_files(files: Mapping[str, Path], notes: list[str], stamp: list[str]) -> Figure:
    """Draws a panel for each file, under its title."""
    found: list[dict[str, np.ndarray] | Unusable] = []
    for path in files.values():
        try:
            found.append(load(path, {"prediction": 1, "label": 1}))
        except Unusable as problem:
            found.append(problem)
    usable = [each for each in found if isinstance(each, dict)]
    names = [class_names(each, _classes(each)) for each in usable]
    side = float(np.clip(0.3 * max(map(len, names), default=0), 2.6, 6))
    labels = max(map(ticks.label_width, names), default=0)
    labelled = {bool(_known(each).any()) for each in usable}
    notes = [*(CAPTIONS[kind] for kind in sorted(labelled, reverse=True)), *notes]
    title = "Predicted classes" if labelled == {False} else "Confusion matrix"
    size = (side + labels + 1.3, side + labels + 0.6)
    figure, axes = canvas.sheet(title, list(files), size, notes, stamp)
    for panel, arrays in zip(axes, found, strict=True):
        if isinstance(arrays, Unusable):
            canvas.say(panel, str(arrays))
        elif not 0 < len(_classes(arrays)) <= MOST_CLASSES:
            canvas.say(panel, f"Needs between 1 and {MOST_CLASSES:,} classes.")
        else:
            _matrix(figure, panel, arrays, side)
    return figure


def _classes(arrays: dict[str, np.ndarray]) -> list[int]:
    used = np.unique(np.concatenate([arrays["label"], arrays["prediction"]]).astype(int))
    return sorted({*used[used >= 0].tolist(), *range(len(arrays.get("classes", [])))})


def _known(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return (arrays["label"] >= 0) & (arrays["prediction"] >= 0)


def _matrix(figure: Figure, axes: Axes, arrays: dict[str, np.ndarray], side: float) -> None:
    classes = _classes(arrays)
    label, prediction = arrays["label"].astype(int), arrays["prediction"].astype(int)
    known = _known(arrays)
    kept = range(0, len(classes), 1 + (len(classes) - 1) // MOST_NAMED)
    names = class_names(arrays, [classes[index] for index in kept])
    ticks.set_x_ticks(axes, kept, names, side / len(kept))
    axes.set_xlabel("Predicted")
    columns = np.searchsorted(classes, prediction)
    if not known.any():
        counts = np.bincount(columns[prediction >= 0], minlength=len(classes))
        axes.bar(range(len(classes)), counts, color=BLUE)
        axes.set_ylabel("Samples")
        return
    matrix = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(matrix, (np.searchsorted(classes, label[known]), columns[known]), 1)
    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    figure.colorbar(image, ax=axes, shrink=0.8, format=PercentFormatter(1))
    axes.set_yticks(kept, [literal(name, ticks.WRAP) for name in names])
    axes.set_ylabel("True")
    axes.spines[:].set_visible(True)
    for row, column in np.argwhere(matrix).tolist() if len(classes) <= MOST_WRITTEN else ():
        style: Any = {"ha": "center", "va": "center", "fontsize": 7, "in_layout": False}
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, str(matrix[row, column]), color=colour, **style)
