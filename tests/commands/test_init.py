"""`sweeper init` writes a study that runs, from a script or from a W&B sweep."""

import ast

import pytest
import yaml

from sweeper.commands.init_script import guess_metric
from sweeper.program.diagnosis import hint
from sweeper.program.options import options_in

SCRIPT = """
    import argparse
    p = argparse.ArgumentParser()
    p.add_argument("--data", required=True)
    p.add_argument("--learning-rate", type=float, default=0.1)
    p.add_argument("--depth", type=int, default=1)
    p.add_argument("--seed", type=int, default=0)
    a = p.parse_args()
    open("log.txt", "w").close()
    print("Train Epoch: {} Loss: {:.6f}".format(1, 2.5))
    print(f"Test set: Average loss: {0.5}, Accuracy: {100 * a.learning_rate + a.seed:.2f}%")
"""


def test_a_script_goes_from_init_to_a_table_unchanged(project):
    project.write("train.py", SCRIPT)
    assert "sweeper init train.py --data VALUE" in project.sweeper("init", "train.py", code=2)
    assert "depth" in project.sweeper("init", "train.py", "--data", "rows")
    project.run()
    means = [(row["learning-rate"], float(row["mean"])) for row in project.table("summary")]
    assert means == [("0.03", 4), ("0.1", 11), ("0.3", 31)]
    assert not (project.folder / "log.txt").exists()
    assert "exists already" in project.sweeper("init", "train.py", code=2)


def test_a_count_out_of_a_total_becomes_a_rate(project):
    project.write("train.py", "print('Test set: Accuracy: {}/{} ({:.0f}%)'.format(147, 200, 73.5))")
    project.sweeper("init", "train.py")
    project.run()
    assert float(project.table("summary")[0]["mean"]) == 0.735
    assert "derived: {acc: acc_count / acc_total}" in hint("acc", ["Accuracy: 147/200 (74%)"])


@pytest.mark.parametrize(
    ("call", "metric"),
    [
        ("'valid_loss', x, on_step=True", "valid_loss_epoch"),
        ("'valid_loss', x, on_step=True, on_epoch=False", "valid_loss"),
        ("'valid_loss', x", "valid_loss"),
        ("'loss', x, on_epoch=True", "loss_epoch"),
    ],
)
def test_lightnings_own_name_for_a_metric_is_guessed(call, metric):
    assert guess_metric([ast.parse(f"self.log({call})")])[0]["metric"]["name"] == metric


def test_no_hint_reads_one_split_as_another():
    found = hint("valid_loss", ["test_loss 1.8", "Test set: loss: 2", "val loss: 3"])
    assert "val loss: 3" in found and "test" not in found.lower()


def test_misspelt_names_are_caught(project):
    project.write("train.py", SCRIPT)
    project.sweeper("init", "train.py", "--data", "rows")
    assert "did you mean depth" in project.run("--set=config.deptth=2", code=2)
    project.trainer("def train(config, trial): return {'score': 1, 'val/loss': 2}")
    project.study("derived: {gap: score - scor}")
    assert "No finished run reports the metric 'scor'" in project.run()
    at = "--set=metric.at={name: val_loss, mode: min}"
    assert "which metric.at needs; did you mean val/loss?" in project.run(at, code=1)


@pytest.mark.parametrize(
    "text",
    [
        "usage: t [-h] [--lr LR] [--on | --no-on]\n\noptions:\n  -l, --lr LR\n"
        "                        rate (default: 0.1)\n  --on, --no-on  a switch, see --lr X",
        "Usage: t [OPTIONS]\n\nOptions:\n  --lr FLOAT  [default: 0.1]\n  --on / --no-on  A switch.",
        "│ --lr      FLOAT  [default: 0.1] │\n│ --on    --no-on      [default: on] │",
    ],
    ids=["argparse", "click", "typer"],
)
def test_options_are_told_from_switches(text):
    options = {name: option for option in options_in(text) for name in option.names}
    assert [options[name].takes_value for name in ("--lr", "--on", "--no-on")] == [
        True,
        False,
        False,
    ]
    assert options["--lr"].default == "0.1"


SWEEP = """
    program: train.py
    method: bayes
    metric: {name: acc, goal: maximize, target: 1}
    controller: {type: local}
    parameters:
      epochs: {value: 2}
      optim:
        parameters:
          lr: {distribution: log_uniform_values, min: 0.001, max: 0.1}
      depth: {min: 1, max: 4}
      noise: {distribution: normal, mu: 0, sigma: 1}
"""


def test_a_wandb_sweep_is_translated_and_the_rest_is_named(project):
    project.write("sweep.yaml", SWEEP)
    unused = "lambda p: p.add_argument('--seed', default=0)"
    project.write("train.py", f"import sys; print({{'acc': int(sys.argv[3][8:])}}); {unused}")
    output = project.sweeper("init", "--from", "sweep.yaml")
    assert all(f"Not translated: {name}" in output for name in ("controller", "noise", "metric.t"))
    study = yaml.safe_load((project.folder / "study.yaml").read_text())
    assert study["command"][-1] == "--seed={seed}"
    assert study["search"]["space"] == {
        "optim.lr": {"low": 0.001, "high": 0.1, "log": True},
        "depth": {"low": 1, "high": 4},
    }
    project.run("--set=search.trials=3")
    assert all(float(row["acc"]) == int(row["depth"]) for row in project.table())
