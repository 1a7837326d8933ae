"""One exploded value does not flatten a figure, and does not vanish from it."""

import pytest

from sweeper.report.figures.scale import Scale, fit
from tests.report.figures.test_figures import words
from tests.report.studies import make

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
LOSS = {"name": "acc", "mode": "min"}


@pytest.mark.parametrize(
    ("values", "mode", "outside", "log"),
    [
        ([0.3, 0.4, 2, 4e8], "min", [4e8], False),
        ([0.3, 1e300], "min", [1e300], False),
        ([0.9, 0.8, -4e8], "max", [-4e8], False),
        ([0.1, 0.1, 0.2, 90], "max", [], False),
        ([-1, -1, -900], "min", [], False),
        ([1e-4, 1e-3, 1e-2, 0.1, 1], "min", [], True),
        ([1e-4, 1e-3, 1e-2, 0.1, 4e8], None, [4e8], True),
        ([0, 0, 5, float("nan")], "min", [], False),
        ([], "min", [], False),
    ],
)
def test_what_is_left_outside(values, mode, outside, log):
    scale = fit(values, mode)
    assert ([value for value in values if scale.excludes(value)], scale.log) == (outside, log)


def test_ordinary_values_are_left_to_matplotlib():
    assert fit([10, 75, 90], "max") == fit([0.3, 2.2, 5], "min") == Scale()


def curve(config, seed):
    return [{"acc": 2}, {"acc": 4e8 if config["x"] == 3 else 0.3 + config["x"] / 10 + seed / 50}]


SEARCH = {
    "draws": [{"x": x} for x in range(4)],
    "search": {"space": {"x": {"low": 0, "high": 3}}, "trials": 4},
}


@pytest.mark.parametrize(
    ("study", "names"),
    [
        (SEARCH, ["history", "slices", "curves"]),
        ({"grid": {"x": [0, 1, 2, 3]}}, ["line", "curves"]),
    ],
)
def test_the_exploded_point_is_marked_on_the_edge(study, names):
    figures = make(curve, metric=LOSS, seeds=2, **study).figures()
    for name in names:
        (axes,) = figures[name].axes
        low, high = axes.get_ylim()
        assert low < 0.31 and 0.51 < high < 3
        assert [line.get_ydata()[0] for line in axes.lines if line.get_marker() == "^"] == [high]
        assert "4e+08" in words(figures[name]) and "off the scale" in words(figures[name])


def test_a_forest_plot_keeps_the_ordinary_differences_readable():
    variants = {f"v{x}": {"x": x} for x in range(4)}
    axes = make(curve, metric=LOSS, seeds=2, variants=variants).figures()["ablation"].axes[0]
    assert axes.get_xlim() == pytest.approx((-0.032, 0.232))
    assert [line.get_ydata()[0] for line in axes.lines if line.get_marker() == ">"] == [2]
