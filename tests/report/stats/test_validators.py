import pytest

from tests.report.studies import make

METRICS = {
    "acc": [60, 90, 80, 70],
    "info": [1, 3, 4, 2],
    "entropy": [4, 1, 2, 3],
    "flat": [5, 5, 5, 5],
}
PLAN = {
    "oracle_metrics": ["acc"],
    "validators": {
        "info": {"mode": "max", "caveats": {"h": "rewards what h optimises", "k": "about k"}},
        "entropy": {"mode": "min"},
        "flat": {"mode": "max"},
        "never reported": {"mode": "max"},
    },
}


def study(names=tuple(METRICS), **settings):
    def formula(config, seed):
        return {name: METRICS[name][config["h"]] for name in names}

    return make(formula, grid={"h": [0, 1, 2, 3]}, plan=PLAN, **settings)


def test_choice_regret_and_rank_correlation_worked_by_hand():
    rows = study().validators.set_index("validator")
    assert list(rows.index) == ["info", "entropy", "flat"]
    assert list(rows.choice[:2]) == ["h = 2", "h = 1"]
    # A validator that cannot decide is charged the mean of its picks: 90 - 75.
    assert list(rows.regret) == [10, 0, 15]
    # Two neighbours swapped: 1 - 6·2 / (4·15).
    assert list(rows.rank_correlation[:2]) == pytest.approx([0.8, 1])


def test_a_caveat_appears_only_where_its_key_is_varied():
    notes = " ".join(study().tables()["validators"].notes)
    assert "info: rewards what h optimises" in notes and "about k" not in notes


def test_without_test_labels_there_are_choices_but_no_regret():
    results = study(["info", "entropy"], metric={"name": "info", "mode": "max"})
    assert list(results.validators.choice) == ["h = 2", "h = 1"]
    assert results.validators.regret.isna().all()
    assert "Regret" not in results.tables()["validators"].header
    said = " ".join(results.findings)
    assert "rewards what h optimises" in said and "oracle" not in said


def searched(pruned=(), **options):
    def formula(config, seed):
        at = config["h"]
        return "pruned" if at in pruned else {name: METRICS[name][at] for name in METRICS}

    block = {"space": {"h": {"low": 0, "high": 3}}, "trials": 4} | options
    return make(formula, [{"h": h} for h in range(4)], search=block, plan=PLAN)


def test_no_regret_is_given_among_the_survivors_of_pruning_by_test_labels():
    results = searched(pruned=[0], pruner="asha")
    assert list(results.validators.candidates) == [3, 3, 3]
    assert results.validators[["score", "regret", "rank_correlation"]].isna().all(axis=None)
    said, table = " ".join(results.findings), results.tables()["validators"]
    assert "among 3 candidates. Test labels pruned" in said and "would have cost" not in said
    assert table.header == ["Chosen by", "Choice"] and "among the 3 configs" in table.notes[0]


def test_pruning_without_test_labels_leaves_the_regret():
    results = searched(pruned=[0], pruner="asha", objectives=[{"name": "info", "mode": "max"}])
    assert list(results.validators.regret) == [10, 0, 10]
    assert "Test labels" not in " ".join(results.findings)


@pytest.mark.parametrize(("sampler", "steered"), [("tpe", True), ("random", False)])
def test_a_sampler_that_saw_test_labels_is_named(sampler, steered):
    results = searched(sampler=sampler)
    assert list(results.validators.regret) == [10, 0, 15]
    said = " ".join(results.findings)
    assert "among 4 candidates" in said and ("steer by test labels" in said) == steered
