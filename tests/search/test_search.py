"""Searches on real Optuna. The order in which runs end is shuffled, as workers would."""

import shutil

import optuna
import pytest

from sweeper.commands.export import export_optuna
from sweeper.search.ranking import top_points
from sweeper.study.search_block import Objective
from tests.without_ray import work_through

BOWL = """
    def train(config, trial):
        note(dict(config), trial.seed)
        for step in range(1, 10):
            trial.report(score=-((config["x"] - 0.7) ** 2) - 1 / step, cost=config["x"])
"""
SPACE = "search:\n  space: {x: {low: 0.0, high: 1}}\n  trials: 14\n  confirm: {seeds: 0}\n"


def draws(plan):
    return [cell.drawn for cell in plan.cells]


def start_over(project):
    shutil.rmtree(project.store.root)
    project.notes(clear=True)


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc", "cmaes", "gp", "nsga2"])
def test_draws_follow_from_the_study_alone_and_none_repeats(project, sampler):
    project.trainer(BOWL)
    project.study(SPACE.replace("1}}", "1}, y: {low: 1, high: 9}}") + f"  sampler: {sampler}")
    unbroken = draws(work_through(project))
    start_over(project)
    work_through(project, "search.trials=5", workers=3, shuffle=1)
    work_through(project, workers=4, shuffle=2, stop_after=6)
    assert draws(work_through(project, workers=2, shuffle=3)) == unbroken
    assert len(project.notes()) == len({point["x"] for point in unbroken}) == 14


def test_tpe_learns(project):
    project.trainer(BOWL)
    project.study(SPACE)
    late = draws(work_through(project, "search.trials=40"))[-10:]
    assert sum(abs(point["x"] - 0.7) < 0.15 for point in late) >= 7  # 3 at random


def test_every_kind_of_range_conditions_and_starting_points(project):
    project.trainer(BOWL)
    project.study("""
        search:
          space:
            x: {low: 0, high: 1, step: 0.1}
            lr: {low: 1e-5, high: 1e-1, log: true}
            layers: {low: 2, high: 8, step: 2}
            optim: [sgd, adam, 1, true, null]
            momentum: {low: 0.5, high: 0.9, when: {optim: sgd}}
          start: [{x: 0.3, optim: sgd, momentum: 0.6}]
          sampler: random
          trials: 40
    """)
    points = draws(work_through(project))
    assert points[0].items() >= {"x": 0.3, "optim": "sgd", "momentum": 0.6}.items()
    assert {point["x"] for point in points} <= {n / 10 for n in range(11)}
    assert {repr(point["layers"]) for point in points} == {"2", "4", "6", "8"}
    assert {repr(point["optim"]) for point in points} == {"'sgd'", "'adam'", "1", "True", "None"}
    assert all(("momentum" in point) == (point["optim"] == "sgd") for point in points)
    assert sum(point["lr"] < 1e-3 for point in points) > 10


def test_a_new_choice_and_a_larger_budget_keep_the_earlier_points(project):
    project.trainer(BOWL)
    project.study(SPACE.replace("1}}", "1}, optim: [sgd, adam]}"))
    before = draws(work_through(project))
    after = draws(
        work_through(project, "search.space.optim=[sgd, adam, adamw]", "search.trials=30")
    )
    assert after[:14] == before and len(project.notes()) == 30
    assert "adamw" in {point["optim"] for point in after}


def test_a_small_space_ends_when_it_is_used_up_and_a_failure_is_tried_once(project):
    project.trainer("""
        def train(config, trial):
            note(config["width"])
            if config["width"] > 512:
                raise MemoryError("out of memory")
            return {"score": config["width"], "loss": float("nan") if config["width"] == 512 else 0}
    """)
    project.study("search: {space: {width: [128, 256, 512, 1024, 2048]}, trials: 20}")
    plan = work_through(project, "search.confirm={top: 1, seeds: 1}")
    assert sorted(width for (width,) in project.notes()) == [128, 256, 256, 512, 1024, 2048]
    assert [cell.drawn for cell in plan.cells if cell.confirmation] == [{"width": 256}]


