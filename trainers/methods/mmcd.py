"""MMCD (Yang et al., 2021): MCD with more heads, whose discrepancy is summed over all pairs."""

from typing import ClassVar, Literal

from pydantic import Field

from trainers.methods.three_steps import ThreeSteps, ThreeStepSettings


class MmcdSettings(ThreeStepSettings):
    name: Literal["mmcd"] = "mmcd"
    heads: int = Field(3, ge=2)

    defaults: ClassVar = {
        **ThreeStepSettings.defaults,
        "train": {"batch_size": 128, "iterations": 40_000},
    }


class Mmcd(ThreeSteps[MmcdSettings]):
    Settings = MmcdSettings

    def head_count(self) -> int:
        return self.settings.heads
