"""An existing script as the trainer."""

import json

import pytest

from sweeper import BadInput
from sweeper.program.metric_lines import LineReader
from tests.project import NOTING
from tests.without_ray import work_through

SCRIPT = """
    import json, sys
    print("argv:", json.dumps(sys.argv[1:]))
    print("50%|#####|", json.dumps({"score": 0.5, "phase": "train"}))
    print("Accuracy: 91.5%")
    sys.exit("it broke" if "break" in sys.argv else 0)
"""


def command_study(project, text):
    project.write("script.py", SCRIPT)
    project.study(text, head="metric: {name: score, mode: max}\n")


def test_a_command_gets_its_values_as_text_with_no_shell_between(project):
    command_study(
        project,
        """
        command: [python, script.py, "--lr={lr}", "{name}", "{sizes}", "{flag}", --seed, "{seed}"]
        config: {lr: 1e-4, name: "$(touch x); {seed}", sizes: [1, 2], flag: null}
        """,
    )
    plan = work_through(project)
    assert project.store.record(plan.run_ids[0]).curve == [{"score": 0.5}]
    wanted = ["--lr=0.0001", "$(touch x); {seed}", "1", "2", "--seed", "0"]
    assert json.dumps(wanted) in project.store.log_tail(plan.run_ids[0], 9)


@pytest.mark.parametrize("group", ["[0-9.]+", r"\d+(\.\d+)?", r"\S+"])
@pytest.mark.parametrize("number", ["1.669e+38", "-0.5", "inf", "nan", "7"])
def test_a_pattern_reads_the_whole_number_however_its_group_is_written(group, number):
    found = LineReader([f"rmse: (?P<rmse>{group})"]).read(f"val rmse: {number}, so far.")
    assert repr(found) == repr({"rmse": float(number)})


def test_a_command_by_pattern_and_its_failures(project):
    command_study(
        project,
        """
        command: [python, script.py, "{x}"]
        patterns: ['Accuracy: (?P<score>[\\d.]+)']
        grid: {x: [fine, break]}
        """,
    )
    fine, broken = project.store.records_of(work_through(project)).values()
    assert fine.curve == [{"score": 91.5}]
    assert (broken.status, broken.error) == ("failed", "CommandFailed: exit code 1: it broke")
    with pytest.raises(BadInput, match=r"config\.y: never reaches the command"):
        project.run_ids("config.y=1")
    project.write("script.py", SCRIPT.replace("91.5", "92"))
    assert fine.run_id not in project.run_ids()


EPOCHS = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int)
parser.add_argument("--wide", action="store_true")
parser.add_argument("--dir", default=".")
args = parser.parse_args()
note(args.seed, args.wide)
Path(args.dir, "model.txt").write_text("weights")
for epoch in range(2):
    print(f"epoch {epoch}: loss {9 - epoch}, acc {args.seed + epoch + 10 * args.wide}%")
    if flag("break"):
        raise SystemExit("it broke")
