"""This figure shows a t-SNE of one or more runs' features, from `embedding.npz`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from sweeper.report.figures import canvas
from sweeper.report.figures.arrays import Unusable, class_names, load
from sweeper.report.figures.colours import ACCENT, BLUE, FAINT, MUTED, ORANGE, palette
from sweeper.study.report_block import RUN_FILES

MOST_RUNS = 6
MOST_SAMPLES = 1000
MOST_DIMENSIONS = 50
MOST_NAMED = 12
VIEWS = ("by domain", "by label", "by correctness")


def draw_files(files: Mapping[str, Path], notes: list[str], stamp: list[str]) -> Figure:
    """Draws a row of three views for each file."""
    titles = [
        f"{title}, {view}" if title else view.capitalize() for title in files for view in VIEWS
    ]
    notes = [
        f"t-SNE of at most {MOST_SAMPLES:,} samples. It keeps neighbours together; the sizes of"
        " clusters and the distances between them mean nothing.",
        *notes,
    ]
    figure, axes = canvas.sheet("t-SNE of the features", titles, (3, 3.2), notes, stamp, columns=3)
    for row, path in enumerate(files.values()):
        views = axes[3 * row : 3 * row + 3]
        try:
            arrays = load(path, {"features": 2, "domain": 1, "label": 1, "prediction": 1})
            kept, points = _embed(arrays["features"])
        except Unusable as problem:
            for panel in views:
                canvas.say(panel, str(problem))
            continue
        with suppress(Unusable):  # The class names may be with the predictions.
            arrays = load(path.with_name(RUN_FILES["confusion"]), {}) | arrays
        domain, label, predicted = (arrays[n][kept] for n in ("domain", "label", "prediction"))
        source, known = domain == 0, label >= 0
        classes = np.unique(label[known]).astype(int).tolist()
        by_label = zip(class_names(arrays, classes), classes, palette(len(classes)), strict=True)
        _view(views[0], points, {"source": (source, BLUE), "target": (~source, ORANGE)})
        labelled = {name: (label == number, colour) for name, number, colour in by_label}
        _view(views[1], points, {"unknown": (~known, FAINT)} | labelled)
        correctness = {
            "source": (source, FAINT),
            "target, no label": (~source & ~known, MUTED),
            "target, right": (~source & known & (label == predicted), BLUE),
            "target, wrong": (~source & known & (label != predicted), ACCENT),
        }
        _view(views[2], points, correctness)
    return figure


def _embed(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the samples to show, shuffled so that no group hides another, and their places."""
    finite = np.flatnonzero(np.isfinite(features).all(axis=1))
    kept = np.random.default_rng(0).permutation(finite)[:MOST_SAMPLES]
    values = features[kept].astype(np.float32)
    if len(values) < 4 or not np.ptp(values, axis=0).any():
        raise Unusable("too few features are finite and distinct")
    if min(values.shape) > MOST_DIMENSIONS:
        values = PCA(MOST_DIMENSIONS, random_state=0).fit_transform(values)
    start = "pca" if values.shape[1] > 1 else "random"
    model = TSNE(
        perplexity=min(30, (len(values) - 1) / 3), max_iter=500, init=start, random_state=0
    )
    with threadpool_limits(1):  # On a busy machine, threads only wait for each other.
        return kept, model.fit_transform(values)


def _view(axes: Axes, points: np.ndarray, groups: dict[str, tuple[np.ndarray, Any]]) -> None:
    groups = {name: group for name, group in groups.items() if group[0].any()}
    member = np.argmax([mask for mask, _ in groups.values()], axis=0)
    colours = [colour for _, colour in groups.values()]
    axes.scatter(points[:, 0], points[:, 1], c=[colours[at] for at in member], s=6, linewidths=0)
    axes.set_axis_off()
    if len(groups) <= MOST_NAMED:
        axes.legend(
            [Line2D([], [], color=colour, marker="o", ms=4, linestyle="") for colour in colours],
            [canvas.literal(name, 18) for name in groups],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=max(2, min(5, 44 // (canvas.longest(groups) + 4))),
            columnspacing=0.6,
            handletextpad=0,
            fontsize=7,
        )
