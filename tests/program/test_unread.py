"""A key that is never read is reported, and so is an axis that changes no curve."""

import pytest

import sweeper
from tests.without_ray import work_through


def unread(project, *lines, study="config: {optim: {lr: 2, decay: 3}, x: 1}", after=""):
    body = "".join(f"    {line}\n" for line in (*lines, "return {'score': 1}"))
    project.trainer(f"import multiprocessing, sweeper\ndef train(config, trial):\n{body}{after}")
    project.study(study)
    (record,) = project.store.records_of(work_through(project)).values()
    assert record.status == "done", record.traceback
    return set(record.unread)


def test_a_misspelt_key_is_unread(project):
    lines = ["(lambda **all: None)(**config['model'])", "config['optim'].get('lr'), config['x']"]
    study = "config: {model: {a: 1}, x: 1, optim.lrr: 1}"
    assert unread(project, *lines, study=study) == {"optim.lrr"}


def test_what_a_fork_or_the_inputs_read_is_read(project):
    fork = "child = multiprocessing.get_context('fork').Process(target=lambda: config['x'])"
    assert unread(project, fork, "child.start(), child.join()") == {"optim.lr", "optim.decay"}
    after = "train = sweeper.Trainer(train=train, inputs=lambda config: config['x'] and {})"
    assert unread(project, after=after) == {"optim.lr", "optim.decay"}


def test_a_compiled_function_may_read_the_config(project):
    compiled = "torch.compile(lambda t: t * config['x'], backend='eager', fullgraph=True)"
    assert "x" not in unread(project, "import torch", f"{compiled}(torch.ones(1))")


TYPED = """
import dataclasses
Config = dataclasses.make_dataclass("Config", ["used", "early", "idle"])
def train(config: Config, trial):
    trial.report(score=config.early)
    trial.report(score=config.used + trial.seed)
"""
SCRIPT = """
import sys
used, early, idle, seed = map(int, sys.argv[1:])
print(f'{{"score": {early}}}\\n{{"score": {used + seed}}}')
"""


@pytest.mark.parametrize(
    ("source", "program"),
    [
        (TYPED, "trainer: train.py:train"),
        (SCRIPT, 'command: [python, -S, train.py, "{used}", "{early}", "{idle}", "{seed}"]'),
    ],
    ids=["dataclass", "script"],
)
def test_only_an_axis_that_changes_no_curve_is_named(project, source, program):
    project.write("train.py", source)
    grid = "grid: {used: [1, 2], early: [1, 2], idle: [1, 2]}\nseeds: 2\n"
    study = project.study(grid + program, head="metric: {name: score, mode: max}\n")
    work_through(project)
    findings = sweeper.load(study, results=project.store.root).findings
    assert [line for line in findings if "no effect" in line] == [
        "Every value of idle gave the same curves, so it may have no effect."
    ]
