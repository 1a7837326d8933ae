import math

import numpy as np
import pandas as pd
import pytest

from sweeper.report.stats.ablation import judge
from sweeper.report.stats.inference import Design
from tests.report.studies import make, noise

VARIANTS = {"full": {}, "less": {"v": 1}}


def of_seeds(*rows):
    return lambda config, seed: rows[config.get("v", 0)][seed]


def test_differences_pair_by_seed():
    results = make(of_seeds([10, 50, 90], [9, 48, 87]), variants=VARIANTS, seeds=3)
    (row,) = results.ablation.itertuples()
    assert (row.variant, row.n, row.delta) == ("less", 3, -2)
    assert (row.ci_low, row.ci_high) == pytest.approx((-4.484138, 0.484138))
    assert row.p == pytest.approx(1 - math.sqrt(12 / 14))
    assert (row.verdict, row.seeds_needed) == ("unresolved", 5)
    assert "needs about 5 seeds" in " ".join(results.findings)


@pytest.mark.parametrize(("mode", "verdict"), [("max", "worse"), ("min", "better")])
def test_a_verdict_follows_the_mode(mode, verdict):
    formula, metric = of_seeds([10, 50, 90], [5, 44.9, 85.1]), {"name": "acc", "mode": mode}
    results = make(formula, variants=VARIANTS, seeds=3, metric=metric)
    assert list(results.ablation.verdict) == [verdict]


def test_the_named_baseline_is_used():
    results = make(of_seeds([1, 2], [4, 6]), variants=VARIANTS, seeds=2, baseline="less")
    assert results.ablation[["variant", "delta"]].values.tolist() == [["full", -3.5]]


def test_one_seed_concludes_nothing():
    results = make(of_seeds([10], [90]), variants=VARIANTS)
    (row,) = results.ablation.itertuples()
    assert row.delta == 80 and math.isnan(row.p) and math.isnan(row.ci_low)
    assert row.verdict == "untested"
    assert any("one seed nothing can be concluded" in each for each in results.findings)


def test_surviving_seeds_win_no_verdict():
    formula = of_seeds([1, 2, 3, 4], [11, 12.1, 12.9, "diverged"])
    (row,) = make(formula, variants=VARIANTS, seeds=4).ablation.itertuples()
    assert (row.n, row.verdict) == (3, "incomplete")


@pytest.mark.parametrize(("baseline", "sign"), [("full", -1), ("off", 1)])
def test_a_variant_that_removes_an_axis_meets_each_of_its_values(baseline, sign):
    results = make(
        lambda config, seed: config["a"] * config["b"] + seed,
        grid={"a": [0, 2], "b": [1, 10]},
        variants={"full": {}, "off": {"a": 0}},
        baseline=baseline,
        seeds=2,
    )
    rows = results.ablation.set_index(["a", "b"])
    assert rows.delta.to_dict() == {(0, 1): 0, (0, 10): 0, (2, 1): sign * 2, (2, 10): sign * 20}
    assert rows.verdict[0, 1] == "identical"


def test_factorial_effects_worked_by_hand():
    # Cell means: 10 with neither, 14 with a, 12 with b, 22 with both; c does nothing.
    means = {(0, 0): 10, (1, 0): 14, (0, 1): 12, (1, 1): 22}
    results = make(
        lambda config, seed: means[config["a"], config["b"]] * (0.99, 1, 1.01)[seed],
        config={"a": 1, "b": 1, "c": 1},
        ablation={"design": "factorial", "components": {n.upper(): {n: 0} for n in "abc"}},
        seeds=3,
    )
    effects = results.effects.set_index("effect")
    assert effects.delta.to_dict() == pytest.approx(
        {"A": 7, "B": 5, "C": 0, "A × B": 3, "A × C": 0, "B × C": 0, "A × B × C": 0}
    )
    assert list(effects.verdict[["A", "C", "A × B"]]) == ["better", "identical", "positive"]


def test_intervals_cover_and_no_effect_is_rarely_significant():
    names, truth = ["base", "null 1", "null 2", "null 3", "real"], np.array([0, 0, 0, 4])
    contrasts = pd.DataFrame({"same": [False] * 4, "interaction": False, "complete": True})
    covered, resolved = [], []
    for repeat in range(400):
        baseline, *variants = ([noise(repeat, s, {"v": v}) for s in range(5)] for v in names)
        differences = pd.DataFrame(truth[:, None] + variants - baseline)
        rows = judge((contrasts, differences), "max", seeds=5, design=Design())
        covered.append((rows.ci_low <= truth) & (truth <= rows.ci_high))
        resolved.append(rows.resolved)
    resolved = np.array(resolved)
    assert 0.93 < np.mean(covered) < 0.97
    assert resolved[:, :3].any(axis=1).mean() < 0.07
    assert resolved[:, 3].mean() > 0.8


def test_the_largest_differences_are_named_first_even_beside_unknown_ones():
    formula = of_seeds([0, 0], [1, "failed"], ["failed"] * 2, [9, "failed"])
    variants = {name: {"v": v} for v, name in enumerate(["base", "small", "lost", "large"])}
    assert "result: large; small; lost." in " ".join(
        make(formula, variants=variants, seeds=2).findings
    )
