"""The settings of a run. A validated config has every default filled in."""

from collections.abc import Mapping
from typing import Any

from pydantic import model_validator

from trainers.data.settings import has_photos, task_defaults
from trainers.engine.config import BaseConfig
from trainers.methods import METHODS, AnyMethodSettings
from trainers.models import NETWORKS
from trainers.models.backbones import Backbone
from trainers.section import Section

DEFAULT_METHOD = "famcd"
PHOTO_NETWORK = {"name": "timm"}


class Config(BaseConfig):
    method: AnyMethodSettings

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        """Fills in the defaults of the method, the network and the task.

        Malformed values pass through, so that their own fields report them.
        """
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
    """Adds a method's defaults, which hold only for its own optimiser or network."""
    same_kind = given.get("name", defaults["name"]) == defaults["name"]
    return {**defaults, **given} if same_kind else dict(given)


def _under_length(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Adds a method's default length. Epochs that are asked for win over its iterations."""
    overruled = {"iterations": None} if given.get("epochs") is not None else {}
    return {**defaults, **overruled, **given}
