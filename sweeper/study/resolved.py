"""This writes a study out again as one file, which gives the same runs."""

import os
from pathlib import Path
from typing import Any

import yaml

from sweeper.study.load import LoadedStudy
from sweeper.study.scalars import plain_value
from sweeper.study.schema import Study


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    try:
        stays_text = plain_value(text) == text
    except ValueError:
        stays_text = False
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if stays_text else "'")


_Dumper.add_representer(str, _text)


def resolved_yaml(study: Study, loaded: LoadedStudy, folder: Path) -> str:
    """Its paths start from `folder`."""

    def moved(path: Path) -> str:
        return os.path.relpath(path, folder.resolve())

    written = study.model_dump(exclude_defaults=True)
    for axis, values in study.grid.items():
        if isinstance(values, dict):
            written["grid"][axis] = {"groups": values}
    if written.pop("min_seeds", None):
        written["seeds"] = {"min": study.min_seeds, "max": len(study.seeds)}
    written["workdir"] = moved(loaded.workdir)
    file, _, function = study.trainer_name.rpartition(":")
    if study.trainer and file.endswith(".py"):
        written["trainer"] = f"{moved(loaded.path('trainer', file))}:{function}"
    if (storage := study.checkpoints.storage) and "://" not in storage:
        written["checkpoints"]["storage"] = moved(loaded.path("checkpoints.storage", storage))
    if loaded.profile:  # so that its figures still say which profile they show
        profile = f"{loaded.profile}-modified" if loaded.overrides else loaded.profile
        written |= {"default_profile": profile, "profiles": {profile: {}}}
    return study_yaml(written)


def study_yaml(study: dict[str, Any], flow: bool | None = False, width: float = 100) -> str:
    """With `flow` None, the innermost lists and blocks stand on one line."""
    style: Any = {"sort_keys": False, "allow_unicode": True, "default_flow_style": flow}
    return yaml.dump(study, Dumper=_Dumper, width=width, **style)
