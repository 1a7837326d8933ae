"""What holds for every method in the registry."""

import json
import math
from itertools import accumulate

import numpy as np
import pytest
import torch

from sweeper.errors import BadSetting
from tests.trainers.method_runs import blobs, on_features, small_config, train
from tests.trainers.runs import run, run_interrupted, task_of, trial_for, weights, write_mnist
from trainers.classifier import Classifier
from trainers.config import Config
from trainers.loop.train import Training
from trainers.methods import METHODS
from trainers.uda import trainer

pytestmark = pytest.mark.usefixtures("tiny_digits")
every_method = pytest.mark.parametrize("name", METHODS)

GANS = {"cogan": "model.name", "cycada": "model.freeze_backbone"}
PRETRAINING = {"name": "adam", "lr": 1e-3, "beta1": 0.9, "weight_decay": 2.5e-5}
NO_TERMS = {"adversarial_weight": 0.0, "centroid_weight": 0.0}
PLAIN_PRETRAINING = {"pretrain_length": 1.0, "intensity_share": 0.0}
SWITCHED_OFF = {
    "adda": PLAIN_PRETRAINING | {"align_features": False},
    "cogan": {"adversarial_weight": 0.0, "classification_weight": 1.0},
    "cycada": {
        "translation_length": 0.0,
        "align_features": False,
        **PLAIN_PRETRAINING,
        "pretrain_lr": 1e-3,
        "pretrain_weight_decay": 2.5e-5,
    },
    "dann": {"adversarial_weight": 0.0},
    "famcd": {"lambda_fa": 0.0, "lambda_h": 0.0},
    "mmcd": {"heads": 2},
    "mpfan": NO_TERMS
    | PLAIN_PRETRAINING
    | {"contrastive_weight": 0.0, "source_weight": 0.0, "icl_stages": 0},
    "mstn": NO_TERMS,
    "pfan": NO_TERMS | {"temperature": 1.0},
}
CONTROLS = {"famcd": "mcd", "mmcd": "mcd"}


def predictions(config, folder):
    training = Training([config], [trial_for(config, folder)])
    for iteration in range(training.iterations):
        training.advance(iteration)
    return training.group.infer(training.method.predict, training.task.test)


@every_method
def test_the_seed_alone_fixes_a_run(name, device, tmp_path):
    config = small_config(name)
    first = run(config, tmp_path / "first", device=device)
    assert first.ended is None
    assert all(math.isfinite(step["loss"] + step["target_accuracy"]) for step in first.curve)
    torch.manual_seed(1)
    again = run(config, tmp_path / "again", device=device)
    other = run(config, tmp_path / "other", seed=1, device=device)
    assert again.curve == first.curve
    assert torch.equal(weights(again), weights(first))
    assert not torch.equal(weights(other), weights(first))


@every_method
def test_a_run_resumes_bit_identically_in_every_phase(name, device, tmp_path):
    config = small_config(name, iterations=6, precision="bf16")
    unbroken = run(config, tmp_path / "unbroken", device=device)
    lengths = [phase.iterations for phase in Training([config], [unbroken]).phases]
    ends = list(accumulate(lengths))
    for after in [end - 1 for end in ends] + ends[:-1]:
        resumed = run_interrupted(config, tmp_path / f"after{after}", after, device=device)
        assert resumed.curve == unbroken.curve, after
        assert torch.equal(weights(resumed), weights(unbroken)), after
        for table in unbroken.dir.glob("*.csv"):
            assert (resumed.dir / table.name).read_text() == table.read_text()


@every_method
def test_a_kept_model_predicts_what_its_run_did(name, device, tmp_path):
    config = small_config(name, keep_predictions=True)
    run(config, tmp_path, device=device)
    method = Classifier(tmp_path).method
    found = method.group.infer(method.predict, task_of(config).test)[0]
    kept = np.load(tmp_path / "predictions.npz")["probabilities"]
    np.testing.assert_allclose(found, kept, 1e-5 if device == "cpu" else 1e-2)  # TF32


@every_method
def test_a_config_survives_json(name):
    config = Config.model_validate({"method": {"name": name}})
    assert type(config.method) is METHODS[name].Settings
    assert Config.model_validate(json.loads(config.model_dump_json())) == config


@pytest.mark.parametrize("name", SWITCHED_OFF)
def test_a_method_is_its_control_until_it_adapts(name, tmp_path):
    config = small_config(name)
    optim = PRETRAINING if hasattr(config.method, "pretrain_lr") else config.optim.model_dump()
    control = small_config(CONTROLS.get(name, "source_only"), {}, optim, config.model.model_dump())
    expected = predictions(control, tmp_path)
    assert torch.equal(predictions(small_config(name, SWITCHED_OFF[name]), tmp_path), expected)
    assert not torch.equal(predictions(config, tmp_path), expected)


@every_method
def test_target_labels_never_reach_training(name, tiny_digits, tmp_path):
    honest = run(small_config(name), tmp_path / "honest")
    write_mnist(tiny_digits, relabel=lambda labels: labels * 0 + 3)
    misled = run(small_config(name), tmp_path / "misled")
    assert torch.equal(weights(misled), weights(honest))
    pairs = zip(honest.curve, misled.curve, strict=True)
    changed = {key for one, other in pairs for key in one if one[key] != other[key]}
    assert changed <= trainer.oracle_metrics


@every_method
def test_a_run_in_a_group_equals_the_run_alone(name, device, tmp_path):
    first = small_config(name, optim={"name": "sgd", "lr": 0.01})
    halved = {key: getattr(first.method, key) / 2 for key in first.method.scalars}
    second = small_config(name, halved, optim={"name": "sgd", "lr": 0.003})
    trials = [trial_for(first, tmp_path / str(n), seed=n, device=device) for n in range(2)]
    trainer.fusing.train([first, second], trials)
    alone = run(second, tmp_path / "alone", seed=1, device=device)
    losses = [[step["loss"] for step in trial.curve] for trial in (trials[1], alone)]
    assert losses[0] == pytest.approx(losses[1], rel=2e-3)


@every_method
def test_weights_that_blow_up_end_a_run_as_diverged(name, device, tmp_path):
    config = small_config(name, optim={"name": "sgd", "lr": 1e30}, iterations=6)
    assert run(config, tmp_path, device=device).ended == "diverged"


@pytest.mark.parametrize("name", sorted(METHODS.keys() - GANS.keys()))
def test_feature_vectors_with_an_empty_and_a_tiny_class_break_nothing(name):
    labels = torch.tensor([0, 1] * 20 + [3])
    source, target = blobs(labels, seed=0), blobs(labels[:-1], seed=1) + 0.5
    method = on_features(name, source, labels, target, classes=4, iterations=8)
    assert all(value.isfinite().all() for step in train(method) for value in step.values())
    probabilities = method.group.infer(method.predict, method.group.data.target)
    torch.testing.assert_close(probabilities.sum(-1), torch.ones(1, 40))


@pytest.mark.parametrize("name", GANS)
def test_a_gan_refuses_feature_vectors(name):
    model = {"name": "timm", "freeze_backbone": True}
    with pytest.raises(BadSetting) as refused:
        trainer.inputs(Config.model_validate({"method": {"name": name}, "model": model}))
    assert refused.value.key == GANS[name]
