"""This carries a changed config into a checkpoint, which would otherwise bring the old one back.

An optimiser's state, for one, holds its learning rate. What a config decides is found by comparing
the parts as they were built under the old config and under the new.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any


def without_weights(state: Any) -> Any:
    """Returns a state's plain values and single numbers, in the same places."""
    import torch

    if isinstance(state, Mapping):
        return {key: without_weights(own) for key, own in state.items()}
    if isinstance(state, list | tuple):
        return list(map(without_weights, state))
    if isinstance(state, torch.Tensor):
        return state.item() if state.numel() == 1 else None
    return state


def with_new_settings(saved: Any, old: Any, new: Any) -> Any:
    """A number that training has since moved, as a scheduler does, keeps its ratio to the start."""
    import torch

    if old == new:
        return saved
    if all(isinstance(each, dict) for each in (saved, old, new)):
        for key in saved.keys() & old.keys() & new.keys():
            saved[key] = with_new_settings(saved[key], old[key], new[key])
        return saved
    if without_weights(saved) == old and not isinstance(old, list | dict):
        return torch.full_like(saved, new) if isinstance(saved, torch.Tensor) else new
    if all(isinstance(each, list | tuple) for each in (saved, old, new)):
        if len(saved) == len(old) == len(new):
            return type(saved)(map(with_new_settings, saved, old, new, strict=True))
        return type(saved)(new) if list(saved) == old else saved
    are_numbers = all(isinstance(each, int | float) for each in (old, new))
    return saved * new / old if isinstance(saved, float) and are_numbers and old else saved


def replay_schedulers(parts: Sequence[Any], states: list[Any]) -> None:
    """Puts into `states` the rates that newly built schedulers would have reached by now.

    A ratio would also scale a scheduler's floor, and one that works from the last rate keeps that.
    """
    from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

    for at, optimizer in enumerate(parts):
        own = [n for n, part in enumerate(parts) if getattr(part, "optimizer", None) is optimizer]
        scheduler = parts[own[0]] if len(own) == 1 else None
        steps = states[own[0]].get("last_epoch") if isinstance(scheduler, LRScheduler) else None
        if scheduler and steps and not isinstance(scheduler, ReduceLROnPlateau):
            with warnings.catch_warnings(action="ignore"):  # that the optimiser took no step
                for _ in range(steps - scheduler.last_epoch):
                    scheduler.step()
            states[own[0]] = scheduler.state_dict()
            for saved, group in zip(
                states[at]["param_groups"], optimizer.param_groups, strict=True
            ):
                saved["lr"] = group["lr"]
