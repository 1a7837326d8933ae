import math
import subprocess
import sys

import pytest
import torch

from tests.trainers.runs import run, run_interrupted, tiny_config, trial_for, weights, write_mnist
from trainers.engine.hardware import DTYPES
from trainers.loop.evaluation import report_points
from trainers.uda import trainer

pytestmark = pytest.mark.usefixtures("tiny_digits")
KEPT = {"keep_model": True}


def test_a_run_learns_and_reports_a_curve(tmp_path):
    config = tiny_config(
        method={"name": "source_only"},
        model={"width": 4},
        data={"image_size": 16},
        optim={"lr": 3e-3},
        train={"iterations": None, "epochs": 16},
    )
    curve = run(config, tmp_path).curve
    assert [step["iteration"] for step in curve] == list(range(5, 81, 5))
    assert curve[0]["target_accuracy"] < 50 < curve[-1]["target_accuracy"]


def test_the_seed_alone_fixes_a_run(tmp_path):
    first = run(tiny_config(), tmp_path).curve
    torch.manual_seed(1)
    assert run(tiny_config(), tmp_path, seed=1).curve != first
    assert run(tiny_config(), tmp_path).curve == first


@pytest.fixture
def doubles(monkeypatch):
    """Grouped kernels round differently, and in fp32 four iterations can grow that to 1e-2."""
    monkeypatch.setitem(DTYPES, "fp32", torch.float64)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("seeds", [(0, 1), (3, 3)])
def test_two_runs_as_one_group_equal_the_two_alone(seeds, doubles, tmp_path):
    second = {"lambda_fa": 1.0, "lambda_h": 0.1}
    configs = [
        tiny_config(optim={"name": "sgd", "lr": 0.01}, train=KEPT),
        tiny_config(method=second, optim={"name": "sgd", "lr": 0.003}, train=KEPT),
    ]
    grouped = [trial_for(c, tmp_path / f"group{i}", seed=seeds[i]) for i, c in enumerate(configs)]
    trainer.fusing.train(configs, grouped)
    for config, trial in zip(configs, grouped, strict=True):
        alone = run(config, tmp_path / "alone", seed=trial.seed)
        torch.testing.assert_close(weights(trial), weights(alone), atol=1e-6, rtol=0)
        for name in ("loss", "discrepancy_loss"):
            assert trial.curve[-1][name] == pytest.approx(alone.curve[-1][name], rel=1e-5)


def test_a_diverging_run_leaves_its_group_unharmed(tmp_path):
    configs = [tiny_config(optim={"name": "sgd", "lr": lr}) for lr in (1e30, 0.01)]
    broken, sound = (trial_for(config, tmp_path) for config in configs)
    trainer.fusing.train(configs, [broken, sound])
    assert (broken.ended, sound.ended) == ("diverged", None)
    assert math.isnan(broken.curve[-1]["target_accuracy"])
    assert sound.curve[-1]["iteration"] == 4


def test_a_pruned_run_stops_and_keeps_nothing(tmp_path):
    trial = run(tiny_config(train=KEPT), tmp_path / "run", should_prune=lambda curve: True)
    assert (trial.ended, len(trial.curve)) == ("pruned", 1)
    assert not trial.dir.exists()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_resumed_run_is_bit_identical(precision, tmp_path):
    config = tiny_config(train=KEPT | {"iterations": 12, "precision": precision})
    unbroken = run(config, tmp_path / "unbroken")
    resumed = run_interrupted(config, tmp_path / "resumed", after=7)  # inside the second epoch
    assert resumed.curve == unbroken.curve
    assert torch.equal(weights(resumed), weights(unbroken))
    assert resumed.precision == precision


def test_target_labels_change_the_score_and_nothing_else(tiny_digits, tmp_path):
    config = tiny_config(train=KEPT)
    honest = run(config, tmp_path / "honest")
    write_mnist(tiny_digits, relabel=lambda labels: labels * 0)
    misled = run(config, tmp_path / "misled")
    assert torch.equal(weights(misled), weights(honest))
    changed = {name for name, value in honest.curve[-1].items() if misled.curve[-1][name] != value}
    assert changed == {"target_accuracy"}


@pytest.mark.parametrize(
    ("iterations", "per_epoch", "test_batches", "expected"),
    [
        (53, 10, 1, {10, 20, 30, 40, 50, 53}),
        (60, 30, 1, {10, 20, 30, 40, 50, 60}),
        (1000, 7, 1, {*range(21, 1000, 21), 1000}),
        (3, 100, 200, {3}),
        (160, 900, 150, {80, 160}),
    ],
)
def test_report_points(iterations, per_epoch, test_batches, expected):
    assert report_points(iterations, per_epoch, test_batches) == expected


def test_importing_the_trainer_leaves_slow_libraries_alone():
    code = "import sys, trainers.uda; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"ray", "optuna", "torchvision", "timm", "sklearn", "hdbscan", "torch._dynamo"}
    assert not slow.intersection(loaded)