print("threads", os.environ.get("OMP_NUM_THREADS"), end="")
"""
WIDER = (
    'command=[python, script.py, --seed, "{seed}", --dir, "{dir}", "{wide}"]',
    "variants={full: {wide: null}, wide: {wide: --wide}}",
)


@pytest.fixture
def epochs(project):
    project.write("script.py", NOTING + EPOCHS)
    project.study(
        """
        command: [python, script.py, --seed, "{seed}", --dir, "{dir}"]
        patterns: ['acc (?P<score>.+)%']
        metric: {name: score, mode: max}
        seeds: 2
        """,
        head="",
    )
    return project


def final(project, plan):
    return [record.curve[-1] for record in project.store.records_of(plan).values()]


def test_a_new_option_leaves_the_runs_whose_arguments_are_the_same(epochs):
    work_through(epochs)
    epochs.notes(clear=True)
    stored = epochs.store.run_ids()
    planned = epochs.sweeper("plan", "study.yaml", *(f"--set={one}" for one in WIDER))
    assert "4 runs, 2 done, 2 to do" in planned
    assert "wide: python script.py --seed 0 --dir '{dir}' --wide" in planned
    assert epochs.store.run_ids() == stored

    plan = work_through(epochs, *WIDER)
    assert epochs.notes() == [[0, True], [1, True]]
    assert final(epochs, plan) == [{"score": score} for score in (1, 2, 11, 12)]
    assert all((epochs.store.files(run_id) / "model.txt").exists() for run_id in plan.run_ids)


def test_a_wrong_pattern_costs_no_training(epochs):
    output = epochs.run("--set", "patterns=['accuracy (?P<score>.+)']", code=1)
    assert "no line that it printed matches accuracy (?P<score>.+)" in output
    epochs.notes(clear=True)
    epochs.run("--set", "patterns=['accuracy (?P<score>.+)']", code=2)
    output = epochs.run("--set", "patterns=['Acc (?P<score>.+)']", code=2)
    assert "score is not found" in output and "epoch 1: loss 8, acc " in output

    half_right = "patterns=['loss (?P<loss>.+),', 'Acc (?P<score>.+)']"
    assert "score is not found" in epochs.run("--set", half_right, code=2)
    output = epochs.run("--set", half_right, "--keep-going", code=1)
    assert "matches the pattern for score" in output

    output = epochs.run("--set", "patterns=['loss (?P<loss>.+), acc (?P<score>.+)%']")
    assert "Also in trials.csv: loss." in output
    assert epochs.notes() == []
    rows = [(row["status"], float(row["loss"]), float(row["score"])) for row in epochs.table()]
    assert rows == [("done", 8, 1), ("done", 8, 2)]


@pytest.mark.parametrize("change", ["code", "data", "broken off", "log lost"])
def test_output_is_not_reread_where_it_may_differ(epochs, change):
    epochs.write("data.txt", "1")
    halt = epochs.flag("break")
    if change != "broken off":
        halt.unlink()
    first = work_through(epochs, "inputs=[data.txt]", "seeds=1")
    halt.unlink(missing_ok=True)
    if change == "log lost":
        epochs.store.log_file(first.run_ids[0]).unlink()
    epochs.write("script.py", NOTING + EPOCHS + "more = 1" * (change == "code"))
    epochs.write("data.txt", "2" if change == "data" else "1")
    again = ("inputs=[data.txt]", "seeds=1", "patterns=['loss (?P<score>.+),']")
    plan = work_through(epochs, *again, accept_code=change == "log lost")
    assert len(epochs.notes()) == 2 and final(epochs, plan) == [{"score": 8}]


def test_earlier_code_is_accepted_only_under_the_same_patterns(epochs):
    work_through(epochs, "seeds=1")
    for edit in ("a = 1", "a = 2", "a = 3"):
        epochs.write("script.py", NOTING + EPOCHS + edit)
        assert final(epochs, work_through(epochs, "seeds=1", accept_code=True)) == [{"score": 1}]
    assert len(epochs.notes()) == 1
    plan = work_through(epochs, "seeds=1", "patterns=['loss (?P<score>.+),']", accept_code=True)
    assert final(epochs, plan) == [{"score": 8}]


def test_only_the_attempt_that_ended_is_reread(epochs):
    halt = epochs.flag("break")
    work_through(epochs, "seeds=1")
    halt.unlink()
    work_through(epochs, "seeds=1")
    plan = work_through(epochs, "seeds=1", "patterns=['loss (?P<score>.+),']")
    assert len(epochs.notes()) == 2
    assert epochs.store.record(plan.run_ids[0]).curve == [{"score": 9}, {"score": 8}]


@pytest.mark.parametrize(("words", "value"), [('--wide, "{on}"', "true"), ('"{on}"', "''")])
def test_a_switch_that_is_given_a_value_gets_a_hint(epochs, words, value):
    work_through(epochs, f"command=[python, script.py, {words}]", f"config.on={value}", "seeds=1")
    assert "set the key to --switch or null" in epochs.records()[0].error


def test_a_metric_that_no_pattern_reads_is_refused_before_any_run(epochs):
    with pytest.raises(BadInput, match="no pattern reads scor; did you mean score"):
        epochs.run_ids("metric.name=scor")


def test_a_replayed_script_gets_its_runs_threads_and_show_gives_its_arguments(epochs):
    epochs.environment["OMP_NUM_THREADS"] = "7"
    epochs.run("--set", "seeds=1")
    (record,) = epochs.records()
    assert "threads 1" in epochs.sweeper("replay", record.run_id)
    assert "command: python script.py --seed 0 " in epochs.sweeper("show", record.run_id)
