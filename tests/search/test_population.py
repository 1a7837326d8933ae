"""Population-based training, on a model whose result can be worked out from its schedule."""

import json
import random
import shutil
from collections import Counter

import pytest
import torch

from sweeper.execution.worker.changed_settings import (
    replay_schedulers,
    with_new_settings,
    without_weights,
)
from sweeper.search.exploration import explore
from sweeper.search.space import Space
from sweeper.study.search_block import Dimension
from tests.without_ray import EVERY_STEP, work_through

WALK = """
    import torch

    def train(config, trial):
        weight = torch.nn.ParameterList([torch.tensor([float(trial.seed)], dtype=torch.float64)])
        optimizer = torch.optim.SGD(weight.parameters(), config["lr"])
        for step in trial.steps(config.get("steps", 6), weight, optimizer):
            if step == 3 and flag("kill"):
                os._exit(1)
            note(step)
            weight[0].grad = -torch.ones_like(weight[0])
            optimizer.step()
            trial.report(noise=torch.rand(()))
        return {"score": weight[0].item()}
"""
STUDY = """
    search:
      space: {lr: {low: 0.0, high: 1}}
      trials: 4
      pbt: {generations: 3}
      confirm: {top: 1, seeds: 1}
"""


@pytest.fixture
def walk(project):
    project.trainer(WALK)
    project.study(STUDY + "    reuse_modules: true")
    return project


def schedules(plan):
    return [[point["lr"] for point in cell.schedule] for cell in plan.cells]


def test_a_torch_optimiser_follows_the_schedule_and_no_step_is_trained_twice(walk):
    plan = work_through(walk)
    found, records = schedules(plan), walk.store.records_of(plan)
    assert list(map(len, found)) == [1, 2, 3, 3, 3, 3]
    for cell, rates in zip(plan.cells, found, strict=True):
        for seed, run_id in (cell.runs | cell.confirmation).items():
            assert records[run_id].metrics["score"] == pytest.approx(seed + 2 * sum(rates))
            assert records[run_id].status == ("done" if len(rates) == 3 else "pruned")
    assert Counter(step for (step,) in walk.notes()) == dict.fromkeys(range(6), 4 + 1)
    assert found[0][0] < min(rates[0] for rates in found[1:])
    changed = [rates for rates in found if rates[1:] and rates[1] != rates[0]]
    assert changed and {rates[0] for rates in changed} == {max(own[0] for own in found)}

    walk.notes(clear=True)
    walk.run()
    assert not walk.notes()
    best = walk.counts("best")
    assert [point["lr"] for point in best["schedule"]] == max(found, key=sum)
    assert "Generation" in (walk.folder / "results/study/schedule.md").read_text()
    figures = walk.results(plan).figures()
    assert "schedule" in figures and not {"slices", "importance"} & figures.keys()
    (run_id,) = plan.cells[found.index(changed[-1])].runs.values()
    assert "metrics are identical" in walk.sweeper("replay", run_id)
    assert "cannot hold" in walk.sweeper("export", "study.yaml", "--to", "optuna", code=2)


def test_neither_order_nor_a_stop_nor_lost_checkpoints_change_a_torch_population(walk):
    def outcome(plan):
        curves = [record.curve for record in walk.store.records_of(plan).values()]
        return json.dumps([schedules(plan), curves])

    unbroken = outcome(work_through(walk))
    shutil.rmtree(walk.store.root)
    stopped = work_through(walk, workers=3, shuffle=1, stop_after=6)
    assert not walk.results(stopped).best
    shutil.rmtree(walk.store.root / "stages")
    assert outcome(work_through(walk, workers=4, shuffle=2)) == unbroken


