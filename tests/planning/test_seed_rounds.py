"""A range of seeds adds runs only where an answer is open, and inflates no error."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import sweeper
from sweeper.report.stats.inference import Design, t_test
from sweeper.study.load import load_study
from tests.without_ray import work_through

NOISY = """
    import random
    def train(config, trial):
        note(config["x"], trial.seed)
        noise = random.Random(f"{config['x']} {trial.seed}").gauss(0, config.get("noise", 1))
        return {"score": 50 + config["x"] + noise + random.Random(trial.seed).gauss(0, 0.1)}
"""
ABLATION = """
    config: {x: 0, noise: 1}
    variants: {full: {}, huge: {x: -90}, fair: {x: -3}, none: {x: 0.001}}
    seeds: {min: 3, max: 20}
"""


def seeds_of(plan):
    return [len(cell.runs) for cell in plan.cells]


def test_an_ablation_stops_each_variant_at_its_verdict_however_it_is_run(project):
    project.trainer(NOISY)
    project.study(ABLATION)
    work_through(project, workers=3, shuffle=1, stop_after=15)
    partial = sweeper.load(project.folder / "study.yaml", results=project.store.root)
    assert partial.best["mean"] > 45 and partial.ablation.verdict[0] == "worse"
    assert "some runs have not ended" in partial.best["caveats"]
    output = project.run()
    results = sweeper.load(project.folder / "study.yaml", results=project.store.root)
    assert results.summary.n.tolist() == [20, 3, 6, 20] and len(project.notes()) == 49
    six = results.runs.query("seed < 6").pivot(index="seed", columns="variant", values="score")
    # An early look has a sixth of the error rate, and Holm doubles the second of three.
    assert results.ablation.p[1] == pytest.approx(6 * 2 * ttest_rel(six.fair, six.full).pvalue)
    assert results.ablation.verdict.tolist() == ["worse", "worse", "unresolved"]
    assert "3 to 20 seeds" in output and ", n = 6" in output
    assert "49 runs, 49 done" in project.sweeper("plan", "study.yaml")
    again = load_study(project.store.root / "study/study.yaml").study
    assert again.looks == (3, 6, 12, 20)

    project.store.root.rename(project.folder / "first")
    assert seeds_of(work_through(project, workers=4, shuffle=2)) == [20, 3, 6, 20]


def test_a_difference_within_the_margin_gets_no_more_seeds(project):
    project.trainer(NOISY)
    project.study(ABLATION)
    assert seeds_of(work_through(project, "config.noise=0.001")) == [3] * 4
    assert "within the margin" in project.sweeper("report", "study.yaml")


def test_a_grid_spends_its_seeds_on_the_contenders(project):
    project.trainer(NOISY)
    project.study("grid: {x: [-200, -100, 0, 0.1]}\nseeds: {min: 3, max: 6}")
    assert seeds_of(work_through(project)) == [3, 3, 6, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: {min: 1, max: 5}", "2 ≤ min ≤ max"),
        ("seeds: {max: 5}", "2 ≤ min ≤ max"),
        ("seeds: {min: 3, max: 5}\ngrid: {fold: [0, 1]}", "where folds are averaged"),
    ],
)
def test_a_bad_range_is_refused(project, text, message):
    with pytest.raises(sweeper.BadInput, match=message):
        load_study(project.study(text))


@pytest.mark.parametrize("effect", [0, 0.5, 2])
def test_intervals_cover_wherever_the_seeds_stop(effect):
    values = pd.DataFrame(np.random.default_rng(0).normal(effect, size=(20_000, 20)))
    design = Design(looks=(3, 6, 12, 20))
    tests = pd.concat(t_test(values.iloc[:, :n], design) for n in design.looks)
    missed = ((tests.ci_low > effect) | (tests.ci_high < effect)).groupby(level=0).any()
    assert 0.03 < missed.mean() <= 0.05
    assert effect or (tests.p < 0.05).groupby(level=0).any().equals(missed)
