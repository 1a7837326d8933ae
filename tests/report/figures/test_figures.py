import itertools
import math
import pickle
import sys
from types import SimpleNamespace

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.text import Text

from sweeper.errors import BadInput
from sweeper.report.figures import canvas, catalogue
from sweeper.report.figures.canvas import literal
from sweeper.report.figures.colours import palette
from sweeper.report.figures.confusion import draw_files as confusion
from sweeper.report.figures.single_run import write_run_figures
from sweeper.report.figures.tsne import draw_files as tsne
from sweeper.report.write import write_report
from tests.report.studies import HOSTILE, make, noise, record

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def texts(artists):
    return [artist.get_text() for artist in artists]


def words(figure):
    return " ".join(" ".join(texts(figure.findobj(Text))).split())


def assert_legible(figure):
    """No two labels of a panel overlap, and none leaves the figure."""
    figure.draw_without_rendering()
    for axes in figure.axes[:-1]:
        ticks = axes.get_yticklabels() + [t for t in axes.get_xticklabels() if not t.get_rotation()]
        labels = [*axes.texts, *ticks, axes.xaxis.label, axes.yaxis.label, *figure.texts]
        boxes = np.array([label.get_window_extent().extents for label in labels])
        low, high = boxes[:, :2], boxes[:, 2:]
        overlaps = ((low[:, None] < high[None]) & (low[None] < high[:, None])).all(axis=2)
        assert overlaps.sum() == len(labels)
        assert (low >= 0).all() and (high <= figure.bbox.size).all()


def test_a_heatmap_keeps_its_shape_and_marks_what_was_lost():
    def formula(config, seed):
        lost = {(3, None): "diverged", (3, 0.1): None}.get((config["x"], config["y"]), 0)
        return (
            "failed"
            if config["x"] == 2
            else config["x"] + (config["y"] or 0)
            if lost == 0
            else lost
        )

    plan = {"labels": {"x": "λ_fa"}, "profile": "demo", "oracle_metrics": ["acc"]}
    figure = make(formula, grid={"x": [1, 2, 3], "y": [None, 0.5, 0.1]}, plan=plan).heatmap()
    axes = figure.axes[0]
    assert texts(axes.get_xticklabels()) == ["0.1", "0.5", "null"]
    assert texts(axes.texts) == (
        ["1.10", "1.50", "1.00", "failed", "failed", "failed", "missing", "3.50", "diverged"]
    )
    assert [patch.get_xy() for patch in axes.patches] == [(1, 2)]
    assert axes.collections[0].get_clim() == (1, 3.5)
    assert axes.get_ylabel() == r"λ$_{\mathrm{fa}}$"
    assert all(part in words(figure) for part in ("profile demo", "One seed", "oracle"))


def test_an_excluded_combination_is_not_called_missing():
    made = make(lambda config, seed: config["x"], grid={"x": [1, 2], "y": [3, 4]})
    plan = made.plan.model_copy(update={"cells": made.plan.cells[1:]})
    assert (
        type(made)(plan, made.records, made.run_files).heatmap().axes[0].texts[0].get_text() == "–"
    )


@pytest.mark.parametrize(
    "grid",
    [
        {"a rather long name.of_an_axis": ["a long label that goes on " * 2, "b"], "y": HOSTILE},
        {"x": [1, 2], "y": [1, 2]},
        {"x": [1.5**i for i in range(20)], "y": [i / 19 for i in range(20)]},
        {"x": list(range(60)), "y": list(range(30))},
    ],
    ids=["long", "2x2", "20x20", "60x30"],
)
def test_heatmaps_are_legible(grid):
    assert_legible(make(lambda c, seed: 80 + noise(c, seed), grid=grid, seeds=2).heatmap())


def test_a_third_axis_becomes_panels_on_one_colour_scale():
    grid = {"x": [1, 2], "y": [10, 20], "z": [100, 200]}
    first, second, _ = make(lambda c, seed: sum(c.values()), grid=grid).heatmap().axes
    assert (first.get_title(), texts(first.texts)) == ("z = 100", ["111", "121", "112", "122"])
    assert (second.get_title(), len(first.patches), len(second.patches)) == ("z = 200", 0, 1)
    assert first.collections[0].get_clim() == second.collections[0].get_clim() == (111, 222)


def test_too_many_panels_keep_the_best_and_say_so():
    grid = {"x": [1, 2], "y": [1], "z": list(range(14))}
    figure = make(lambda config, seed: config["z"], grid=grid).heatmap("x", "y")
    assert [axes.get_title() for axes in figure.axes[:-1]] == [f"z = {z}" for z in range(2, 14)]
    assert "12 of 14 panels" in words(figure)


def test_a_heatmap_needs_two_axes():
    with pytest.raises(BadInput, match="two of the study's axes"):
        make(lambda config, seed: 1, grid={"x": [1, 2]}).heatmap()


