"""CoGAN (Liu and Tuzel, 2016): a GAN for each domain, tied in all but their outermost layers."""

from functools import partial
from typing import ClassVar, Literal, cast

import torch
from torch import Tensor, nn

from sweeper.errors import BadSetting
from trainers.data.batches import Batch
from trainers.data.seeds import sample_per_run
from trainers.engine.group import Group, Terms
from trainers.engine.stack import Stack
from trainers.losses import adversarial
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Method, MethodSettings, logits, mean_prediction
from trainers.models.backbones import Backbone
from trainers.models.base import Network
from trainers.models.cogan import NOISE_SIZE, generator_end, generator_trunk
from trainers.section import Count, Weight

DOMAINS = ("source", "target")


class CoganSettings(MethodSettings):
    name: Literal["cogan"] = "cogan"
    adversarial_weight: Weight = 1.0
    """The weight of the real-or-fake loss. 0 leaves the source classifier alone."""
    classification_weight: Weight = 10.0
    coupling_weight: Weight = 0.01
    """The weight of the gap between the features of two fakes from the same noise."""
    gan_width: Count = 128
    """The channels of the generator's last shared layer. Those before it scale with it."""

    defaults: ClassVar = {
        "model": {"name": "cogan"},
        "optim": {"name": "adam", "lr": 2e-4, "beta1": 0.5, "weight_decay": 5e-4},
        "train": {"batch_size": 64, "iterations": 10_000},
    }
    scalars: ClassVar = ("adversarial_weight", "classification_weight", "coupling_weight")

    def check(self, model: Network) -> None:
        if isinstance(model, Backbone):
            raise BadSetting(
                "model.name", "CoGAN needs a network that is not pretrained: try cogan"
            )


class Cogan(Method[CoganSettings]):
    """The discriminator is the `model`, with its first layer once for each domain."""

    Settings = CoganSettings
    trains_alone = True
    extendable = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        shape, width = group.data.shape, self.settings.gan_width
        self.stems = {domain: self.encoder_part(f"{domain}_stem", slice(1)) for domain in DOMAINS}
        self.body, self.heads = self.encoder_part("body", slice(1, None)), group.heads()
        size = group.config.model.feature_size(shape)
        self.critic = group.network("critic", partial(nn.Linear, size, 1))
        self.trunk = group.network("generator", partial(generator_trunk, shape, width))
        end = partial(generator_end, shape, width)
        self.ends = {domain: group.network(f"{domain}_generator", end) for domain in DOMAINS}
        self.optimizer = group.optimizer(*self.stems.values(), self.body, *self.heads, self.critic)
        self.generator_optimizer = group.optimizer(self.trunk, *self.ends.values())
        self.streams = group.streams("noise")

    def encoder_part(self, name: str, layers: slice) -> Stack:
        """Builds some layers of the encoder, with the initial weights of every other method."""
        build = partial(self.group.config.model.encoder, self.group.data.shape)
        part = self.group.network("encoder", lambda: cast(nn.Sequential, build())[layers])
        self.group.rename("encoder", name)
        return part

    def step(self, batch: Batch) -> Terms:
        scalar, rows = self.group.scalar, batch.source.shape[1]
        source = self.source_features(batch.source)
        classification = cross_entropy(logits(self.heads, source), batch.labels)
        loss = scalar("classification_weight") * classification
        if not self.settings.adversarial_weight:
            self.group.update(loss, self.optimizer)
            return {"loss": loss, "classification_loss": classification}

        with torch.no_grad():
            fakes = self.fakes(rows)
        real = torch.cat([source, self.features(batch.target)], 1)
        fake = self.paired_features(fakes)
        critic = adversarial.domain_loss(self.critic(real), self.critic(fake))
        coupling = adversarial.coupling_loss(*fake.chunk(2, 1))
        loss = loss + scalar("adversarial_weight") * critic + scalar("coupling_weight") * coupling
        self.group.update(loss, self.optimizer)

        fooling = adversarial.fooling_loss(self.critic(self.paired_features(self.fakes(rows))))
        self.group.update(fooling, self.generator_optimizer)
        terms = {"critic_loss": critic, "coupling_loss": coupling, "generator_loss": fooling}
        return terms | {"loss": loss, "classification_loss": classification}

    def fakes(self, rows: int) -> dict[str, Tensor]:
        shared = self.trunk(sample_per_run(self.streams, torch.randn, rows, NOISE_SIZE))
        return {domain: end(shared) for domain, end in self.ends.items()}

    def paired_features(self, images: dict[str, Tensor]) -> Tensor:
        """Returns the features of the source's images, followed by the target's."""
        return torch.cat([self.body(self.stems[d](images[d])) for d in DOMAINS], 1)

    def features(self, images: Tensor) -> Tensor:
        # Without the GANs nothing trains the target's first layer.
        domain = "target" if self.settings.adversarial_weight else "source"
        return self.body(self.stems[domain](images))

    def source_features(self, images: Tensor) -> Tensor:
        return self.body(self.stems["source"](images))

    def classify(self, features: Tensor) -> Tensor:
        return mean_prediction(self.heads, features)
