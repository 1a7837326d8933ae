"""Fetches a backbone's weights as an input of the run, and computes its frozen features."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor

from sweeper.errors import BadSetting
from sweeper.store.content import digest_of
from sweeper.trainer import Input
from trainers.data.download import network_timeout
from trainers.data.folders import file_digest
from trainers.data.images import Images
from trainers.data.inputs import WEIGHTS
from trainers.data.prepare import cache_file, cached
from trainers.models.backbones import Backbone, Trunk


class Pretrained:
    def __init__(self, network: Backbone, side: int) -> None:
        # Made absolute now, because `prepare` may be called from another working folder.
        file = network.weights and str(Path(network.weights).expanduser().resolve())
        self.network, self.side = network.model_copy(update={"weights": file}), side

    @cached_property
    def digest(self) -> str:
        """Identifies the weights. Published ones go by name, so that planning downloads none."""
        file = self.network.weights
        if file and not Path(file).is_file():
            raise BadSetting(WEIGHTS, f"there is no file {file}")
        return digest_of([self.network.identity, self.side, file and file_digest(file)])

    def input(self) -> Input:
        if not cache_file("weights", self.digest).exists():
            _check_name(self.network)
        frozen = ", frozen" if self.network.freeze_backbone else ""
        description = self.network.identity + frozen
        return Input(digest=self.digest, prepare=self.prepare, description=description)

    def prepare(self) -> Path:
        path = cache_file("weights", self.digest)
        return cached(WEIGHTS, path, lambda _: self._fetched().state_dict())

    def features(self, chunks: Iterator[Tensor]) -> Iterator[Tensor]:
        """Yields the images' features in fp32, since the cache serves runs of any precision."""
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        trunk = self.network.restored_trunk(self.prepare()).eval().requires_grad_(False)
        trunk.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for chunk in chunks:
            for rows in torch.arange(len(chunk), device=device).split(32):
                yield trunk(Images(chunk, 3).take(rows[None], torch.float32)[0]).cpu()
        del trunk
        torch.cuda.empty_cache()  # the workers need the GPU next

    def _fetched(self) -> Trunk:
        name, file = self.network.identity, self.network.weights
        try:
            with network_timeout():
                trunk = self.network.trunk(pretrained=True)
        except Exception as error:  # each hub and each file format has errors of its own
            problem = (
                f"cannot load {name} from {file} ({error!s:.300})"
                if file
                else f"cannot download the weights of {name} ({error!s:.300}). "
                f"Set {WEIGHTS} to a file that has them."
            )
            raise BadSetting(WEIGHTS, problem) from error
        try:
            trunk.output_size(self.side)
        except (AssertionError, RuntimeError) as error:
            problem = f"{name} cannot take {self.side} pixels ({error})"
            raise BadSetting("data.image_size", problem) from error
        return trunk


@cache
def _check_name(network: Backbone) -> None:
    network.check_name()
