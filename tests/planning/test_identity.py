"""What makes two runs the same run."""

import pytest

import sweeper
from sweeper import BadInput
from sweeper.commands.plan import plan_summary
from tests.project import HEAD
from tests.without_ray import work_through

TYPED = """
    from dataclasses import dataclass

    @dataclass
    class Config:
        x: float
        depth: int = 3

    def train(config: Config, trial):
        note(config.x)
        return {"score": config.x}
"""


def reasons(project, *overrides):
    with project.sweep(*overrides) as sweep:
        return plan_summary(sweep)["reasons"]


def test_name_order_spelling_and_resources_are_no_part_of_it(project):
    project.trainer()
    project.study("grid: {x: [1e-4, 1e-3], y: [a, b]}")
    first = project.keys()
    project.study("name: other\nresources: {cpus: 2}\ngrid: {y: [b, a], x: [0.001, 0.0001]}")
    assert sorted(project.keys()) == sorted(first) and len(first) == 4


def test_one_and_one_point_zero_differ_unless_the_config_is_typed(project):
    project.study("config: {x: 1}")
    project.trainer()
    assert project.keys() != project.keys("config.x=1.0")
    project.trainer(TYPED)
    assert project.keys() == project.keys("config.x=1.0", "config.depth=3")


def test_a_declared_input_counts_whole_whether_or_not_it_is_read(project):
    project.trainer()
    project.study("config: {x: 1}\ninputs: [vocabulary]")
    project.write("vocabulary/words", "a")
    work_through(project)
    assert reasons(project) == {}
    project.write("vocabulary/more", "b")
    assert reasons(project) == {"data changed: inputs (vocabulary)": 1}


def test_a_report_knows_that_its_trainer_has_changed_since(project):
    project.trainer("def train(config, trial): return {'score': len(open(config['data']).read())}")
    path = project.study("config: {x: 1, data: a.csv}")
    project.write("a.csv", "1")
    work_through(project)
    assert sweeper.load(path, results=project.store.root).plan.changed_since == []
    project.trainer("def train(config, trial): return {'score': 10}")
    project.write("a.csv", "2")
    plan = sweeper.load(path, results=project.store.root).plan
    assert plan.changed_since == ["a.csv", "train.py"]


def test_whole_bounds_give_floats_where_the_config_is_typed_so(project):
    project.trainer(TYPED)
    project.study("search: {space: {x: {low: 0, high: 1}, depth: {low: 1, high: 2}}, trials: 6}")
    drawn = [cell.drawn for cell in work_through(project).cells]
    assert len({p["x"] for p in drawn}) == 6 and {repr(p["depth"]) for p in drawn} <= {"1", "2"}


def test_edited_code_runs_again_and_the_old_records_stay(project):
    project.study("grid: {x: [1, 2]}")
    project.trainer()
    old = work_through(project).run_ids
    project.trainer("def train(config, trial): return {'score': -config['x']}")
    assert reasons(project) == {"code changed: train.py": 2}
    plan = work_through(project)
    assert [r.metrics["score"] for r in project.store.records_of(plan).values()] == [-1, -2]
    assert [r.metrics["score"] for r in project.store.records(old).values()] == [1, 4]


def test_accepted_code_stays_accepted_and_covers_a_new_setting_at_its_default_only(project):
    project.study("grid: {x: [1, 2]}")
    project.trainer(TYPED)
    work_through(project)
    project.trainer(TYPED.replace("depth: int = 3", "depth: int = 3\n        decay: float = 0"))
    project.notes(clear=True)
    work_through(project, "grid.decay=[0, 0.5]", accept_code=True)
    assert sorted(project.notes()) == [[1.0], [2.0]]
    assert reasons(project) == {}
    assert sum(record.accepted_from is not None for record in project.records()) == 2


def test_another_projects_runs_are_never_accepted(project):
    project.study("config: {x: 1}")
    for name, score in (("a", 1), ("b", 2)):
        project.write(f"{name}/train.py", f"def train(config, trial): return {{'score': {score}}}")
        plan = work_through(project, f"trainer={name}/train.py:train", accept_code=True)
        assert project.store.record(plan.run_ids[0]).metrics["score"] == score


def test_a_length_that_another_overrules_is_refused(project):
    head = HEAD.replace("train.py:train", "uda")
    data = "data: {source: mnist5k, target: optdigits}"
    project.study(f"config: {{{data}, train: {{epochs: 2, iterations: 9}}}}", head)
    for override in ("config.train.epochs=5", "grid.train.epochs=[1, 2]"):
        with pytest.raises(BadInput, match=r"train\.epochs: applies to none"):
            project.run_ids(override)
    assert project.run_ids("config.train={epochs: 5, iterations: null}") != project.run_ids()


def test_a_method_does_not_depend_on_the_code_of_the_others(project):
    head = HEAD.replace("train.py:train", "uda")
    data = "data: {source: mnist5k, target: optdigits}"
    project.study(f"config: {{method.name: dann, train.iterations: 1, {data}}}", head)
    (record,) = project.store.records_of(work_through(project)).values()
    read = {
        name.removeprefix("{trainer}/") for name in project.store.manifest(record.manifest).files
    }
    assert {"trainers/loop/train.py", "trainers/methods/dann.py"} <= read
    assert "trainers/methods/reversal.py" in read
    assert not read & {"trainers/methods/famcd.py", "trainers/planning/labels.py"}
    assert all(name.startswith("trainers/") for name in read)