def test_a_point_is_valued_by_its_mean_and_confirmed_on_fresh_seeds(project):
    project.trainer("""
        def train(config, trial):
            lucky = 0.95 if trial.seed == 0 else 0.6
            return {"score": lucky if config["x"] == "A" else 0.8}
    """)
    project.study("seeds: 3\nsearch: {space: {x: [A, B]}, trials: 2, confirm: {top: 1, seeds: 2}}")
    confirmed = {cell.drawn["x"]: list(cell.confirmation) for cell in work_through(project).cells}
    assert confirmed == {"A": [], "B": [3, 4]}


@pytest.mark.parametrize("pruner", ["asha", "median"])
def test_pruning_saves_steps_keeps_the_best_and_never_passes_for_finished(project, pruner):
    project.trainer(BOWL)
    project.study(f"seeds: 2\n{SPACE}  pruner: {pruner}\n  sampler: random")
    plan = work_through(project, "search.trials=24", workers=3)
    records = project.store.records_of(plan)
    pruned = [cell for cell in plan.cells if records[cell.runs[0]].status == "pruned"]
    assert len(pruned) >= 6 and all(list(cell.runs) == [0] for cell in pruned)
    assert all(len(project.store.record(cell.runs[0]).curve) < 9 for cell in pruned)
    assert min(plan.cells, key=lambda cell: abs(cell.drawn["x"] - 0.7)) not in pruned

    exported = optuna.load_study(
        study_name=None, storage=f"sqlite:///{export_optuna(plan, project.store)}"
    )
    assert [trial.state.name == "PRUNED" for trial in exported.trials] == [
        cell in pruned for cell in plan.cells
    ]

    # To a grid the pruned runs are missing; that it finishes them changes nothing in the search.
    values = [cell.drawn["x"] for cell in pruned]
    project.notes(clear=True)
    work_through(project, "name=grid", "search=null", "seeds=1", f"grid.x={values}")
    assert len(project.notes(clear=True)) == len(values)
    again = work_through(project, "search.trials=24")
    assert (again.cells, again.pruned, project.notes()) == (plan.cells, plan.pruned, [])
    assert (project.results(again).trials.status == "pruned").sum() == len(pruned)


def test_other_studies_inform_the_sampler_only_with_warm_start(project):
    project.trainer(BOWL)
    project.study(SPACE)
    alone = draws(work_through(project))
    start_over(project)
    work_through(project, "name=grid", "search=null", "grid.x={from: 0, to: 1, step: 0.05}")
    assert draws(work_through(project)) == alone
    warm = draws(work_through(project, "search.warm_start=true", "search.trials=4"))
    assert warm != alone[:4] and sum(abs(point["x"] - 0.7) < 0.2 for point in warm) >= 3


def test_each_variant_gets_the_same_budget_and_loses_the_dimension_that_it_fixes(project):
    project.trainer(BOWL)
    project.study(SPACE.replace("1}}", "1}, y: [1, 2]}") + "variants: {a: {}, b: {y: 0}}")
    keys = [(cell.variant, *cell.drawn) for cell in work_through(project, workers=3).cells]
    assert keys == [("a", "x", "y")] * 14 + [("b", "x")] * 14


def test_a_budget_in_time_ends_the_search_and_stays_spent(project):
    project.trainer("def train(config, trial): time.sleep(0.05); return {'score': config['x']}")
    project.study(SPACE.replace("trials: 14", "time: 0.3s\n  parallel: 1"))
    first = work_through(project)
    seconds = [record.seconds for record in project.store.records_of(first).values()]
    assert sum(seconds[:-1]) < 0.3 <= sum(seconds)
    assert draws(work_through(project)) == draws(first)


def test_with_two_objectives_only_the_pareto_front_is_confirmed():
    goals = [Objective(name="accuracy", mode="max"), Objective(name="seconds", mode="min")]
    values = [[0.9, 9.0], [0.8, 9.5], [0.7, 2.0], None, [0.6, 3.0], [0.8, 4.0]]
    assert top_points(values, goals, 5, goals[0]) == [0, 5, 2]
    assert top_points(values, goals, 2, goals[0]) == [0, 2]
    assert top_points(values, goals, 1, metric=goals[1]) == [2]


