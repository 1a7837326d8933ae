"""The planner expands a study into cells, and resolves and checks the config of each."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeper.dependencies.project import Project
from sweeper.errors import BadInput, BadSetting
from sweeper.planning.routing import Routing
from sweeper.planning.run import ResolvedConfig
from sweeper.planning.trainer_process import TrainerProcess
from sweeper.program.program import Program
from sweeper.program.resolver import Description, Resolution, Resolver
from sweeper.store.content import content_digest
from sweeper.store.runs import Store
from sweeper.study.consistency import is_among
from sweeper.study.expressions import expression
from sweeper.study.load import LoadedStudy
from sweeper.study.schema import Study
from sweeper.study.settings import flatten, is_within, nest, overridden


class BadCombination(BadInput):
    """A typed config refuses some settings together, and no one of them alone."""


@dataclass(frozen=True, kw_only=True)
class CellSettings:
    """A cell is one variant at one grid point."""

    variant: str | None
    point: dict[str, Any]
    settings: dict[str, Any]
    paths: dict[str, str]
    """This says where in the study file each setting stands."""

    def with_settings(self, settings: dict[str, Any], path: str) -> CellSettings:
        flat = flatten(settings)
        paths = self.paths | {key: f"{path}.{key}" for key in flat}
        both = overridden(self.settings, flat)
        return CellSettings(variant=self.variant, point=self.point, settings=both, paths=paths)


@dataclass
class Planner:
    loaded: LoadedStudy
    program: Program
    project: Project
    trainer: Resolver | TrainerProcess
    description: Description
    inputs: dict[str, Path]
    """These are the inputs that the study lists, by their names in a record."""
    store: Store
    dropped: set[str] = field(default_factory=set)
    """The settings at these paths in the study file do not apply to some config."""
    _applied: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.study = study = self._with_float_ranges(self.loaded.study)
        self.input_digests = {name: content_digest(path) for name, path in self.inputs.items()}
        self._routing = Routing(self.loaded, self.program, self.project)
        self._switched_on = study.ablation.switched_on() if study.ablation else {}

    @cached_property
    def project_name(self) -> str:
        """Tells apart trainers of the same name that share a results folder."""
        command, folder = self.program.command, self.program.root
        scripts = [p for p in command.files(folder) if p.suffix == ".py"] if command else []
        folder = scripts[0].parent if scripts else folder
        return "" if self.program.is_installed else os.path.relpath(folder, self.store.root)

    def cells(self) -> Iterator[CellSettings]:
        """Yields each cell once, in the order of the study file."""
        study, seen = self.study, set()
        empty = CellSettings(variant=None, point={}, settings={}, paths={})
        base = empty.with_settings(study.config, "config")
        for variant, own in study.all_variants.items() or [(None, {})]:
            for values in itertools.product(*study.grid.values()):
                point = dict(zip(study.grid, values, strict=True))
                if self._is_excluded(point | {"variant": variant}):
                    continue
                point = {a: value for a, value in point.items() if not self._sets(own, a, value)}
                if (key := (variant, repr(point))) not in seen:
                    cell = CellSettings(
                        variant=variant, point=point, settings=base.settings, paths=base.paths
                    )
                    if self.allows(cell := self._with_variant(self._with_point(cell))):
                        seen.add(key)
                        yield cell
        if not seen:
            raise self.loaded.problem(
                "require" if study.require else "exclude", "leaves nothing to run"
            )

    def allows(self, cell: CellSettings) -> bool:
        """A rule of `require` does not apply to a config that lacks one of its keys."""
        for index, rule in enumerate(map(expression, self.study.require)):
            try:
                if rule.names <= cell.settings.keys() and not rule(cell.settings):
                    return False
            except ValueError as error:
                values = ", ".join(f"{name} = {cell.settings[name]!r}" for name in rule.names)
                raise self.loaded.problem(f"require.{index}", f"with {values}: {error}") from None
        return True

    def config_at(self, cell: CellSettings) -> ResolvedConfig:
        try:
            resolution = self.resolve(cell.settings)
            self._routing.check(cell.settings)
        except BadSetting as error:
            named = (p for key, p in cell.paths.items() if is_within(key, error.key))
            path = cell.paths.get(error.key) or next(named, f"config.{error.key}".rstrip("."))
            problem = self.loaded.problem(path, error.problem)
            raise (problem if error.key in cell.settings else BadCombination(problem)) from None
        given = resolution.given
        self._note_what_applies(cell, given, flatten(resolution.config))
        own_inputs = {name: digest for name, (digest, _) in resolution.inputs.items()}
        return ResolvedConfig(
            **vars(resolution),
            swept=frozenset(key for key in given if not cell.paths[key].startswith("config.")),
            coordinates=self._coordinates(cell, given),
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

    def applicable_point(self, cell: CellSettings, resolved: ResolvedConfig) -> dict[str, Any]:
        """Returns the grid point without the axes that set nothing in this config."""
        return {axis: value for axis, value in cell.point.items() if axis in resolved.coordinates}

    def refuse_unused_settings(self) -> None:
        """Refuses a setting that applies to no config. Call it once all are resolved."""
        for path in sorted(self.dropped - self._applied):
            raise self.loaded.problem(
                path, "applies to none of this study's configs: its other settings rule it out"
            )

    def _coordinates(self, cell: CellSettings, given: dict[str, Any]) -> dict[str, Any]:
        variant = {} if cell.variant is None else {"variant": cell.variant}
        point = {
            axis: value
            for axis, value in cell.point.items()
            if isinstance(self.study.grid[axis], dict) or any(is_within(key, axis) for key in given)
        }
        drawn = {
            key: value for key, value in given.items() if cell.paths[key].startswith("search.")
        }
        return variant | point | drawn

    def _note_what_applies(
        self, cell: CellSettings, given: dict[str, Any], resolved: dict[str, Any]
    ) -> None:
        for key, value in cell.settings.items():
            path = cell.paths[key]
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

    def _is_excluded(self, point: dict[str, Any]) -> bool:
        rules = self.study.exclude
        return any(all(is_among(point[axis], own) for axis, own in r.items()) for r in rules)

    def _sets(self, variant: dict[str, Any], axis: str, value: Any) -> bool:
        """Tells whether a variant overrules all that an axis sets."""
        values = self.study.grid[axis]
        if isinstance(values, dict):
            keys = {key for group in values.values() for key in group}
        else:
            keys = set(flatten({axis: value}))
        return bool(keys) and all(any(is_within(key, own) for own in variant) for key in keys)

    def _with_point(self, cell: CellSettings) -> CellSettings:
        for axis, value in cell.point.items():
            if isinstance(values := self.study.grid[axis], dict):
                cell = cell.with_settings(values[value], f"grid.{axis}.{value}")
            else:
                cell = cell.with_settings({axis: value}, "grid")
        return cell

    def _with_variant(self, cell: CellSettings) -> CellSettings:
        if (variant := cell.variant) is None:
            return cell
        if ablation := self.study.ablation:
            for name, off in ablation.components.items():
                if name not in self._switched_on[variant]:
                    cell = cell.with_settings(off, f"ablation.components.{name}")
            return cell
        return cell.with_settings(self.study.variants[variant], f"variants.{variant}")
