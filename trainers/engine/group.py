"""Holds the runs that train together, and offers a method its networks, updates and data."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import torch
from torch import Tensor, nn

from trainers.data.batches import Batches, TrainingData
from trainers.data.images import Images
from trainers.data.seeds import global_stream, stream
from trainers.engine.config import BaseConfig
from trainers.engine.optim import Optimizer, OptimSettings
from trainers.engine.stack import Stack

type Terms = dict[str, Tensor]
"""What a step measured, by metric name, one value a run. It includes `loss`."""
INFERENCE_BATCH_SIZE = 256


class Group:
    """Every tensor that a method sees has one leading entry a run. A single run is a group of one.

    The runs differ only in their seeds and in scalars, and a scalar is zero in all or in none.
    """

    def __init__(
        self,
        configs: Sequence[BaseConfig],
        seeds: Sequence[int],
        data: TrainingData,
        device: torch.device,
        dtype: torch.dtype,
        may_fuse: bool = True,
    ) -> None:
        self.configs, self.seeds, self.data = configs, seeds, data
        self.device, self.dtype, self.may_fuse = device, dtype, may_fuse
        self.config = configs[0]
        """For the settings that the runs share."""
        self.batches = Batches(data, seeds, self.config.train.batch_size, dtype)
        self.iterations = self.config.train.length(self.batches.per_epoch)
        self.progress = 0.0
        """The share of the current phase that is done."""
        self.networks: dict[str, Stack] = {}
        self._scalars: dict[str, Tensor] = {}

    def __len__(self) -> int:
        return len(self.seeds)

    def scalar(self, name: str) -> Tensor:
        """Returns every run's value of `method.<name>`."""
        if name not in self._scalars:
            values = [getattr(config.method, name) for config in self.configs]
            self._scalars[name] = torch.tensor(values, device=self.device)
        return self._scalars[name]

    def streams(self, purpose: str) -> list[torch.Generator]:
        return [stream(seed, purpose, self.device) for seed in self.seeds]

    def network(self, name: str, build: Callable[[], nn.Module]) -> Stack:
        """Builds a network for each run. Its name and the seed alone fix its initial weights."""
        modules = []
        for seed in self.seeds:
            with global_stream(seed, f"weights/{name}"):
                modules.append(build())
        streams = self.streams(f"dropout/{name}")
        stack = Stack(modules, streams, self.device, self.dtype, self.may_fuse)
        self.networks[name] = stack
        return stack

    def rename(self, old: str, new: str) -> None:
        """Renames a network that was built under the name whose initial weights it needs."""
        self.networks[new] = self.networks.pop(old)

    def encoder(self, name: str = "encoder") -> Stack:
        return self.network(name, partial(self.config.model.encoder, self.data.shape))

    def heads(self, count: int = 1, name: str = "head") -> list[Stack]:
        build = partial(self.config.model.head, self.data.shape)
        return [self.network(f"{name}{index}", build) for index in range(count)]

    def optimizer(self, *stacks: Stack, settings: OptimSettings | None = None) -> Optimizer:
        """Builds an optimiser from each run's `optim` section, or from `settings` if given."""
        return Optimizer(stacks, [settings or own.optim for own in self.configs])

    def update(self, loss: Tensor, *optimizers: Optimizer, only: Tensor | None = None) -> None:
        """Takes one optimiser step on each run's loss.

        Only the optimisers' own networks get gradients.

        `only` says for each run whether it takes the step.
        """
        skipped = [] if only is None else [run for run, own in enumerate(only.tolist()) if not own]
        if len(skipped) == len(self):
            return
        stacks = [stack for optimizer in optimizers for stack in optimizer.stacks]
        parameters = [parameter for stack in stacks for parameter in stack.parameters]
        gradients = iter(torch.autograd.grad(loss.sum(), parameters, materialize_grads=True))
        for stack in stacks:
            stack.take_gradients(list(islice(gradients, len(stack.parameters))))
        for optimizer in optimizers:
            optimizer.step(self.progress, skipped)

    @torch.no_grad()
    def infer(
        self, function: Callable[[Tensor], Tensor], images: Images, rows: Tensor | None = None
    ) -> Tensor:
        """Applies `function` in evaluation mode to the images at `rows`, or to all of them."""
        if rows is None:
            rows = torch.arange(len(images), device=self.device).expand(len(self), -1)
        modules = [module for stack in self.networks.values() for module in stack.modules]
        modes = {layer: layer.training for module in modules for layer in module.modules()}
        for module in modules:
            module.eval()
        try:
            batches = (
                images.take(chunk, self.dtype) for chunk in rows.split(INFERENCE_BATCH_SIZE, 1)
            )
            return torch.cat([function(batch) for batch in batches], dim=1)
        finally:
            for layer, training in modes.items():
                layer.training = training