def test_a_line_has_a_log_axis_gaps_and_a_level_for_a_control():
    results = make(
        lambda config, seed: "failed" if config["lr"] == 0.1 else math.log10(config["lr"]) + seed,
        grid={"lr": [0.001, 0.01, 0.1, 1.0]},
        variants={"full": {}, "control": {"lr": 10}},
        seeds=2,
    )
    (axes,) = results.figures()["line"].axes
    assert axes.get_xscale() == "log"
    np.testing.assert_allclose(
        axes.containers[0][0].get_ydata().tolist(), [-2.5, -1.5, np.nan, 0.5]
    )
    assert [line.get_ydata()[0] for line in axes.lines if line.get_linestyle() == "--"] == [1.5]


def test_a_long_curve_is_thinned_and_keeps_both_its_ends():
    def formula(config, seed):
        return [{"step": 2 * at, "acc": at + seed} for at in range(4321)]

    figure = make(formula, seeds=3).figures()["curves"]
    points = figure.axes[0].lines[0].get_xydata()
    assert len(points) == 1000 and points[[0, -1]].tolist() == [[0, 1], [8640, 4321]]
    assert (points[:, 1] == points[:, 0] / 2 + 1).all()


def test_curves_do_not_average_over_the_seeds_that_are_left():
    def formula(config, seed):
        ending = math.nan if (config["x"], seed) == (2, 1) else 4 + seed
        return [{"epoch": 10, "acc": seed}, {"epoch": 20, "acc": ending}]

    (axes,) = make(formula, grid={"x": [1, 2]}, seeds=2).figures()["curves"].axes
    assert [line.get_linestyle() for line in axes.lines] == ["-", ":", ":"]
    assert axes.lines[0].get_xydata().tolist() == [[10, 0.5], [20, 4.5]]


def test_the_forest_plot_draws_the_intervals_and_shows_names_as_text():
    variants = {name: {"v": v} for v, name in enumerate(HOSTILE)}
    results = make(lambda c, seed: c["v"] + noise(c, seed), variants=variants, seeds=3)
    figure = results.figures()["ablation"]
    figure.draw_without_rendering()
    (axes,) = figure.axes
    drawn = [list(line.get_xdata()) for line in axes.lines[1::2]]
    assert drawn == results.ablation[["ci_low", "ci_high"]].values.tolist()
    assert texts(axes.get_yticklabels())[:4] == ["=1+1", r"\$x\$", "[red]", "a|b"]


def test_every_figure_of_an_oracle_search_says_so():
    def formula(config, seed):
        value = config["x"] + noise(config, seed)
        curve = [{"acc": step * value, "cost": value**2, "v": -value} for step in (1, 2)]
        return "diverged" if config["x"] == 2 else curve

    space = {"x": {"low": 1, "high": 9, "log": True}, "kind": [None, "$"]}
    objectives = [{"name": "acc", "mode": "max"}, {"name": "cost", "mode": "min"}]
    figures = make(
        formula,
        [{"x": x} | ({"kind": "$"} if x % 2 else {}) for x in range(1, 10)],
        search={"space": space, "trials": 9, "objectives": objectives},
        plan={"oracle_metrics": ["acc"], "validators": {"v": {"mode": "min"}}},
    ).figures()
    assert set(figures) >= {"history", "importance", "slices", "pareto", "validators", "curves"}
    for figure in figures.values():
        figure.draw_without_rendering()
        assert "Oracle search" in words(figure)
    finished = figures["history"].axes[0].lines[0]
    assert sorted(finished.get_xdata()) == [0, *range(2, 9)]


def test_drawing_neither_obeys_nor_changes_the_users_settings():
    import matplotlib.pyplot as plt

    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        figure = make(lambda config, seed: 1, grid={"x": [1, 2], "y": [1, 2]}).heatmap()
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert (mpl.rcParams["font.size"], mpl.rcParams["pdf.fonttype"]) == (30, 3)
    assert figure.axes[0].get_xticklabels()[0].get_fontsize() == 9
    assert plt.get_fignums() == []


@pytest.mark.parametrize("ending", [None, "failed", math.nan, {"typo": 1}])
@pytest.mark.parametrize("searching", [False, True])
def test_a_study_with_no_result_still_gets_a_report(tmp_path, ending, searching, monkeypatch):
    monkeypatch.setattr("sweeper.report.figures.files.DPI", 20)
    study = {"grid": {"x": [1, 2], "y": [1]}, "variants": {"a": {}, "b": {"x": 3}}}
    if searching:
        study = {"draws": [{"z": 1}], "search": {"space": {"z": [1, 2]}, "trials": 1}}
    results = make(lambda config, seed: ending, seeds=2, **study)
    names = {path.name for path in write_report(results, tmp_path)}
    assert {"trials.csv", "summary.csv", "table.md", "table.tex", "report.html"} <= names
    assert names == {path.name for path in tmp_path.iterdir()}
    assert not results.summary.best.any()
    assert "nan" not in (tmp_path / "table.md").read_text()


