"""One run: everything that its id is made of."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sweeper.store.content import digest_of
from sweeper.study.settings import flatten, is_within
from sweeper.trainer import Input

ID_LENGTH = 16


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A config, resolved. With a seed it is a run."""

    given: dict[str, Any]
    """Flat, as the study sets it, less the keys that do not apply."""
    swept: frozenset[str]
    """The keys that its variant, grid point or draw sets."""
    coordinates: dict[str, Any]
    """Its variant, grid point and draw, as the study names them."""
    config: dict[str, Any]
    """Nested, with the defaults filled in."""
    inputs: dict[str, Input]
    read_for_inputs: frozenset[str]
    """The keys that `Trainer.inputs` read. They have had their effect before a worker starts."""
    code: dict[str, str]
    """The digest of each source file."""
    program: object
    stages: Mapping[str, Collection[str]]
    typed: Any = field(repr=False)
    """The config as the trainer receives it."""

    @cached_property
    def code_digest(self) -> str:
        return digest_of(self.code)[:ID_LENGTH]

    @cached_property
    def input_digests(self) -> dict[str, str]:
        return {name: data.digest for name, data in self.inputs.items()}

    @cached_property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.config, self.input_digests)

    @cached_property
    def digest(self) -> str:
        return self.digest_without(())

    def digest_without(self, keys: Collection[str], code: str | None = None) -> str:
        kept = {k: v for k, v in self.settings.items() if not any(is_within(k, o) for o in keys)}
        return digest_of([self.program, kept, self.input_digests, code or self.code_digest])


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    seed: int

    @cached_property
    def id(self) -> str:
        return self._id_of(self.recipe.digest)

    def id_on(self, code: str) -> str:
        """What it would be with that digest of the code."""
        return self._id_of(self.recipe.digest_without((), code))

    def _id_of(self, recipe_digest: str) -> str:
        return digest_of([recipe_digest, self.seed])[:ID_LENGTH]

    @cached_property
    def stage_ids(self) -> dict[str, str]:
        """Equal in the runs that are the same up to the end of that stage."""
        return {
            stage: digest_of([stage, self.recipe.digest_without(later), self.seed])[:ID_LENGTH]
            for stage, later in self.recipe.stages.items()
        }


def settings_of(config: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    """Flat, and without the values that stand for data: data may move."""
    return {key: value for key, value in flatten(config).items() if key not in inputs}
