"""A report says no more than its runs show."""

from unittest import mock

import pytest

from sweeper.errors import BadInput
from sweeper.report.write import write_tables
from sweeper.text import p_value
from tests.report.figures.test_figures import words
from tests.report.studies import make, noise

VARIANTS = {"a": {"v": 0}, "b": {"v": 1}}


def said(results):
    return " ".join(results.findings)


def test_changed_files_are_the_first_finding_and_on_every_table_and_figure(tmp_path):
    results = make(
        lambda config, seed: [{"acc": 0}, {"acc": noise(config, seed)}] if seed else "failed",
        grid={"x": [1, 2]},
        variants=VARIANTS,
        seeds=3,
        plan={"changed_since": ["fit.py", "data.csv"]},
    )
    warning = "Out of date: fit.py, data.csv changed after these runs."
    assert results.findings[0] == warning
    tables = [path.read_text() for path in write_tables(results, tmp_path) if path.suffix != ".csv"]
    figures = [words(figure) for figure in results.figures().values()]
    assert (len(tables), len(figures)) == (4, 3)
    assert all(warning in " ".join(text.split()) for text in tables + figures)


@pytest.mark.parametrize(("seeds", "power"), [(2, "almost no"), (3, "little"), (5, None)])
def test_a_tie_on_few_seeds_says_how_little_it_means(seeds, power):
    results = make(
        lambda config, seed: 0.4 if config["v"] == 0 or seed else -3e10,
        variants=VARIANTS,
        seeds=seeds,
    )
    assert list(results.summary.unresolved) == [False, True]
    for text in (said(results), " ".join(results.tables()["ablation"].notes)):
        assert f"has {power} power" in text if power else "the test has" not in text


@pytest.mark.parametrize("spread", [0, 0.01])
def test_a_lead_beats_seed_noise_only_where_there_is_some(spread):
    results = make(lambda c, seed: c["x"] + spread * noise(c, seed), grid={"x": [1, 2]}, seeds=3)
    assert ("more than seed noise" in said(results)) == bool(spread)
    assert ("not tested against noise" in said(results)) != bool(spread)


@pytest.mark.parametrize(
    ("values", "beyond"), [([1, 2, 3], True), ([1, 2], False), ([0, 1, 2], False)]
)
def test_when_a_better_value_may_lie_beyond_the_grid(values, beyond):
    results = make(lambda config, seed: -config["x"], grid={"x": values})
    assert ("may lie beyond" in said(results)) == beyond


def test_a_misspelt_metric_is_not_blamed_on_the_runs():
    results = make(lambda config, seed: {"accuracy": 1}, variants=VARIANTS, seeds=2)
    assert results.findings == [
        "No finished run reports the metric 'acc'. The nearest that they report is 'accuracy'."
    ]
    assert "some seeds" not in " ".join(results.tables()["ablation"].notes)


def test_a_heatmap_of_a_misspelt_metric_is_refused():
    results = make(lambda config, seed: {"acc": 1, "loss": 2}, grid={"x": [1, 2], "y": [1, 2]})
    with pytest.raises(BadInput, match="did you mean loss"):
        results.heatmap(metric="los")


def test_a_narrow_interval_gets_the_digits_that_it_needs():
    results = make(
        lambda config, seed: 2 + seed / 10 + config["v"] * (0.007 + 0.002 * seed),
        variants=VARIANTS,
        seeds=3,
    )
    # 0.009 ± 4.303 · 0.002 / √3
    assert results.tables()["ablation"].rows[0][2:4] == ["+0.009", "[+0.004, +0.014]"]


@pytest.mark.parametrize("third", [[], [(60.0, 95.0)]], ids=["alone", "beside a tie"])
def test_a_lead_that_never_varies_is_not_said_to_beat_noise(third):
    # Accuracies come in steps, so two seeds can easily give the same difference.
    values = [(80.1, 85.3), (80.2, 85.4), *third]
    variants = {name: {"v": v} for v, name in enumerate("abc"[: len(values)])}
    text = said(make(lambda config, seed: values[config["v"]][seed], variants=variants, seeds=2))
    assert "1 cell is the same on every seed, so it was not tested against noise: a." in text
    assert "no noise to test it against" in text and "more than seed noise" not in text


def test_a_confirmation_that_lost_a_seed_is_not_to_be_quoted():
    results = make(
        lambda config, seed: "diverged" if seed == 101 else 90 + seed % 3,
        [{"x": 1}, {"x": 2}],
        search={"space": {"x": [1, 2]}, "trials": 2},
    )
    assert "It is not confirmed: of its 3 fresh seeds, 1 diverged." in said(results)
    assert "quote this" not in said(results)


def test_a_p_value_is_not_rounded_across_the_level():
    assert [p_value(p) for p in (0.0494, 0.0497, 0.05)] == ["0.049", "<0.050", "0.050"]


def test_the_two_best_on_another_objective_get_digits_that_part_them():
    objectives = [{"name": "acc", "mode": "max"}, {"name": "loss", "mode": "min"}]
    results = make(
        lambda config, seed: {"acc": config["x"], "loss": [1.001, 1.002, 2, 3][config["x"]]},
        [{"x": x} for x in range(4)],
        search={"space": {"x": [0, 1, 2, 3]}, "trials": 4, "objectives": objectives},
    )
    rows = results.tables()["pareto"].rows
    assert [row[-1] for row in rows] == ["3.000", "2.000", "1.002", "1.001"]


@pytest.mark.parametrize(
    ("control", "caption", "mark"),
    [
        ([9, 9], "Ringed", ("o", "none", 9)),
        ([9, "failed"], "Hollow", ("o", "w", 9)),
        (["failed", "failed"], "× on the axis", ("x", mock.ANY, 0)),
    ],
)
def test_a_level_carries_the_marks_that_its_caption_explains(control, caption, mark):
    figure = make(
        lambda config, seed: config["x"] or control[seed],
        grid={"x": [1, 2]},
        variants={"swept": {}, "control": {"x": 0}},
        seeds=2,
    ).figures()["line"]
    lines = figure.axes[0].lines
    assert mark in [(m.get_marker(), m.get_mfc(), y) for m in lines for y in m.get_ydata()]
    assert caption in words(figure)


def test_data_sets_that_are_left_out_are_counted(monkeypatch):
    monkeypatch.setattr("sweeper.report.figures.validators.MOST_DATA_SETS", 1)
    tasks = list("abcdefghi")
    results = make(
        lambda config, seed: {"acc": config["x"], "info": -config["x"]},
        grid={"task": tasks, "x": [1, 2, 3]},
        plan={"data": tasks, "oracle_metrics": ["acc"], "validators": {"info": {"mode": "max"}}},
    )
    assert "The validators' table has 1 more data set." in results.findings
    assert "The first 1 of 9 data sets are drawn" in words(results.figures()["validators"])