def test_nested_conditions_and_choices_in_another_spelling(project):
    project.trainer(BOWL)
    project.study("""
        search:
          space:
            x: [0, 0.5, 1]
            layers: {low: 1, high: 3}
            kind: {choices: [plain, fancy], when: {layers: 2}}
            damp: {low: 0.1, high: 0.9, when: {kind: fancy}}
          start: [{x: 0, layers: 2, kind: fancy}]
          trials: 1
    """)
    (point,) = draws(work_through(project))
    assert repr(point["x"]) == "0" and 0.1 <= point["damp"] <= 0.9


def test_a_draw_that_the_config_refuses_is_replaced(project):
    project.trainer("""
        from dataclasses import dataclass

        @dataclass
        class Config:
            width: int
            heads: int
            def __post_init__(self):
                assert self.width % self.heads == 0

        def train(config: Config, trial): return {"score": config.width}
    """)
    project.study("search: {space: {width: {low: 4, high: 8}, heads: [1, 2]}, trials: 20}")
    points = {(point["width"], point["heads"]) for point in draws(work_through(project))}
    assert points == {(w, h) for w in range(4, 9) for h in (1, 2) if w % h == 0}


def test_a_failed_point_does_not_shrink_a_finished_search(project):
    project.trainer("def train(config, trial): return {'score': 1 / config['x']}")
    project.study(SPACE + "  start: [{x: 0}]")
    finished = work_through(project)
    with project.sweep() as sweep:
        assert sweep.plan().cells == finished.cells and len(sweep.missing) == 1


def test_failures_end_a_search_whose_budget_is_time(project):
    project.trainer("def train(config, trial): raise MemoryError")
    project.study(SPACE.replace("trials: 14", "time: 2h\n  parallel: 1"))
    assert len(work_through(project).cells) == 30


def test_a_pruned_run_that_fails_for_a_grid_is_a_failure_there(project):
    project.trainer(BOWL + "        assert not flag('broken')")
    project.study(SPACE + "  pruner: asha")
    plan = work_through(project)
    x = next(cell.drawn["x"] for cell in plan.cells if cell.runs[0] in plan.pruned)
    project.flag("broken")
    grid = work_through(project, "name=grid", "search=null", f"config.x={x}")
    assert [record.status for record in project.store.records_of(grid).values()] == ["failed"]


def test_a_search_with_two_objectives_confirms_and_exports_its_front(project):
    project.trainer(BOWL)
    goals = "[{name: score, mode: max}, {name: cost, mode: min}]"
    project.study(f"{SPACE}  objectives: {goals}")
    plan = work_through(project, "search.confirm={top: 20, seeds: 1}")
    best = min(draws(plan), key=lambda point: abs(point["x"] - 0.7))
    front = sorted(point["x"] for point in draws(plan) if point["x"] <= best["x"])
    assert sorted(cell.drawn["x"] for cell in plan.cells if cell.confirmation) == front
    storage = f"sqlite:///{export_optuna(plan, project.store)}"
    exported = optuna.load_study(study_name=None, storage=storage)
    assert sorted(trial.params["x"] for trial in exported.best_trials) == front


def test_a_search_chooses_by_the_metric_that_picks_the_epoch_and_quotes_the_other(project):
    project.trainer("""
        def train(config, trial):
            trial.report(val=config["x"], test=10 - config["x"] + trial.seed)
            trial.report(val=0, test=99)
    """)
    project.study(
        """
        metric: {name: test, mode: max, at: {name: val, mode: max}}
        search: {space: {x: [1, 2, 3]}, trials: 3, confirm: {top: 2, seeds: 2}}
        """,
        "trainer: train.py:train\n",
    )
    project.run()
    best = project.counts("best")
    assert (best["config"], best["metric"], best["mean"]) == ({"x": 3}, "test", 7 + (1 + 2) / 2)
