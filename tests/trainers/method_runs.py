"""Every method at a size that trains in a blink."""

import torch

from tests.trainers.runs import tiny_config
from trainers.config import Config
from trainers.data.batches import TrainingData
from trainers.data.images import Features, Shape
from trainers.engine.group import Group
from trainers.methods import METHODS

SMALL = {
    "discriminator_width": 8,
    "discriminator_dropout": 0.25,
    "gan_width": 2,
    "residual_blocks": 1,
    "align_every": 2,
    "warmup_epochs": 0.2,
    "warmup_share": 0.25,
    "accuracy_gate": 0.0,
    "intensity_share": 0.5,
    "cluster_sample": 6,
}


def small_method(name, **settings):
    own = METHODS[name].Settings.model_fields
    return {"name": name} | {key: SMALL[key] for key in SMALL if key in own} | settings


def small_config(name, settings=None, optim=None, network=None, **train):
    """On the method's own network, and unless `optim` is given with its own optimiser."""
    defaults = METHODS[name].Settings.defaults
    return tiny_config(
        method=small_method(name, **settings or {}),
        model={**(network or defaults["model"]), "width": 4},
        data={"image_size": 16},
        optim=optim or defaults["optim"],
        train={"keep_model": True} | train,
    )


def on_features(name, source, labels, target, classes, iterations=4, **settings):
    """The method, built for the feature vectors of a frozen backbone."""
    config = Config.model_validate(
        {
            "method": small_method(name, **settings),
            "model": {"name": "timm", "freeze_backbone": True, "bottleneck": 16},
            "train": {"iterations": iterations, "batch_size": 16},
        }
    )
    shape = Shape(3, 224, classes, features=source.shape[1])
    data = TrainingData(Features(source, 3), labels, Features(target, 3), shape)
    return METHODS[name](Group([config], [0], data, torch.device("cpu"), torch.float32))


def train(method, phases=slice(None)):
    """What each step measured."""
    steps = []
    for phase in method.phases()[phases]:
        for index in range(phase.iterations):
            method.group.progress = index / phase.iterations
            steps.append(phase.step(method.group.batches[index]))
    return steps


def blobs(labels, seed, spread=0.3):
    """Feature vectors around a corner of their own for each label."""
    noise = torch.randn(len(labels), 8, generator=torch.Generator().manual_seed(seed))
    return 3 * torch.eye(8)[labels] + spread * noise
