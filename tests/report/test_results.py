"""What is named best, and what is said about it."""

import math

import pytest

from sweeper.report.results import Results
from sweeper.report.write import write_tables
from sweeper.store.record import Environment
from tests.report.studies import make, noise


def cells(*rows, **settings):
    grid = {"x": list(range(len(rows)))}
    return make(lambda c, seed: rows[c["x"]][seed], grid=grid, seeds=len(rows[0]), **settings)


def said(results):
    return " ".join(results.findings)


def test_the_best_has_the_best_mean_not_the_luckiest_seed():
    results = cells([0.95, 0.6, 0.6], [0.8, 0.8, 0.8])
    assert list(results.summary.best) == [False, True]
    assert list(results.summary["mean"]) == pytest.approx([2.15 / 3, 0.8])
    assert list(results.summary["std"]) == pytest.approx([0.35 / math.sqrt(3), 0])
    assert "x = 1, with acc 0.800 ± 0.000 (mean ± std, 3 seeds)" in said(results)


def test_mode_min():
    results = cells([3], [1], [2], metric={"name": "acc", "mode": "min"})
    assert list(results.summary.best) == [False, True, False]
    assert "edge" not in said(results)


@pytest.mark.parametrize(
    ("lost", "status", "note"),
    [
        ("diverged", "diverged", "1 diverged"),
        (math.nan, "diverged", "1 diverged"),
        (math.inf, "diverged", "1 diverged"),
        ("failed", "failed", "1 failed"),
        (None, "pending", "1 missing"),
        ("pruned", "pending", "1 missing"),
        ({"other": 1}, "done", "1 not reported"),
    ],
)
def test_a_cell_that_lost_a_seed_cannot_be_best(lost, status, note):
    results = cells([99, lost], [1, 2])
    rows = results.summary[["n", "mean", "best", "note"]].values.tolist()
    assert rows == [[1, 99, False, note], [2, 1.5, True, ""]]
    assert results.trials.status[1] == status and math.isnan(results.trials.acc[1])


def test_another_metric_that_is_not_finite_is_only_a_blank():
    (run,) = cells([{"acc": 1, "other": math.inf, "third": 2}]).trials.to_dict("records")
    assert (run["status"], run["acc"], run["third"]) == ("done", 1, 2)
    assert "other" not in run


def test_the_result_is_the_last_report_not_the_best():
    results = cells([[{"acc": 9}, {"acc": 1}]], [[{"acc": 2}, {"acc": 3}]])
    assert list(results.summary["mean"]) == [1, 3]
    steps = results.curves[["x", "step", "acc"]].values.tolist()
    assert steps == [[0, 1, 9], [0, 2, 1], [1, 1, 2], [1, 2, 3]]


def test_with_no_finite_run_there_is_no_best():
    results = cells([math.nan], ["diverged"])
    assert not results.summary.best.any()
    assert "There is no best" in said(results)


def test_a_misspelt_metric_names_the_nearest():
    results = cells([{"accuracy": 1, "loss": 2}], metric={"name": "acuracy", "mode": "max"})
    assert "'acuracy'. The nearest that they report is 'accuracy'" in said(results)


def test_ties_and_the_edge_are_said():
    results = cells([1, 2, 3.1], [10, 12, 11], [11, 11, 12])
    assert list(results.summary.unresolved) == [False, True, False]
    assert "too few seeds to tell it from 1 cell: x = 1" in said(results)
    assert "on the grid's edge in x" in said(results)


def test_one_seed_ties_only_equal_values():
    assert list(cells([5], [5], [4.9]).summary.tied_with_best) == [False, True, False]


def test_seeds_that_change_nothing_are_pointed_out():
    assert "ignores its seed" in said(cells([1, 1], [2, 2]))
    assert "ignores its seed" not in said(cells([1, 1], [2, 3]))


def test_a_choice_on_test_labels_is_an_oracle_choice():
    plain, oracle = cells([1], [2]), cells([1], [2], plan={"oracle_metrics": ["acc"]})
    assert "oracle" not in said(plain) and "selection" not in plain.summary
    assert "oracle choice" in said(oracle) and set(oracle.summary.selection) == {"oracle"}
    assert plain.best["caveats"] == []
    assert oracle.best["caveats"] == ["an oracle choice: it uses test labels"]


