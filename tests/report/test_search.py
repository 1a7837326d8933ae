import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeper.report.figures.importance import importances
from sweeper.report.write import write_tables
from tests.report.studies import make, noise

SPACE = {"x": {"low": 0, "high": 100}}
FRESH = 100
"""The first fresh seed."""


def search(formula, points, options=None, **study):
    block = {"space": SPACE, "trials": points} | (options or {})
    return make(formula, [{"x": x} for x in range(points)], search=block, **study)


def shares(results):
    """Reads the bars of the importance figure, which has none if its model explains too little."""
    analysis = results.analysis
    (axes,) = importances(
        analysis, {"": analysis.points[analysis.cells[0]]}, analysis.study.swept, []
    ).axes
    return {
        t.get_text(): bar.get_width()
        for t, bar in zip(axes.get_yticklabels(), axes.patches, strict=False)
    }


def test_the_choice_is_made_on_the_search_seeds_and_quoted_on_the_fresh_ones():
    def formula(config, seed):
        return [90, 80, 70][config["x"]] if seed < FRESH else [60, 99, 70][config["x"]] + seed % 3

    results = search(formula, 3)
    rows = results.summary[["mean", "fresh_mean", "best"]].values.tolist()
    assert rows == [[90, 61, True], [80, 100, False], [70, 71, False]]
    assert "acc 61.0 ± 1.0 (mean ± std, 3 fresh seeds): quote this" in " ".join(results.findings)
    assert results.trials.confirmation.sum() == 9


@pytest.mark.parametrize("ending", ["pruned", "diverged", "failed"])
def test_a_point_that_did_not_finish_never_wins(ending):
    results = search(lambda config, seed: ending if config["x"] == 0 else 1, 2, seeds=2)
    assert results.summary[["n", "best", "note"]].values.tolist()[0] == [0, False, ending]
    assert results.trials.acc.max() == 1


def test_a_search_on_another_objective_does_not_choose_by_the_metric():
    results = search(
        lambda config, seed: {"acc": config["x"], "entropy": config["x"]},
        3,
        {"objectives": [{"name": "entropy", "mode": "min"}]},
        plan={"oracle_metrics": ["acc"]},
    )
    assert list(results.summary.best) == [True, False, False]
    assert "oracle" not in " ".join(results.findings).lower()
    assert list(results.summary.fresh_mean_entropy) == [0, 1, 2]


def test_variants_are_compared_without_the_bias_of_their_searches():
    # Equal in truth, but the best of a noisy variant's 20 draws lies about 9 above the other's.
    def deltas(confirm):
        for repeat in range(30):
            results = search(
                lambda config, seed, repeat=repeat: config["spread"] * noise(repeat, config, seed),
                20,
                {"confirm": confirm},
                variants={"calm": {"spread": 0.1}, "noisy": {"spread": 5}},
            )
            yield next(results.ablation.itertuples())

    assert abs(sum(each.delta for each in deltas({"top": 5})) / 30) < 1.5
    unconfirmed = list(deltas({"seeds": 0}))
    assert sum(each.delta for each in unconfirmed) / 30 > 7
    assert {each.verdict for each in unconfirmed} == {"untested"}


def test_without_fresh_seeds_there_is_no_p_value():
    variants = {"a": {}, "b": {"v": 1}}
    options = {"confirm": {"seeds": 0}}
    results = search(lambda c, seed: noise(c, seed), 3, options, variants=variants, seeds=3)
    assert results.ablation[["ci_low", "p"]].isna().all(axis=None)
    assert "Without fresh seeds nothing can be concluded" in " ".join(results.findings)


