"""Checks a config, and lists the files that its run needs."""

from sweeper.trainer import Input
from trainers.config import Config
from trainers.data.inputs import WEIGHTS, task_inputs
from trainers.fast_paths.paths import graph_obstacle
from trainers.models.backbones import Backbone
from trainers.models.pretrained import Pretrained


def inputs(config: Config) -> dict[str, Input]:
    config.model.check(config.data)
    config.method.check(config.model)
    if config.train.cuda_graph is True and (obstacle := graph_obstacle(config)):
        raise obstacle
    data, batch_size = config.data, config.train.batch_size
    if not isinstance(config.model, Backbone):
        return task_inputs(data, batch_size)
    pretrained = Pretrained(config.model, data.image_size)
    frozen = pretrained if config.model.freeze_backbone else None
    return task_inputs(data, batch_size, frozen) | {WEIGHTS: pretrained.input()}