@pytest.fixture
def kept(tmp_path):
    label, prediction = np.array([0, 0, 0, 1, 1, -1] * 2), np.array([0, 0, 1, 1, 1, 0] * 2)
    np.savez(tmp_path / "predictions.npz", label=label, prediction=prediction, classes=["a", "$"])
    features = np.random.default_rng(0).normal(size=(12, 3))
    arrays = {"label": label, "prediction": prediction, "domain": np.arange(12) // 6}
    np.savez(tmp_path / "embedding.npz", features=features, **arrays)
    return tmp_path


def test_run_figures_follow_the_files_that_a_run_kept(kept):
    run = record("abc", 0, {}, [{"acc": 1, "loss": 1}, {"acc": 2, "loss": math.nan}])
    paths = write_run_figures(run, kept, kept / "out", {})
    expected = itertools.product(("curves", "confusion", "tsne"), ("png", "pdf"))
    assert [path.name for path in paths] == [".".join(parts) for parts in expected]
    assert write_run_figures(record("abc", 0, {}, "failed"), kept / "none", kept, {}) == []


def test_entries_draw_a_runs_files_or_say_that_there_are_none(kept):
    study = {"grid": {"x": [1, 2]}, "report": ["confusion", {"tsne": {"where": {"x": 1}}}]}
    figures = make(lambda config, seed: config["x"], files=kept, **study).figures()
    matrix = figures["confusion"].axes[0]
    assert matrix.get_title() == "x = 2" and texts(matrix.texts) == ["4", "2", "4"]
    np.testing.assert_allclose(matrix.images[0].get_array(), [[2 / 3, 1 / 3], [0, 1]])
    correctness = figures["tsne"].axes[2]
    assert correctness.get_title() == "x = 1, by correctness"
    _, counts = np.unique(correctness.collections[0].get_facecolors(), axis=0, return_counts=True)
    assert sorted(counts) == [1, 1, 4, 6]
    bare = make(lambda config, seed: 1, **study)
    assert bare.figures() == {} and "kept predictions.npz" in " ".join(bare.findings)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("damage", ["objects", "pickle", "cut", "lengths"])
def test_a_bad_file_is_reported_and_never_executed(kept, damage):
    path, trap = kept / "predictions.npz", Touches(kept / "executed")
    if damage == "objects":
        np.savez(path, label=np.array([trap]), prediction=[0])
    elif damage == "lengths":
        np.savez(path, label=[0, 1], prediction=[0])
    else:
        path.write_bytes(pickle.dumps(trap) if damage == "pickle" else path.read_bytes()[:100])
    assert "predictions.npz" in words(confusion({"": path}, [], []))
    assert not trap.path.exists()


def test_a_long_key_breaks_between_its_words():
    assert literal("method.adversarial_weight", 24) == "method.adversarial_\nweight"


def test_an_unlabelled_run_has_class_names_and_no_caption_of_a_matrix(tmp_path):
    label = np.arange(8) % 2
    features = np.random.default_rng(0).normal(size=(8, 2))
    embedding, predictions = tmp_path / "embedding.npz", tmp_path / "predictions.npz"
    np.savez(embedding, features=features, domain=label, label=label, prediction=label)
    np.savez(predictions, prediction=label, label=label - 2, classes=["cat", "dog"])
    assert texts(tsne({"": embedding}, [], []).axes[1].get_legend().texts) == ["cat", "dog"]
    bars = confusion({"": predictions}, [], [])
    assert bars.get_label() == "Predicted classes" and "true class" not in words(bars)


def test_a_new_figure_needs_only_its_module_and_its_name_in_the_list(monkeypatch):
    def draw(analysis):
        scores = analysis.ranking
        figure, (axes,) = canvas.sheet("Spread", [""], (4, 3), [], analysis.stamp)
        axes.scatter(scores["mean"], scores["std"])
        yield "spread", figure

    monkeypatch.setitem(sys.modules, "sweeper.report.figures.spread", SimpleNamespace(draw=draw))
    monkeypatch.setattr(catalogue, "AUTOMATIC", [*catalogue.AUTOMATIC, "spread"])
    figure = make(lambda config, seed: seed, seeds=3).figures()["spread"]
    assert figure.axes[0].collections[0].get_offsets().tolist() == [[1, 1]]


def test_a_notebook_shows_the_figures():
    figures = make(lambda config, seed: config["x"], grid={"x": [1, 2]}).figures()
    assert figures._repr_html_().count('src="data:image/png') == len(figures) == 1


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("count", [0, 1, 5, 6, 10, 11, 40])
def test_every_line_gets_a_colour_of_its_own(count, ordered):
    assert len(set(palette(count, ordered))) == count


def test_a_second_objective_is_also_darker_where_it_is_better():
    objectives = [{"name": "acc", "mode": "max"}, {"name": "loss", "mode": "min"}]
    results = make(
        lambda config, seed: {"acc": 1, "loss": config["x"]},
        [{"z": 1}],
        grid={"x": [1, 2], "y": [1, 2]},
        search={"space": {"z": [1, 2]}, "trials": 1, "objectives": objectives},
    )
    assert results.heatmap(metric="loss").axes[0].collections[0].cmap.name == "YlGnBu_r"
