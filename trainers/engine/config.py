"""The sections of a config that do not depend on the method."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trainers.data.settings import DataSettings
from trainers.engine.optim import Adam, Sgd
from trainers.models import AnyNetwork
from trainers.section import Count, Section

DEFAULT_EPOCHS = 20


class TrainSettings(Section):
    epochs: Count | None = None
    """An epoch is the full batches of the smaller domain."""
    iterations: Count | None = None
    """When given, the run's length in place of `epochs`."""
    batch_size: int = Field(128, ge=2)
    """Images from each domain."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` takes bf16 on a CPU that computes it natively, or a GPU on which it proves faster."""
    cuda_graph: Literal["auto"] | bool = "auto"
    """On a GPU, record a step once and replay it. `auto` does where that proves faster."""
    keep_model: bool = False
    """Save the trained networks as model.pt in the run's folder."""
    keep_predictions: bool = False
    """Save predictions.npz and embedding.npz there."""

    @model_validator(mode="after")
    def _keep_one_length(self) -> Self:
        epochs = None if self.iterations else self.epochs or DEFAULT_EPOCHS
        object.__setattr__(self, "epochs", epochs)
        return self

    def length(self, per_epoch: int) -> int:
        return self.iterations or per_epoch * (self.epochs or DEFAULT_EPOCHS)


class BaseConfig(Section):
    method: Section
    data: DataSettings
    model: AnyNetwork
    optim: Annotated[Adam | Sgd, Field(discriminator="name")]
    train: TrainSettings
