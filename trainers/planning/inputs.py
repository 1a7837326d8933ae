"""Checks a config, and lists the files that its run needs."""

from sweeper.errors import BadSetting
from sweeper.trainer import Input
from trainers.config import Config
from trainers.data.inputs import WEIGHTS, task_inputs
from trainers.methods import METHODS
from trainers.models.backbones import Backbone
from trainers.models.pretrained import Pretrained


def inputs(config: Config) -> dict[str, Input]:
    config.model.check(config.data)
    config.method.check(config.model)
    _check_cuda_graph(config)
    data, batch_size = config.data, config.train.batch_size
    if not isinstance(config.model, Backbone):
        return task_inputs(data, batch_size)
    pretrained = Pretrained(config.model, data.image_size)
    frozen = pretrained if config.model.freeze_backbone else None
    return task_inputs(data, batch_size, frozen) | {WEIGHTS: pretrained.input()}


def _check_cuda_graph(config: Config) -> None:
    if not config.train.cuda_graph:
        return
    if not METHODS[config.method.name].supports_cuda_graph:
        able = ", ".join(name for name, method in METHODS.items() if method.supports_cuda_graph)
        raise BadSetting("train.cuda_graph", f"only the methods {able} can run as a CUDA graph")
    if config.optim.schedule != "constant":
        raise BadSetting("train.cuda_graph", "a CUDA graph needs optim.schedule: constant")
    if getattr(config.method, "warmup_iterations", 0):
        raise BadSetting("train.cuda_graph", "a CUDA graph needs method.warmup_iterations: 0")