def test_a_table_of_several_metrics_names_an_oracle_choice(tmp_path):
    table = {"rows": "x", "metrics": [{"name": "acc"}, {"name": "seconds", "mode": "min"}]}
    results = cells([1], [2], plan={"oracle_metrics": ["acc"]}, report=[{"table": table}])
    write_tables(results, tmp_path)
    assert "the best of each metric, an oracle choice" in (tmp_path / "table.md").read_text()


def test_a_search_over_folds_does_not_advise_comparing_them():
    search = {"space": {"x": [1]}, "trials": 1, "confirm": {"seeds": 0}}
    text = said(make(lambda c, seed: c["fold"], [{"x": 1}], grid={"fold": [0, 1]}, search=search))
    assert "Each value of fold has a search of its own" in text and "tasks: []" not in text


def test_each_data_set_has_its_own_best():
    results = make(
        lambda config, seed: {"easy": 90, "hard": 50}[config["task"]] + config["x"],
        grid={"task": ["easy", "hard"], "x": [0, 1]},
        plan={"data": ["easy", "hard"]},
    )
    assert list(results.summary.best) == [False, True, False, True]


def test_shared_runs_have_one_row_and_a_fixed_axis_shows_its_value():
    variants = {"full": {}, "off": {"x": 0}}
    results = make(lambda config, seed: config["x"], grid={"x": [0, 1]}, variants=variants)
    assert results.trials[["x", "shared_with"]].values.tolist() == [[0, "off"], [1, ""]]
    assert results.summary[["variant", "x"]].values.tolist()[-1] == ["off", 0]


def test_runs_has_a_row_for_each_run_of_each_cell_and_groups_into_the_summary():
    variants = {"full": {}, "off": {"x": 0}}
    results = make(lambda c, seed: c["x"] + seed, grid={"x": [0, 1]}, variants=variants, seeds=2)
    assert results.runs.variant.tolist() == ["full"] * 4 + ["off"] * 2 and len(results.trials) == 4
    means = results.runs.groupby(level="cell").acc.mean()
    assert means.to_dict() == results.summary["mean"].to_dict() == {0: 0.5, 1: 1.5, 2: 0.5}


def test_editing_the_runs_does_not_change_the_report():
    results = cells([1], [2])
    results.runs["acc"] = [9, 0]
    assert list(results.summary.best) == [False, True]


def test_the_same_values_in_another_order_tie_exactly():
    # Summed from the left, the second would lead by a rounding error.
    assert list(cells([0.3, 0.2, 0.1], [0.1, 0.2, 0.3]).summary.best) == [True, False]


def test_a_plan_without_cells_has_empty_frames():
    made = cells([1], [2])
    results = Results(made.plan.model_copy(update={"cells": []}), {}, made.run_files)
    assert results.trials.empty and results.summary.empty and results.curves.empty
    assert results.findings == ["No run has ended yet."] and not results.tables()["table"].rows


def test_names_that_clash_with_columns_keep_both():
    grid = {"seed": [7], "lr": [None, [1, 2]]}
    trials = make(lambda config, seed: {"acc": 1, "lr": 3}, grid=grid).trials
    rows = trials[["seed", "config.seed", "lr", "metric.lr"]].values.tolist()
    assert rows == [[0, 7, "null", 3], [0, 7, "[1, 2]", 3]]


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ({"environment": Environment(device="H100", precision="fp32")}, "Mixes devices: H100, Zen"),
        ({"environment": Environment(device="Zen", precision="bf16")}, "precisions: bf16, fp32"),
        ({"code": "0ld", "accepted_from": "abc"}, "Mixes code versions: 1 of 2 runs"),
    ],
)
def test_mixtures_are_said(change, sentence):
    results = make(lambda config, seed: noise(seed), seeds=2)
    usual = {"environment": Environment(device="Zen", precision="fp32")}
    records = {run: record.model_copy(update=usual) for run, record in results.records.items()}
    assert "Mixes" not in said(Results(results.plan, records, results.run_files))
    first = next(iter(records))
    records[first] = records[first].model_copy(update=change)
    mixed = Results(results.plan, records, results.run_files)
    assert sentence in said(mixed) and sentence in " ".join(mixed.analysis.stamp)


def test_a_varied_key_that_no_run_read_is_pointed_out():
    results = make(lambda config, seed: 1, grid={"optim.lrr": [1, 2], "momentum": [0, 1]})
    for record in results.records.values():
        record.unread = ["optim", "unvaried", *["momentum"] * record.config["momentum"]]
    (sentence,) = [each for each in results.findings if "read the setting" in each]
    assert "'optim.lrr'" in sentence
