"""The settings of a run. A validated config has every default filled in."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from trainers.data.settings import DataSettings, has_photos, task_defaults
from trainers.methods import METHODS, AnyMethodSettings
from trainers.models import NETWORKS, AnyNetwork
from trainers.models.backbones import Backbone
from trainers.optim import Adam, Sgd
from trainers.section import Count, Section

DEFAULT_METHOD = "famcd"
DEFAULT_EPOCHS = 20
PHOTO_NETWORK = {"name": "timm"}


class TrainSettings(Section):
    epochs: Count | None = None
    """An epoch is the full batches of the smaller domain."""
    iterations: Count | None = None
    """When given, the run's length in place of `epochs`."""
    batch_size: int = Field(128, ge=2)
    """Images from each domain."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` takes bf16 on a CPU that computes it natively, and fp32 elsewhere."""
    cuda_graph: bool = False
    """On a GPU, record a step once and replay it."""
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


class Config(Section):
    method: AnyMethodSettings
    data: DataSettings
    model: AnyNetwork
    optim: Annotated[Adam | Sgd, Field(discriminator="name")]
    train: TrainSettings

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        """Method and task choose the defaults. Malformed values pass, for their fields to name."""
        if not isinstance(given, Mapping):
            return given
        config: dict[str, Any] = {name: {} for name in cls.model_fields}
        for name, section in given.items():
            config[name] = section.model_dump() if isinstance(section, Section) else section
        if not all(isinstance(config[name], Mapping) for name in cls.model_fields):
            return config

        config["method"] = {"name": DEFAULT_METHOD, **config["method"]}
        method = METHODS.get(str(config["method"]["name"]), METHODS[DEFAULT_METHOD])
        defaults = method.Settings.defaults
        config["optim"] = _under(config["optim"], defaults["optim"])
        photos = has_photos(config["data"])
        config["model"] = _under(config["model"], PHOTO_NETWORK if photos else defaults["model"])
        config["train"] = _under_length(config["train"], defaults["train"])
        network = NETWORKS.get(str(config["model"]["name"]))
        data_defaults = dict(network.data_defaults) if network else {}
        if photos and network and issubclass(network, Backbone):
            data_defaults["augment"] = not config["model"].get("freeze_backbone")
        config["data"] = {**task_defaults(config["data"]), **data_defaults, **config["data"]}
        task = str(config["data"]["source"]), str(config["data"]["target"])
        config["method"] = {**method.Settings.task_defaults.get(task, {}), **config["method"]}
        if network:
            config["model"] = {**network.defaults_for(config["data"]), **config["model"]}
            known = network.method_defaults.keys() & method.Settings.model_fields
            config["method"] = {
                **{key: network.method_defaults[key] for key in known},
                **config["method"],
            }
        return config


def _under(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A method's defaults hold for its own optimiser or network, not for another one."""
    same_kind = given.get("name", defaults["name"]) == defaults["name"]
    return {**defaults, **given} if same_kind else dict(given)


def _under_length(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Epochs that are asked for win over a method's default number of iterations."""
    overruled = {"iterations": None} if given.get("epochs") is not None else {}
    return {**defaults, **overruled, **given}
