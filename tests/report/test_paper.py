"""The table that papers print: tasks, folds, several metrics, and what a tie means."""

import math
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sweeper.report.stats.inference import Design
from sweeper.report.stats.ranking import rank
from sweeper.report.write import write_report
from tests.report.studies import make, noise

SCORES = {"iris": [0.9, 0.8, 0.7], "wine": [0.5, 0.7, 0.6]}
METHODS = {name: {"m": at} for at, name in enumerate("abc")}


def by_task(config, seed):
    score = SCORES[config["dataset"]][config["m"]] + seed / 100
    return {"acc": score, "loss": config["m"] + 1.0}


def test_each_task_has_its_best_and_the_rows_a_mean_and_a_mean_rank():
    results = make(by_task, grid={"dataset": [*SCORES]}, variants=METHODS)
    assert [(best["task"], best["cell"]) for best in results.best] == [
        ("dataset = iris", "a"),
        ("dataset = wine", "b"),
    ]
    table = results.tables()["table"]
    assert table.header == ["Variant", "iris", "wine", "Mean", "Mean rank"]
    assert [row[3:] for row in table.rows] == [
        ["0.700", "2.00"],
        ["0.750", "1.50"],
        ["0.650", "2.50"],
    ]
    assert [(c.bold, c.underlined) for c in table.values[1:3]] == [({1}, {2}), ({1}, {0})]
    assert any("By its name, dataset" in line for line in results.findings)


@pytest.mark.parametrize("override", [{"tasks": []}, {"report": [{"line": {"x": "dataset"}}]}])
def test_the_role_of_a_name_can_be_overridden(override):
    results = make(by_task, grid={"dataset": [*SCORES]}, variants=METHODS, **override)
    assert results.best["cell"] == "a, dataset = iris"


def test_folds_are_averaged_under_a_test_that_allows_for_their_overlap():
    gaps = [1, 2, 6]
    results = make(
        lambda c, seed: 10 * c["fold"] + seed + c["on"] * gaps[c["fold"]],
        grid={"fold": [0, 1, 2]},
        variants={"off": {"on": 0}, "on": {"on": 1}},
        seeds=2,
    )
    assert results.summary["mean"].tolist() == [10.5, 13.5] and "fold" not in results.summary
    assert results.trials[["seed", "fold", "acc"]].iloc[3].tolist() == [1, 1, 11]
    # The gaps have mean 3 and variance 7. Nadeau and Bengio multiply that by 1/3 + 1/2.
    p = 2 * stats.t.sf(3 / math.sqrt(7 * 5 / 6), 2)
    assert results.ablation.p.tolist() == pytest.approx([p])
    assert results.best["cell"] == "on" and len(results.best["run_ids"]) == 6


@pytest.mark.parametrize("shown", [float, np.float32, lambda value: round(value, 4)])
def test_losing_one_sample_on_every_seed_is_untested(shown):
    results = make(
        lambda c, seed: float(shown(([351, 344, 349][seed] - c["lost"]) / 360)),
        variants={"full": {"lost": 0}, "less": {"lost": 1}},
        seeds=3,
    )
    assert results.ablation.verdict.tolist() == ["untested"] and results.ablation.p.isna().all()


def test_seeds_that_never_reach_a_script_give_no_p_value():
    settings = {"variants": {"a": {"x": 0}, "b": {"x": 9}}, "seeds": 3, "trainer": None}
    results = make(lambda c, seed: c["x"] + noise(c, seed), command=["run", "{x}"], **settings)
    assert results.ablation.verdict.tolist() == ["untested"]


def test_a_wild_cell_is_no_tie_and_a_close_one_is():
    cells = {"best": [84, 84.2, 83.9], "close": [83.8, 84.3, 83.8], "wild": [10, 45, 80]}
    cells["poor"] = [60, 61, 59]
    results = make(lambda c, seed: cells[c["x"]][seed], grid={"x": [*cells]}, seeds=3)
    assert [row[1][0] for row in results.tables()["table"].rows] == ["8", "◇", "?", "6"]


