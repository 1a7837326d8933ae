"""Which runs train as one group."""

import shutil

import pytest

from tests.project import SQUARE
from tests.without_ray import EVERY_STEP, work_through

TRAINER = """
    import sweeper

    class Count:
        steps = 0

        def state_dict(self):
            return vars(self)

        def load_state_dict(self, state):
            self.steps = state["steps"]

    def together(configs, trials):
        count = Count()
        for step in trials[0].steps(configs[0].get("epochs", 1), count):
            count.steps += 1
            note([step, [config["x"] for config in configs]])
        for trial in trials:
            trial.report(score=count.steps)

    def kind(config):
        return None if config["x"] < 0 else config["x"] == 0

    train = sweeper.Trainer(
        train=lambda config, trial: together([config], [trial]),
        fusing=sweeper.Fusing(varying={"x"}, limit=lambda *_: 4, kind=kind, train=together),
        stages=lambda config: {sweeper.LENGTH: ["epochs"]},
    )
"""


def groups(project, study):
    project.trainer(TRAINER)
    project.study(study)
    with project.sweep() as sweep:
        return [[(run.resolved.config["x"], run.seed) for run in group] for group in sweep.missing]


@pytest.mark.parametrize(
    ("study", "sizes"),
    [
        ("grid: {x: {from: 1, to: 18}}", [4, 4, 4, 4, 2]),
        ("grid: {x: {from: 1, to: 9}}", [2, 2, 2, 2, 1]),
        ("grid: {x: {from: 1, to: 7}}", [2, 2, 2, 1]),
        ("grid: {x: {from: 1, to: 3}}", [1] * 3),
        ("grid: {x: {from: 1, to: 7}}\nresources: {fuse: 5}", [5, 2]),
        ("grid: {x: {from: 1, to: 16}}\nresources: {fuse: 1}", [1] * 16),
        ("grid: {x: {from: 1, to: 16}}\ntimeout: 60", [1] * 16),
        ("grid: {x: {from: 1, to: 16}}\nreport: [line: {x: x, metric: seconds}]", [1] * 16),
    ],
)
def test_the_study_sets_the_size_of_groups(project, study, sizes):
    assert list(map(len, groups(project, study))) == sizes


def test_a_group_has_one_kind_and_groups_go_seed_by_seed(project):
    found = groups(project, "grid: {x: [-1, 0, 1, 2]}\nseeds: 2\nresources: {fuse: 2}")
    assert found == [[(-1, 0)], [(0, 0), (0, 1)], [(1, 0), (2, 0)], [(-1, 1)], [(1, 1), (2, 1)]]


def test_each_run_of_a_group_shows_its_log(project):
    project.trainer(TRAINER.replace("count = Count()", "count = Count(); print('together')"))
    project.study("grid: {x: [1, 2]}\nresources: {fuse: 2}")
    assert "2 runs train in groups of up to 2" in project.sweeper("plan", "study.yaml")
    lines = [line for line in project.run().splitlines() if "] done" in line]
    assert len(lines) == 2 and not any("left" in line for line in lines)
    shown = project.sweeper("show", project.run_ids()[1])
    assert "its share of its group's time" in shown and "Log:\ntogether" in shown


def test_plan_says_how_many_runs_equal_cells_save(project):
    project.trainer()
    project.study("config: {x: 1}\nvariants: {a: {}, b: {x: 1}, c: {x: 2}}\nseeds: 2")
    said = project.sweeper("plan", "study.yaml")
    assert "4 runs, 0 done" in said and "share runs, which saves 2 runs." in said
    assert "share" not in project.sweeper("plan", "study.yaml", "--set", "variants.b.x=3")


def test_a_longer_study_goes_on_from_a_groups_kept_checkpoint(project):
    project.trainer(TRAINER)
    for epochs in (2, 3):
        project.study(
            f"config: {{epochs: {epochs}}}\ngrid: {{x: [1, 2]}}\n"
            "resources: {fuse: 2}\ncheckpoints: {keep: true}"
        )
        records = project.store.records_of(work_through(project)).values()
    assert project.notes() == [[[step, [1, 2]]] for step in range(3)]
    assert [record.metrics["score"] for record in records] == [3, 3]


