"""With made-up weights for a tiny timm network, so that nothing is downloaded."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import timm
import torch

from sweeper.errors import BadSetting
from tests.trainers.runs import prepared, run, run_interrupted, task_of, tiny_config, trial_for
from trainers.classifier import Classifier
from trainers.config import Config
from trainers.data.images import Shape
from trainers.loop.train import Training
from trainers.models.backbones import AlexNet, Timm
from trainers.uda import trainer

NAME = "test_resnet.r160_in1k"


@pytest.fixture
def published(tmp_path):
    network = timm.create_model(NAME).eval()
    torch.save(network.state_dict(), tmp_path / "weights.pt")
    return network


@pytest.fixture
def configured(folders, published, tmp_path):
    def config(data=None, train=None, **model):
        backbone = {"name": "timm", "backbone": f"timm/{NAME}", "bottleneck": 8}
        return tiny_config(
            model=backbone | {"weights": str(tmp_path / "weights.pt")} | model,
            data=folders | {"image_size": 32} | (data or {}),
            train={"iterations": 2, "batch_size": 4} | (train or {}),
        )

    return config


def test_photographs_get_a_backbone_and_the_papers_crops_by_default():
    task = {"source": "amazon", "target": "dslr"}
    for model, side in (({}, 224), ({"name": "alexnet"}, 227)):
        data = Config.model_validate({"data": task, "model": model}).data
        assert (data.image_size, data.stored_size, data.augment) == (side, 256, True)
    assert not Config.model_validate(
        {"data": task, "model": {"freeze_backbone": True}}
    ).data.augment


def test_frozen_features_are_the_backbones_own_and_are_computed_once(
    configured, published, monkeypatch
):
    rows = torch.arange(24)[None]
    images = task_of(configured(data={"augment": False})).test.take(rows, torch.float32)[0]
    mean, std = (torch.tensor(published.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
    published.reset_classifier(0)
    expected = published(((images + 1) / 2 - mean) / std)
    task_of(configured(freeze_backbone=True))
    monkeypatch.setattr(Timm, "trunk", None)
    features = task_of(configured(freeze_backbone=True, bottleneck=4)).test
    torch.testing.assert_close(features.take(rows, torch.float32)[0], expected)


def test_pretrained_layers_start_from_the_file_and_learn_at_a_tenth(
    configured, published, tmp_path
):
    config = configured()
    training = Training([config], [trial_for(config, tmp_path)])
    encoder = training.method.encoder
    before = encoder.exported(0)
    assert torch.equal(before["0.layers.conv1.0.weight"], published.conv1[0].weight)
    encoder.gradients[0].fill_(1)
    training.method.encoder_optimizer.step(0)
    moved = {name: (before[name] - value) for name, value in encoder.exported(0).items()}
    assert moved["0.layers.conv1.0.weight"].mean() == pytest.approx(1e-4, rel=1e-3)
    assert moved["1.weight"].mean() == pytest.approx(1e-3, rel=1e-3)


def test_fine_tuning_on_random_crops_resumes_exactly(configured, tmp_path):
    config = configured(train={"precision": "bf16"})
    assert run_interrupted(config, tmp_path, after=1).curve == run(config, tmp_path).curve


@pytest.mark.parametrize("frozen", [True, False])
def test_a_kept_model_scores_the_files_as_its_run_did(frozen, configured, folders, tmp_path):
    kept = {"keep_model": True, "keep_predictions": True}
    run(configured(freeze_backbone=frozen, train=kept), tmp_path)
    found = Classifier(tmp_path).probabilities(sorted(Path(folders["target"]).glob("*/*")))
    assert found == pytest.approx(np.load(tmp_path / "predictions.npz")["probabilities"], abs=1e-5)


def test_relative_paths_start_where_the_study_is_planned(configured, tmp_path):
    config = configured(weights="weights.pt", freeze_backbone=True, data={"source": "drawings"})
    with chdir(tmp_path):
        inputs = trainer.inputs(config)
    assert inputs["data.source"].prepare().exists()


def test_alexnet_ends_at_fc7_and_a_bottleneck():
    with torch.device("meta"):
        encoder = AlexNet().encoder(Shape(3, 227, 31))
    assert encoder[1].weight.shape == (256, 4096)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone": "resnet18.a1_in1kk"}, "model.backbone: .*mean resnet18.a1_in1k"),
        ({"weights": "nowhere.pt"}, "model.weights: there is no file"),
        ({"backbone": "test_vit"}, "model.weights: cannot load timm/test_vit"),
        ({"data": {"channels": 1}}, "data.channels"),
        ({"data": {"augment": True}, "freeze_backbone": True}, "data.augment"),
    ],
)
def test_unusable_settings_are_named(changes, message, configured):
    with pytest.raises(BadSetting, match=message):
        prepared(configured(**changes))


def test_planning_fetches_no_weights_and_a_failed_fetch_says_what_to_do(configured, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm, "create_model", offline)
    inputs = trainer.inputs(configured(weights=None))
    with pytest.raises(BadSetting, match=r"no route.*Set model\.weights"):
        inputs["model.weights"].prepare()
