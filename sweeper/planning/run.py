"""One run, and the key by which its results are found."""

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
    """With a seed it is a run."""

    swept: frozenset[str]
    """The keys that its variant, grid point or draw sets."""
    coordinates: dict[str, Any]
    """Its variant, grid point and draw, as the study names them."""
    input_digests: dict[str, str]
    """Of the trainer's inputs and the study's."""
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

    @cached_property
    def key(self) -> str:
        """Stands for all that is known before it trains. What it reads is checked apart."""
        return digest_of([self.resolved.digest, self.seed])[:ID_LENGTH]

    @cached_property
    def stage_ids(self) -> dict[str, str]:
        """Equal in the runs that are the same up to the end of that stage."""
        return {
            stage: digest_of([stage, self.resolved.digest_without(later), self.seed])[:ID_LENGTH]
            for stage, later in self.resolved.stages.items()
        }


@dataclass(frozen=True)
class Order:
    """Runs to train together."""

    runs: tuple[Run, ...]
    pruning: Pruning | None = None


def settings_of(config: dict[str, Any], inputs: Collection[str]) -> dict[str, Any]:
    """Flat, and without the values that stand for declared data, since that may move."""
    return {key: value for key, value in flatten(config).items() if key not in inputs}
