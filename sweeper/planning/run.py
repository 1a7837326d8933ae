"""A run is a resolved config with a seed, and its results are found by its key."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeper.program.resolver import Resolution
from sweeper.search.pruning import Pruning
from sweeper.store.content import digest_of
from sweeper.study.settings import flatten, is_within

ID_LENGTH = 16


@dataclass(frozen=True, kw_only=True)
class ResolvedConfig(Resolution):
    swept: frozenset[str]
    """Its variant, grid point or sample sets these keys."""
    coordinates: dict[str, Any]
    """These are its variant, grid point and sample, as the study names them."""
    input_digests: dict[str, str]
    """They cover the trainer's inputs and the study's."""
    program: object

    @cached_property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.config, self.input_digests)

    @cached_property
    def digest(self) -> str:
        return self.digest_without(())

    def digest_without(self, keys: Collection[str]) -> str:
        kept = {k: v for k, v in self.settings.items() if not any(is_within(k, o) for o in keys)}
        return digest_of([self.program, kept, self.input_digests])


@dataclass(frozen=True)
class Run:
    resolved: ResolvedConfig
    seed: int
    pruning: Pruning | None = None
    id: str = ""
    """The scheduler sets it once it has claimed the run."""
    earlier: tuple[ResolvedConfig, ...] = ()
    """In population-based training, the generations before its own had these configs."""
    generations: int = 1

    @cached_property
    def key(self) -> str:
        """The key covers all that is known before training. What the run reads is checked apart."""
        return self.key_after(len(self.earlier))

    def key_after(self, generation: int) -> str:
        """Returns the key of the run that ends with this generation of the same schedule."""
        digests = [config.digest for config in (*self.earlier, self.resolved)[: generation + 1]]
        return digest_of([*digests, self.seed, *[self.generations] * (self.generations > 1)])[
            :ID_LENGTH
        ]

    @cached_property
    def schedule(self) -> list[dict[str, Any]]:
        """Lists each generation's settings, of those that change. Other runs have none."""
        each = [flatten(c.config) for c in (*self.earlier, self.resolved) if self.generations > 1]
        return [
            {k: v for k, v in own.items() if any(k not in o or o[k] != v for o in each)}
            for own in each
        ]

    @cached_property
    def stage_ids(self) -> dict[str, str]:
        """Runs that are the same up to the end of a stage have the same id for it."""
        return {
            stage: digest_of([stage, self.resolved.digest_without(later), self.seed])[:ID_LENGTH]
            for stage, later in self.resolved.stages.items()
            if self.generations == 1
        }


type Group = tuple[Run, ...]
"""These runs train as one batched model. Most often there is just one."""


def settings_of(config: dict[str, Any], inputs: Collection[str]) -> dict[str, Any]:
    """Flattens a config, and leaves out the paths of declared data, which may move."""
    return {key: value for key, value in flatten(config).items() if key not in inputs}
