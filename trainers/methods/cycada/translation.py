"""CyCADA's pixel phase: a CycleGAN whose translations must keep their class."""

from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from trainers.data.batches import Batch
from trainers.data.seeds import sample_per_run
from trainers.engine.group import Group, Terms
from trainers.engine.optim import Adam
from trainers.losses import adversarial
from trainers.losses.classification import cross_entropy
from trainers.methods.base import Method, MethodSettings, logits
from trainers.models.cycada import patch_discriminator, translator
from trainers.section import Count

OTHER = {"source": "target", "target": "source"}
GAN_WEIGHTS = {"source": 1, "target": 2}
POOL_SIZE = 50
TRUSTED_LOSS = 1.0
"""The classifier judges translations only while its own loss is at most this."""


class TranslationSettings(MethodSettings):
    gan_width: Count = 64
    """The first layer's channels in the translators and their discriminators."""
    residual_blocks: int = Field(9, ge=0)
    translation_lr: float = Field(2e-4, gt=0)
    """Of Adam. It holds for half of the phase and then falls to zero."""


class Translation(Method[TranslationSettings]):
    """Networks are keyed by the domain whose images they make or judge."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        shape, width = group.data.shape, self.settings.gan_width
        make = partial(translator, shape, width, self.settings.residual_blocks)
        judge = partial(patch_discriminator, shape, width)
        self.translators = {domain: group.network(f"to_{domain}", make) for domain in OTHER}
        self.critics = {domain: group.network(f"{domain}_critic", judge) for domain in OTHER}
        self.encoder = group.encoder("semantic_encoder")
        self.heads = group.heads(name="semantic_head")
        adam = Adam(lr=self.settings.translation_lr, beta1=0.5, schedule="taper")
        self.translator_optimizer = group.optimizer(*self.translators.values(), settings=adam)
        self.critic_optimizer = group.optimizer(*self.critics.values(), settings=adam)
        self.optimizer = group.optimizer(self.encoder, *self.heads, settings=Adam(lr=1e-3))
        self.streams = group.streams("pool")
        self.pools: dict[str, Tensor] = {}
        self.trusted = torch.zeros(len(group), dtype=torch.bool, device=group.device)

    def step(self, batch: Batch) -> Terms:
        update, squares = self.group.update, adversarial.least_squares_loss
        real = {"source": batch.source, "target": batch.target}
        fake = {domain: self.translators[domain](real[other]) for domain, other in OTHER.items()}

        gan = _sum([GAN_WEIGHTS[d] * squares(self.critics[d](fake[d]), 1) for d in OTHER])
        returned = {d: self.translators[d](fake[other]) for d, other in OTHER.items()}
        cycle = _sum([adversarial.cycle_loss(real[d], returned[d]) for d in OTHER])
        semantic = self.semantic_loss(batch, fake) * self.trusted
        loss = gan + cycle + semantic
        update(loss, self.translator_optimizer)

        critic = _sum([self.critic_loss(d, real[d], fake[d].detach()) for d in OTHER])
        update(critic, self.critic_optimizer)

        classification = self.classification(batch.source, batch.labels)
        update(classification, self.optimizer)
        self.trusted = classification <= TRUSTED_LOSS
        return {"loss": loss, "cycle_loss": cycle, "semantic_loss": semantic, "critic_loss": critic}

    def semantic_loss(self, batch: Batch, fake: dict[str, Tensor]) -> Tensor:
        """Returns L_sem.

        The classifier is in evaluation mode, so that it learns nothing of fakes.
        """
        judges = (self.encoder, *self.heads)
        for judge in judges:
            judge.train(False)
        with torch.no_grad():
            pseudo_labels = self.predict(batch.target).argmax(-1)
        loss = self.classification(fake["target"], batch.labels)
        loss = loss + self.classification(fake["source"], pseudo_labels)
        for judge in judges:
            judge.train()
        return loss

    def critic_loss(self, domain: str, real: Tensor, fake: Tensor) -> Tensor:
        critic, squares = self.critics[domain], adversarial.least_squares_loss
        return (squares(critic(real), 1) + squares(critic(self.pooled(domain, fake)), 0)) / 2

    def pooled(self, domain: str, fake: Tensor) -> Tensor:
        """Returns the fakes, with up to half of them swapped for older ones from the pool."""
        pool = self.pools.get(domain, fake[:, :0])
        if pool.shape[1] < POOL_SIZE:
            self.pools[domain] = torch.cat([pool, fake], 1)[:, :POOL_SIZE]
            return fake
        swapped = min(POOL_SIZE, fake.shape[1] // 2)
        order = sample_per_run(self.streams, torch.randperm, POOL_SIZE)
        pool = pool[torch.arange(len(pool), device=pool.device).unsqueeze(1), order]
        self.pools[domain] = torch.cat([fake[:, :swapped], pool[:, swapped:]], 1)
        return torch.cat([pool[:, :swapped], fake[:, swapped:]], 1)

    def classification(self, images: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits(self.heads, self.encoder(images)), labels)


def _sum(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).sum(0)
