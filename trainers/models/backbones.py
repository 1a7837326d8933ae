"""ImageNet networks under a new bottleneck and head, as in Ganin and Lempitsky, 2015."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from sweeper.errors import BadSetting, suggestion
from trainers.data.images import Shape
from trainers.data.prepare import read_prepared
from trainers.data.settings import DataSettings
from trainers.models.base import Network
from trainers.section import Count


class Trunk(nn.Module):
    """Wraps the pretrained layers in the normalisation that they were trained with."""

    rate_scale = 0.1
    gain: Tensor
    offset: Tensor

    def __init__(self, layers: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.layers = layers
        centre, spread = torch.tensor([mean, std]).view(2, 3, 1, 1)
        self.register_buffer("gain", 0.5 / spread)  # images arrive in [-1, 1]
        self.register_buffer("offset", (0.5 - centre) / spread)

    def forward(self, images: Tensor) -> Tensor:
        return self.layers((images * self.gain + self.offset).to(images.dtype))

    @torch.no_grad()
    def output_size(self, side: int) -> int:
        size = self.eval()(torch.zeros(1, 3, side, side)).shape[1]
        self.train()
        return int(size)


class Backbone(Network):
    weights: str | None = Field(None, min_length=1)
    """A file with the network's state dict, in place of downloading the published one."""
    freeze_backbone: bool = False
    """Compute each image's features once, and train only the layers on top."""
    bottleneck: Count = 256
    """The units of the new linear layer whose output the methods align."""

    method_defaults: ClassVar = {"align_on": "features", "icl_with_source": True}

    @abstractmethod
    def trunk(self, pretrained: bool) -> Trunk: ...

    def check_name(self) -> None:
        """Checks that the network exists.

        This is apart from `check`, because it may take seconds.
        """

    @property
    def identity(self) -> str:
        return self.name

    def check(self, data: DataSettings) -> None:
        super().check(data)
        if data.channels != 3:
            raise BadSetting("data.channels", "a pretrained backbone needs 3")
        if data.augment and self.freeze_backbone:
            raise BadSetting("data.augment", "a frozen backbone sees each image only once")

    def restored_trunk(self, prepared: Path | None) -> Trunk:
        trunk = self.trunk(pretrained=False)
        if prepared:
            trunk.load_state_dict(read_prepared(prepared))
        return trunk

    def feature_size(self, shape: Shape) -> int:
        return self.bottleneck

    def encoder(self, shape: Shape) -> nn.Module:
        if shape.features:
            return nn.Linear(shape.features, self.bottleneck)
        trunk = self.restored_trunk(shape.weights)
        return nn.Sequential(trunk, nn.Linear(trunk.output_size(shape.side), self.bottleneck))

    def head(self, shape: Shape) -> nn.Module:
        return nn.Linear(self.bottleneck, shape.classes)


class AlexNet(Backbone):
    """Builds torchvision's AlexNet, up to fc7."""

    name: Literal["alexnet"] = "alexnet"

    smallest_image: ClassVar = 63
    data_defaults: ClassVar = {"image_size": 227, "channels": 3}

    def trunk(self, pretrained: bool) -> Trunk:
        from torchvision.models import AlexNet_Weights, alexnet

        published, file = AlexNet_Weights.IMAGENET1K_V1, self.weights
        layers = alexnet(weights=published if pretrained and not file else None)
        if pretrained and file:
            layers.load_state_dict(torch.load(file, map_location="cpu", weights_only=True))
        del layers.classifier[-1]
        preset = published.transforms()
        return Trunk(layers, preset.mean, preset.std)


class Timm(Backbone):
    """Builds any of timm's networks, up to its pooled features."""

    name: Literal["timm"] = "timm"
    backbone: str = "resnet18.a1_in1k"
    """timm's name for the network and its weights, with or without `timm/` before it."""

    smallest_image: ClassVar = 8
    data_defaults: ClassVar = {"image_size": 224, "channels": 3}

    @field_validator("backbone")
    @classmethod
    def _without_owner(cls, backbone: str) -> str:
        return backbone.removeprefix("timm/")

    @property
    def identity(self) -> str:
        return f"timm/{self.backbone}"

    def check_name(self) -> None:
        import timm

        known = {*timm.list_models(), *timm.list_pretrained()}
        if self.backbone not in known:
            guess = suggestion(self.backbone, known)
            raise BadSetting("model.backbone", f"timm has no {self.backbone}{guess}")

    def trunk(self, pretrained: bool) -> Trunk:
        import timm

        file = self.weights
        layers = timm.create_model(self.backbone, pretrained and not file, num_classes=0)
        if pretrained and file:  # timm's own loader would let another network's weights pass
            given, wanted = timm.models.load_state_dict(file), layers.state_dict()
            layers.load_state_dict({name: given[name] for name in given if name in wanted})
        preset = timm.data.resolve_model_data_config(layers)
        return Trunk(layers, preset["mean"], preset["std"])
