"""Trains one encoder for both domains, trained against a discriminator by gradient reversal."""

from typing import ClassVar

from torch import Tensor

from trainers.engine.group import Group, Terms
from trainers.losses import adversarial
from trainers.methods.base import Defaults, Method
from trainers.methods.discriminator import DiscriminatorSettings
from trainers.section import Weight


class ReversalSettings(DiscriminatorSettings):
    adversarial_weight: Weight = 0.1
    """The weight of the domain loss."""

    scalars: ClassVar[tuple[str, ...]] = ("adversarial_weight",)


class SemanticSettings(ReversalSettings):
    """Holds the settings of the methods that also align class centroids."""

    centroid_weight: Weight = 1.0
    """The weight of the gap between the domains' class centroids."""

    defaults: ClassVar[Defaults] = {
        "model": {"name": "lenet", "block_norm": True},
        "optim": {"name": "sgd", "lr": 0.01, "weight_decay": 5e-4},
        "train": {"batch_size": 128, "iterations": 10_000},
    }
    scalars: ClassVar[tuple[str, ...]] = (*ReversalSettings.scalars, "centroid_weight")

    @property
    def adapts(self) -> bool:
        return bool(self.adversarial_weight or self.centroid_weight)


class Reversal[S: ReversalSettings](Method[S]):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.encoder, self.heads = group.encoder(), group.heads()
        self.discriminator = self.settings.discriminator(group)
        self.optimizer = group.optimizer(self.encoder, *self.heads, self.discriminator)

    def aligned(self, images: Tensor) -> Tensor:
        return self.settings.aligned(self.heads, self.encoder(images))

    def domain_loss(
        self, source: Tensor, target: Tensor, strength: float, kept: Tensor | None = None
    ) -> Tensor:
        """Returns the loss that the discriminator descends. The encoder ascends it."""
        source, target = (
            self.discriminator(adversarial.reversed_gradient(domain, strength))
            for domain in (source, target)
        )
        return adversarial.domain_loss(source, target, kept)

    def update_jointly(
        self,
        classification: Tensor,
        domain: Tensor | None = None,
        centroid: Tensor | None = None,
        strength: float = 1.0,
    ) -> Terms:
        """Updates all networks at once. `strength` scales the centroid loss."""
        loss, terms = classification, {"classification_loss": classification}
        if domain is not None:
            loss = loss + self.group.scalar("adversarial_weight") * domain
            terms["domain_loss"] = domain
        if centroid is not None:
            loss = loss + strength * self.group.scalar("centroid_weight") * centroid
            terms["centroid_loss"] = centroid
        self.group.update(loss, self.optimizer)
        return terms | {"loss": loss}