def test_every_table_of_an_oracle_search_says_oracle(tmp_path):
    variants, plan = {"a": {}, "b": {"v": 1}}, {"oracle_metrics": ["acc"]}
    results = search(lambda c, seed: noise(c, seed), 3, variants=variants, plan=plan)
    paths = write_tables(results, tmp_path)
    assert len(paths) == 9
    assert [path.name for path in paths if "oracle" not in path.read_text().lower()] == []


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=8))
def test_the_pareto_front_is_the_points_that_none_beats(pairs):
    objectives = [{"name": "acc", "mode": "max"}, {"name": "cost", "mode": "min"}]
    results = search(
        lambda config, seed: dict(zip(("acc", "cost"), pairs[config["x"]], strict=True)),
        len(pairs),
        {"objectives": objectives},
    )
    expected = [not any(q != p and q[0] >= p[0] and q[1] <= p[1] for q in pairs) for p in pairs]
    assert list(results.summary.pareto) == expected


@pytest.mark.parametrize(
    ("formula", "matters"),
    [
        (lambda config, seed: -abs(config["b"]), "b"),
        (lambda config, seed: "diverged" if config["c"] == "sgd" else noise(config), "c"),
        (lambda config, seed: noise(config), None),
    ],
)
def test_importance_finds_the_parameter_that_matters(formula, matters):
    space = {"a": {"low": -9, "high": 9.0}, "b": {"low": -9, "high": 9.0}, "c": ["sgd", None]}
    draws = [{"a": noise(i), "b": noise(-i, 1), "c": space["c"][i % 2]} for i in range(40)]
    found = shares(make(formula, draws, search={"space": space, "trials": 40}))
    assert [key for key, share in found.items() if share > 0.8] == ([matters] if matters else [])
    assert bool(found) == bool(matters)


def test_a_search_that_is_under_way_says_so(tmp_path):
    results = search(lambda config, seed: None if seed >= FRESH else 1, 2, plan={"undrawn": 5})
    said = " ".join(results.findings)
    assert "The search is not over" in said and "No fresh seed has confirmed it" in said
    assert list(results.summary.chosen) == [True, False] and not results.summary.best.any()
    write_tables(results, tmp_path)
    assert "The search is not over" in (tmp_path / "table.tex").read_text()


def test_importance_learns_from_how_well_pruned_points_did():
    space = {"a": {"low": -9, "high": 9.0}, "b": {"low": -9, "high": 9.0}}
    draws = [{"a": noise(i), "b": noise(i, 1)} for i in range(20)]
    results = make(lambda config, seed: "pruned", draws, search={"space": space, "trials": 20})
    for record in results.records.values():
        record.held_curve = [{"acc": record.config["a"]}]
    assert shares(results)["a"] > 0.8


@pytest.mark.parametrize(
    ("fresh", "heading"), [(0, "acc\n(1 search seed)"), (3, "acc\n(3 fresh seeds)")]
)
def test_the_choice_is_marked_under_the_objective_that_made_it(fresh, heading):
    objectives = [{"name": "acc", "mode": "max"}, {"name": "cost", "mode": "min"}]
    options = {"objectives": objectives, "confirm": {"seeds": fresh}}
    results = search(lambda c, seed: {"acc": c["x"], "cost": c["x"]}, 3, options)
    table = results.tables()["table"]
    assert [column.heading for column in table.values if column.bold] == [heading]
    (axes,) = results.figures()["pareto"].axes
    assert {text.get_text(): text.xy for text in axes.texts} == {str(x): (x, x) for x in range(3)}


def test_a_model_that_explains_nothing_gets_a_sentence_and_no_bars():
    (axes,) = search(lambda config, seed: config["x"] % 2, 12).figures()["importance"].axes
    assert not axes.patches and "Which parameters matter is unknown" in axes.texts[0].get_text()


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [(3e-4, 8e-3, "0.0003 0.001 0.003"), (0.2, 2, "0.2 0.5 1 2"), (1e-3, 1, "0.001 0.01 0.1 1")],
)
def test_a_log_axis_has_several_plain_ticks(low, high, labels):
    block = {"space": {"x": {"low": low, "high": high, "log": True}}, "trials": 2}
    (axes,) = (
        make(lambda c, seed: 1, [{"x": low}, {"x": high}], search=block).figures()["slices"].axes
    )
    assert [text.get_text() for text in axes.get_xticklabels()] == labels.split()
