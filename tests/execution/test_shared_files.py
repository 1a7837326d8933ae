"""Runs that save to the same path."""

import subprocess
import sys
from pathlib import Path

import pytest

from sweeper.execution.machine import this_machine
from sweeper.execution.shared_files import Turns
from sweeper.execution.traced import sitecustomize
from sweeper.store.record import Record
from tests.project import NOTING, finish
from tests.without_ray import work_through

side_by_side = pytest.mark.skipif(this_machine().cpus < 2, reason="needs two cores")
MEET = """
def meet():
    '''The first two runs wait for each other.'''
    note("here")
    while len(Path(os.environ["NOTES"]).read_text().splitlines()) < 2:
        time.sleep(0.05)
"""
FUNCTION = """
import torch

def train(config, trial):
    torch.save(torch.tensor(config["x"]), "results/best.pt")
    meet()
    return {"score": torch.load("results/best.pt")}
"""
SCRIPT = """
import sys

Path(f"{os.getpid()}.tmp").write_text(sys.argv[1])
os.replace(f"{os.getpid()}.tmp", Path(__file__).with_name("best.json"))
meet()
print("score", Path("best.json").read_text(), "twice", 2 * int(Path("best.json").read_text()))
"""
COMMAND = """
command: [python, script.py, "{x}"]
patterns: ['score (?P<score>.+) twice']
metric: {name: score, mode: max}
"""


def scores(project):
    return [float(row["score"]) for row in project.table()]


@side_by_side
def test_runs_that_reload_one_checkpoint_score_their_own_and_then_take_turns(project):
    project.trainer(MEET + FUNCTION)
    project.study("grid: {x: [1, 2]}")
    assert "Every run saves results/best.pt and reads it back" in project.run()
    assert scores(project) == [1, 2]

    so_far = len(project.notes())  # one run was spoilt, or both, as they happened to start
    assert "trying it alone" not in project.run("--set", "grid.x=[1, 2, 3, 4]")
    assert scores(project) == [1, 2, 3, 4] and len(project.notes()) == so_far + 2


@side_by_side
def test_a_script_does_so_too_and_its_spoilt_output_is_never_read_again(project):
    project.write("script.py", NOTING + MEET + SCRIPT)
    project.study("grid: {x: [1, 2]}", head=COMMAND)
    project.run()
    assert scores(project) == [1, 2]
    so_far = project.notes()
    project.run("--set", "patterns=['twice (?P<score>.+)']")
    assert scores(project) == [2, 4] and project.notes() == so_far


@side_by_side
def test_files_that_are_a_runs_own_or_never_read_leave_runs_side_by_side(project):
    project.trainer(
        MEET
        + """
def train(config, trial):
    own = [trial.dir / "best.txt", Path(f"best{config['x']}.txt")]
    for path in [*own, Path("last.txt"), Path(".index")]:
        path.write_text(str(config["x"]))
    meet()
    Path(".index").read_text()
    return {"score": sum(int(path.read_text()) for path in own)}
"""
    )
    project.study("grid: {x: [1, 2, 3]}")
    assert "one at a time" not in project.run()
    assert scores(project) == [2, 4, 6] and len(project.notes()) == 3
    assert not list(project.store.root.glob(".traces/*"))


@side_by_side
def test_two_commands_take_turns_with_each_other(project):
    project.write("script.py", NOTING + MEET + SCRIPT.replace("meet()", "meet(); time.sleep(0.5)"))
    project.study("grid: {x: [1, 2, 3, 4, 5, 6]}", head=COMMAND)
    for driver in [project.start("run", "study.yaml") for _ in range(2)]:
        finish(driver, 0)
    assert scores(project) == [1, 2, 3, 4, 5, 6]


def test_turns_end_when_a_run_no_longer_needs_the_shared_file():
    def record(run_id, read_back, error=None):
        status = "failed" if error else "done"
        return Record.model_construct(
            run_id=run_id, status=status, read_back=read_back, error=error
        )

    turns = Turns()
    turns.learn_from(record("a", ["data.zip"], "SharedFile: another run wrote data.zip"))
    turns.learn_from(record("b", ["data.zip"]))
    assert turns.file == "data.zip"
    turns.learn_from(record("c", ["best-c.pt"]))
    assert turns.file is None


def test_runs_that_follow_each_other_do_not_clash(project):
    project.write("script.py", NOTING + SCRIPT.replace("meet()", "note()"))
    project.study("grid: {x: [1, 2, 3]}", head=COMMAND)
    records = project.store.records_of(work_through(project)).values()
    assert [(r.metrics["score"], r.read_back) for r in records] == [
        (x, ["best.json"]) for x in (1, 2, 3)
    ]
    assert len(project.notes()) == 3


def test_a_scripts_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    path = f"{Path(sitecustomize.__file__).parent}:{tmp_path}"
    done = subprocess.run(
        [sys.executable, "-c", "pass"], env={"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("mine\n", "")