def test_a_killed_generation_resumes_from_its_own_torch_checkpoint(walk):
    walk.trainer(WALK + EVERY_STEP)
    settings = ["checkpoints.every=1e-9", "search.trials=2", "search.confirm.seeds=0"]
    kill = walk.flag("kill")
    work_through(walk, *settings, stop_after=3)
    kill.unlink()
    walk.run(*(f"--set={own}" for own in settings))
    assert Counter(step for (step,) in walk.notes()) == dict.fromkeys(range(6), 2)
    assert not list(walk.store.root.glob("*/*/*.pt"))


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('trial.steps(config.get("steps", 6), weight, optimizer)', "range(6)", "to loop over"),
        (", weight, optimizer)", ")", "to have the model"),
        ('config.get("steps", 6)', 'int(6 + 1000 * config["lr"]) // 30 + 6', "one number of steps"),
        ('return {"score": weight[0].item()}', "return", "score from every generation"),
    ],
)
def test_a_torch_trainer_that_cannot_hand_on_its_state_is_told_why(walk, old, new, problem):
    walk.trainer(WALK.replace(old, new))
    assert problem in walk.run("--set=search.trials=2", "--set=search.confirm.seeds=0", code=1)


@pytest.mark.parametrize(
    ("option", "problem"),
    [
        ("search.trials=1", "at least 2"),
        ("search.pruner=asha", "no pruner"),
        ("env={LR: '{lr}'}", "cannot change a config_file or env"),
    ],
)
def test_what_a_population_cannot_do_is_refused(walk, option, problem):
    assert problem in walk.sweeper("plan", "study.yaml", "--set", option, code=2)


def test_a_scheduled_rate_keeps_its_decay_under_a_new_setting():
    def parts(rate, beta):
        optimizer = torch.optim.Adam([torch.zeros(2, requires_grad=True)], rate, (beta, 0.999))
        return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)

    def states(own):
        return [part.state_dict() for part in own]

    old, new = parts(0.8, 0.9), parts(0.2, 0.5)
    built = [without_weights(states(own)) for own in (old, new)]
    for part in old * 2:
        part.step()
    for part, state in zip(new, with_new_settings(states(old), *built), strict=True):
        part.load_state_dict(state)
    (group,) = new[0].param_groups
    assert (group["lr"], group["betas"]) == (pytest.approx(0.05), (0.5, 0.999))
    assert (new[1].last_epoch, new[1].base_lrs) == (2, [0.2])


def test_a_schedulers_floor_stays_where_it_is_under_a_new_rate():
    def parts(rate):
        optimizer = torch.optim.SGD([torch.zeros(2, requires_grad=True)], rate)
        return optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6, eta_min=0.1)

    old, new = parts(0.2), parts(0.5)
    for part in old * 3:
        part.step()
    replay_schedulers(new, states := [part.state_dict() for part in old])
    for part, state in zip(new, states, strict=True):
        part.load_state_dict(state)
    assert new[0].param_groups[0]["lr"] == pytest.approx(0.1 + 0.4 / 2)
    for part in new:
        part.step()
    assert new[0].param_groups[0]["lr"] == pytest.approx(0.1 + 0.4 / 4)


def test_exploration_stays_in_the_space_and_leaves_every_bound():
    given = {
        "x": {"low": 0.0, "high": 1},
        "rate": {"low": 1e-5, "high": 0.1, "log": True},
        "layers": {"low": 1, "high": 3},
        "drop": {"low": 0.1, "high": 0.7, "step": 0.2},
        "optim": {"choices": ["sgd", "adam"]},
        "momentum": {"low": 0.5, "high": 0.9, "when": {"optim": "sgd"}},
    }
    space, draws = Space({k: Dimension(**own) for k, own in given.items()}, {}), random.Random(0)
    start = {"x": 0.0, "rate": 1e-5, "layers": 1, "drop": 0.1, "optim": "adam"}
    points = [start]
    for _ in range(300):
        points.append(explore(space, points[-1], draws))
    assert all(map(space.holds, points))
    near = [explore(space, start, draws) for _ in range(200)]
    for key, moved in {"x": 0.1, "rate": 10**-4.6, "layers": 2, "drop": 0.3}.items():
        assert sum(point[key] == pytest.approx(moved) for point in near) > 50  # of 75 expected
