"""Expands a study into cells, and resolves and checks the config of each."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.dependencies.project import Project
from sweeper.errors import BadInput, BadSetting, suggestion
from sweeper.planning.run import ResolvedConfig
from sweeper.planning.trainer_process import Resolves
from sweeper.program.command import FROM_TRIAL
from sweeper.program.program import Program
from sweeper.program.resolver import Description, Resolution
from sweeper.store.content import content_digest
from sweeper.store.runs import Store
from sweeper.study.consistency import is_among
from sweeper.study.load import LoadedStudy
from sweeper.study.schema import Study
from sweeper.study.settings import flatten, is_within, nest, overridden


@dataclass(frozen=True, kw_only=True)
class Place:
    """A variant at a grid point."""

    variant: str | None
    point: dict[str, Any]
    settings: dict[str, Any]
    paths: dict[str, str]
    """Where in the study file each setting stands."""

    def with_settings(self, settings: dict[str, Any], path: str) -> Place:
        flat = flatten(settings)
        paths = self.paths | {key: f"{path}.{key}" for key in flat}
        both = overridden(self.settings, flat)
        return Place(variant=self.variant, point=self.point, settings=both, paths=paths)


@dataclass
class Planner:
    loaded: LoadedStudy
    program: Program
    project: Project
    trainer: Resolves
    description: Description
    inputs: dict[str, Path]
    """Those that the study lists, by their names in a record."""
    store: Store
    dropped: set[str] = field(default_factory=set)
    """The paths in the study file of the settings that do not apply to some config."""
    _applied: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.study = study = self._with_float_ranges(self.loaded.study)
        self.input_digests = {name: content_digest(path) for name, path in self.inputs.items()}
        self._switched_on = study.ablation.switched_on() if study.ablation else {}

    @cached_property
    def project_name(self) -> str:
        """Tells apart trainers of the same name that share a results folder."""
        command, folder = self.program.command, self.program.root
        scripts = [p for p in command.files(folder) if p.suffix == ".py"] if command else []
        folder = scripts[0].parent if scripts else folder
        return "" if self.program.is_installed else os.path.relpath(folder, self.store.root)

    def places(self) -> Iterator[Place]:
        """In the order of the study file, each once."""
        study, seen = self.study, set()
        empty = Place(variant=None, point={}, settings={}, paths={})
        base = empty.with_settings(study.config, "config")
        for variant, own in study.all_variants.items() or [(None, {})]:
            for values in itertools.product(*study.grid.values()):
                point = dict(zip(study.grid, values, strict=True))
                if self._is_excluded(point | {"variant": variant}):
                    continue
                point = {a: value for a, value in point.items() if not self._sets(own, a, value)}
                if (key := (variant, repr(point))) not in seen:
                    seen.add(key)
                    place = Place(
                        variant=variant, point=point, settings=base.settings, paths=base.paths
                    )
                    yield self._with_variant(self._with_point(place))
        if not seen:
            raise self.loaded.problem("exclude", "leaves nothing to run")

    def config_at(self, place: Place) -> ResolvedConfig:
        try:
            resolution = self.resolve(place.settings)
            self._check_placeholders(place)
        except BadSetting as error:
            named = (p for key, p in place.paths.items() if is_within(key, error.key))
            path = place.paths.get(error.key) or next(named, f"config.{error.key}".rstrip("."))
            raise self.loaded.problem(path, error.problem) from None
        given = resolution.given
        self._note_what_applies(place, given, flatten(resolution.config))
        own_inputs = {name: digest for name, (digest, _) in resolution.inputs.items()}
        return ResolvedConfig(
            **vars(resolution),
            swept=frozenset(key for key in given if not place.paths[key].startswith("config.")),
            coordinates=self._coordinates(place, given),
            input_digests=self.input_digests | own_inputs,
            program=self.program.identity,
        )

    def resolve(self, settings: dict[str, Any]) -> Resolution:
        """A typed config is checked with its secrets. The result has placeholders again."""
        secrets = self.loaded.secrets
        concealed = {key: own for key, own in settings.items() if secrets.reveal(own) != own}
        try:
            found = self.trainer.resolve(secrets.reveal(settings))
        except BadSetting:
            raise
        except BadInput as error:
            raise self.loaded.problem("trainer", str(error)) from None
        if self.description.is_typed:  # a default may be one too, as from the environment
            for key, own in flatten(found.config).items():
                if key not in settings and (hidden := secrets.conceal(own, key)) != own:
                    concealed[key] = hidden
        if not concealed:
            return found
        config = nest(overridden(flatten(secrets.redact_all(found.config)), concealed))
        return replace(found, given={key: settings[key] for key in found.given}, config=config)

    def applicable_point(self, place: Place, resolved: ResolvedConfig) -> dict[str, Any]:
        """Less the axes that set nothing in this config."""
        return {axis: value for axis, value in place.point.items() if axis in resolved.coordinates}

    def refuse_dead_settings(self) -> None:
        """Call once every config has been resolved."""
        for path in sorted(self.dropped - self._applied):
            raise self.loaded.problem(
                path, "applies to none of this study's configs: its other settings rule it out"
            )

    def _coordinates(self, place: Place, given: dict[str, Any]) -> dict[str, Any]:
        variant = {} if place.variant is None else {"variant": place.variant}
        point = {
            axis: value
            for axis, value in place.point.items()
            if isinstance(self.study.grid[axis], dict) or any(is_within(key, axis) for key in given)
        }
        drawn = {
            key: value for key, value in given.items() if place.paths[key].startswith("search.")
        }
        return variant | point | drawn

    def _note_what_applies(
        self, place: Place, given: dict[str, Any], resolved: dict[str, Any]
    ) -> None:
        for key, value in place.settings.items():
            path = place.paths[key]
            # A config may blank one setting in favour of another, as epochs for iterations. That
            # is fine for one that a profile inherits, but not for one that is swept or `--set`.
            blanked = value is not None and resolved.get(key, value) is None
            if key not in given or (blanked and not self._is_inherited(path)):
                self.dropped.add(path)
            else:
                self._applied.add(path)

    def _is_inherited(self, path: str) -> bool:
        origin = self.loaded.origins.get(path)
        return path.startswith("config.") and not (origin and origin.source.startswith("--set"))

    def _with_float_ranges(self, study: Study) -> Study:
        """`{low: 0, high: 1}` gives integers, unless the config's type says otherwise."""
        if (search := study.search) is None:
            return study
        space = dict(search.space)
        for key, dimension in search.space.items():
            if key in self.description.float_keys and dimension.is_integer:
                space[key] = dimension.model_copy(update={"low": float(dimension.low or 0)})
        return study.model_copy(update={"search": search.model_copy(update={"space": space})})

    def _check_placeholders(self, place: Place) -> None:
        if (command := self.program.command) is None:
            return
        known = [*place.settings, *FROM_TRIAL]
        for name in command.placeholders:
            if not any(is_within(key, name) for key in known):
                raise self.loaded.problem(
                    "command", f"{{{name}}} is not set{suggestion(name, known)}"
                )
        for key in place.settings:
            if not any(is_within(key, name) for name in command.placeholders):
                hint = suggestion(key, sorted(command.placeholders.difference(FROM_TRIAL)))
                raise BadSetting(key, f"never reaches the command, which has no {{{key}}}{hint}")

    def _is_excluded(self, point: dict[str, Any]) -> bool:
        rules = self.study.exclude
        return any(all(is_among(point[axis], own) for axis, own in r.items()) for r in rules)

    def _sets(self, variant: dict[str, Any], axis: str, value: Any) -> bool:
        """Whether a variant overrules all that an axis sets."""
        values = self.study.grid[axis]
        if isinstance(values, dict):
            keys = {key for group in values.values() for key in group}
        else:
            keys = set(flatten({axis: value}))
        return bool(keys) and all(any(is_within(key, own) for own in variant) for key in keys)

    def _with_point(self, place: Place) -> Place:
        for axis, value in place.point.items():
            if isinstance(values := self.study.grid[axis], dict):
                place = place.with_settings(values[value], f"grid.{axis}.{value}")
            else:
                place = place.with_settings({axis: value}, "grid")
        return place

    def _with_variant(self, place: Place) -> Place:
        if (variant := place.variant) is None:
            return place
        if ablation := self.study.ablation:
            for name, off in ablation.components.items():
                if name not in self._switched_on[variant]:
                    place = place.with_settings(off, f"ablation.components.{name}")
            return place
        return place.with_settings(self.study.variants[variant], f"variants.{variant}")
