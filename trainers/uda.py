"""The built-in trainer: unsupervised domain adaptation of image classifiers."""

from sweeper.trainer import Fusing, Input, Trainer
from sweeper.trial import Trial
from trainers.config import Config
from trainers.data.inputs import WEIGHTS, task_inputs
from trainers.grouping import VARYING, group_kind, group_limit
from trainers.loop import train_group
from trainers.methods import METHODS
from trainers.models.backbones import Backbone
from trainers.pretrained import Pretrained
from trainers.replayed import check_replayable
from trainers.sharing import late_keys
from trainers.validators import VALIDATORS

LABELS = {
    "method.name": "Method",
    "model.name": "Network",
    "model.width": "Width",
    "data.source": "Source",
    "data.target": "Target",
    "data.target_imbalance": "Target imbalance",
    "model.backbone": "Backbone",
    "optim.lr": "Learning rate",
    "train.batch_size": "Batch size",
    "target_accuracy": "Target accuracy (%)",
    "accuracy_before_adaptation": "Target accuracy before adaptation (%)",
    "source_accuracy": "Source accuracy (%)",
    "weighted_accuracy": "Importance-weighted accuracy (%)",
    "dev_risk": "DEV risk",
    "entropy": "Entropy",
    "info_max": "Information maximisation",
    "bnm": "BNM",
    "class_ami": "ClassAMI",
    "snd": "SND",
    "loss": "Loss",
    "iteration": "Iteration",
}


def train(config: Config, trial: Trial) -> None:
    train_group([config], [trial])


def inputs(config: Config) -> dict[str, Input]:
    config.model.check(config.data)
    config.method.check(config)
    check_replayable(config)
    data, batch_size = config.data, config.train.batch_size
    if not isinstance(config.model, Backbone):
        return task_inputs(data, batch_size)
    pretrained = Pretrained(config.model, data.image_size)
    frozen = pretrained if config.model.freeze_backbone else None
    return task_inputs(data, batch_size, frozen) | {WEIGHTS: pretrained.input()}


def unused_modules(config: Config) -> set[str]:
    used = METHODS[config.method.name]
    ancestors = {base.__module__ for base in (*used.__mro__, *used.Settings.__mro__)}
    return {method.__module__ for method in METHODS.values()} - ancestors


_SETTINGS = [method.Settings for method in METHODS.values()]

trainer = Trainer(
    train=train,
    inputs=inputs,
    unused_modules=unused_modules,
    fusing=Fusing(varying=VARYING, limit=group_limit, kind=group_kind, train=train_group),
    stages=late_keys,
    labels=LABELS | {key: text for settings in _SETTINGS for key, text in settings.labels.items()},
    oracle_metrics=frozenset(
        {"target_accuracy", "accuracy_before_adaptation", "accuracy_before_icl"}
    ),
    reusable=True,
    task_keys=frozenset({"data.target_imbalance"}),
    validators=VALIDATORS,
)