def marks(rng, means, spreads, seeds, studies=400):
    """Ranks many studies at once, each as a task of its own."""
    shared = rng.normal(size=(studies, 1, seeds))
    own = rng.normal(size=(studies, len(means), seeds)) * np.array(spreads)[:, None]
    values = pd.DataFrame((np.array(means)[:, None] + shared + own).reshape(-1, seeds))
    found = rank(values, values.mean(axis=1), pd.Series(values.index // len(means)), Design())
    found["worse"] = ~(found.best | found.tied | found.unresolved)
    return found.groupby(found.index % len(means)).mean()


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize(
    "spreads",
    [[1] * 2, [1] * 25, [10] + [1] * 24, [1, 5] * 12],
    ids=["two", "equal", "wild", "mixed"],
)
def test_the_error_rates_of_ties_by_simulation(spreads, seeds):
    rng, cells = np.random.default_rng(0), len(spreads)
    equal = marks(rng, [100] * cells, spreads, seeds)
    assert equal.worse.groupby(np.array(spreads)).mean().max() <= 0.06
    # All but the last lie just outside the margin of 1%.
    apart = marks(rng, [98.99] * (cells - 1) + [100], spreads, seeds)
    assert apart.tied[:-1].groupby(np.array(spreads[:-1])).mean().max() <= 0.06
    assert marks(rng, [50] * (cells - 1) + [100], spreads, seeds, 50).worse[:-1].mean() > 0.95


TABLE = {
    "columns": "dataset",
    "metrics": [{"name": "acc", "percent": True}, {"name": "loss", "mode": "min", "digits": 0}],
    "digits": 1,
    "order": ["c", "wine"],
}


def paper(**style):
    labels = {"acc": "Accuracy", "a": "Ours", "iris": "Iris & co"}
    report = [{"table": TABLE}, {"line": {"x": "variant"}}, {"table": {"name": "narrow"}}]
    settings = {"grid": {"dataset": [*SCORES]}, "variants": METHODS, "tasks": ["dataset"]}
    return make(by_task, report=report, style={"labels": labels, **style}, **settings)


def test_several_metrics_with_their_directions_names_digits_and_order():
    table = paper().tables()["table"]
    assert table.header[1:4] == [
        "wine\nAccuracy (%) ↑",
        "wine\nloss ↓",
        "Iris & co\nAccuracy (%) ↑",
    ]
    assert [row[:4] for row in table.rows] == [
        ["c", "60.0", "3", "70.0"],
        ["Ours", "50.0", "1", "90.0"],
        ["b", "70.0", "2", "80.0"],
    ]
    assert [column.bold for column in table.values[:2]] == [{2}, {1}]


def test_captions_and_stamps_can_be_turned_off(tmp_path):
    results = paper(captions=False, stamps=False)
    assert results.figures()["line"].get_supxlabel() == ""
    write_report(results, tmp_path)
    text = (tmp_path / "table.tex").read_text()
    assert r"& \multicolumn{2}{c}{wine} & \multicolumn{2}{c}{Iris \& co}" in text
    assert "caption" not in text and "toy" not in text and text.endswith("\\end{tabular}\n")


@pytest.mark.skipif(
    not shutil.which("pdflatex") or not shutil.which("pdfinfo"), reason="needs LaTeX"
)
def test_tables_and_figures_fit_a_two_column_article(tmp_path):
    write_report(paper(), tmp_path)
    grid = {"x": [1, 2, 3, 4], "y": [1, 2, 3]}
    write_report(make(lambda c, seed: noise(c, seed), grid=grid, seeds=3), tmp_path / "grid")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\setlength{\textwidth}{6.9in}\setlength{\columnsep}{0.25in}\begin{document}Text"
        r"\input{table}\input{narrow}\input{ablation}\input{grid/table}\par\noindent"
        r"\includegraphics{grid/heatmap.pdf}\end{document}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(latex, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull \\hbox" not in done.stdout, done.stdout
    for name, points in {"grid/heatmap": 237.6, "line": 496.8}.items():
        info = subprocess.check_output(["pdfinfo", tmp_path / f"{name}.pdf"], text=True)
        assert float(re.search(r"Page size: +([\d.]+)", info)[1]) == points