@pytest.mark.parametrize("more", ["", "resources: {fuse: 2}", "checkpoints.storage: elsewhere"])
def test_plan_says_which_runs_have_a_kept_checkpoint(project, more):
    project.trainer(TRAINER)
    project.study(f"config: {{epochs: 3}}\ngrid: {{x: [1, 2, 3]}}\n{more}")
    work_through(project, "config.epochs=2", "grid.x=[1, 2]", "checkpoints.keep=true")
    said = project.sweeper("plan", "study.yaml")
    assert "\n2 runs will resume from a kept checkpoint (step 2), if longer.\n" in said
    assert "no effect" not in said
    assert "kept" not in project.sweeper("plan", "study.yaml", "--set", "checkpoints.share=false")


@pytest.mark.parametrize(
    ("trainer", "study", "why"),
    [
        (SQUARE, "config: {x: 1}", "the trainer cannot"),
        (TRAINER, "config: {x: 1}\ntimeout: 60", "under a timeout"),
        (TRAINER, "search: {space: {x: [1, 2]}, trials: 2, pbt: {}}", "a population"),
    ],
    ids=["plain", "timed", "population"],
)
def test_plan_says_why_fuse_has_no_effect(project, trainer, study, why):
    project.trainer(trainer)
    project.study(f"{study}\nresources: {{fuse: 2}}")
    assert f"resources.fuse has no effect: {why}" in project.sweeper("plan", "study.yaml")


SEARCH = "search: {space: {x: {low: 1.0, high: 2}}, trials: 7, confirm: {seeds: 0}}\n"


@pytest.mark.parametrize(
    ("overrides", "sizes"),
    [
        ([], [1, 2, 2, 2]),
        (["resources.fuse=4", "seeds=2"], [2, 4, 4, 4]),
        (
            [
                "resources.fuse=4",
                "seeds=3",
                "search.pruner=median",
                "search.trials=2",
                "step=score",
            ],
            [1, 1, 2, 2],
        ),
        (["resources.fuse=9", "search.confirm={top: 2, seeds: 2}"], [3, 4, 4]),
    ],
)
def test_a_searchs_groups_follow_from_the_study_alone(project, overrides, sizes):
    project.trainer(TRAINER)
    project.study(SEARCH)
    work_through(project, *overrides)
    unbroken = sorted(xs for ((_, xs),) in project.notes(clear=True))
    assert sorted(map(len, unbroken)) == sizes
    shutil.rmtree(project.store.root)
    work_through(project, *overrides, workers=3, shuffle=1, stop_after=1)
    work_through(project, *overrides, workers=2, shuffle=2)
    assert sorted(xs for ((_, xs),) in project.notes()) == unbroken


DIVERGING = (
    TRAINER.replace(
        "count.steps += 1",
        """count.steps += 1
            if step == 2 and flag("kill"):
                os._exit(1)
            for config, trial in zip(configs, trials):
                with suppress(*CAUGHT):
                    for loss in [float("nan")] * 20 if (config["x"], step) == (1, 1) else [0]:
                        trial.report(loss=loss)""",
    ).replace(
        "for trial in trials:", "for trial in [trial for trial in trials if not trial.ended]:"
    )
    + """
    from contextlib import suppress
    from sweeper.trial import RunEnded
"""
)
TRIO = "config: {epochs: 3}\ngrid: {x: [1, 2, 3]}\nresources: {fuse: 3}\ncheckpoints: {every: 1e-9}"


def statuses(project):
    return [record.status for record in project.store.records_of(work_through(project)).values()]


def test_a_group_killed_after_a_run_diverged_goes_on_from_its_checkpoint(project):
    project.trainer(DIVERGING.replace("*CAUGHT", "RunEnded") + EVERY_STEP)
    project.study(TRIO)
    kill = project.flag("kill")
    work_through(project, stop_after=1)
    kill.unlink()
    assert statuses(project) == ["diverged", "done", "done"]
    assert project.notes() == [[[step, [1, 2, 3]]] for step in range(3)]


def test_a_group_that_a_diverged_run_broke_starts_anew_without_it(project):
    project.trainer(DIVERGING.replace("*CAUGHT", ""))
    project.study(TRIO)
    assert statuses(project) == ["diverged", "failed", "failed"]
    project.notes(clear=True)
    assert statuses(project) == ["diverged", "done", "done"]
    assert project.notes() == [[[step, [2, 3]]] for step in range(3)]
