"""The built-in trainer: unsupervised domain adaptation of image classifiers."""

from sweeper.trainer import Fusing, Trainer
from sweeper.trial import Trial
from trainers.check_gpu import check_gpu
from trainers.config import Config
from trainers.loop.train import train_group
from trainers.planning.code import unused_modules
from trainers.planning.groups import VARYING, group_kind, group_limit
from trainers.planning.inputs import inputs
from trainers.planning.labels import LABELS
from trainers.planning.stages import late_keys
from trainers.validators.scores import VALIDATORS


def train(config: Config, trial: Trial) -> None:
    train_group([config], [trial])


trainer = Trainer(
    train=train,
    inputs=inputs,
    unused_modules=unused_modules,
    fusing=Fusing(varying=VARYING, limit=group_limit, kind=group_kind, train=train_group),
    stages=late_keys,
    labels=LABELS,
    oracle_metrics=frozenset(
        {"target_accuracy", "accuracy_before_adaptation", "accuracy_before_icl"}
    ),
    reusable=True,
    task_keys=frozenset({"data.target_imbalance"}),
    validators=VALIDATORS,
    check_gpu=check_gpu,
)
