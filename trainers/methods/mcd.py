"""MCD (Saito et al., 2018): the three steps with two heads."""

from typing import Literal

from trainers.methods.three_steps import ThreeSteps, ThreeStepSettings


class McdSettings(ThreeStepSettings):
    name: Literal["mcd"] = "mcd"


class Mcd(ThreeSteps[McdSettings]):
    Settings = McdSettings
