"""Saves and restores whatever a method holds, so that no method writes checkpoint code."""

from typing import Any

import torch
from torch import Tensor


def state_of(value: Any) -> Any:
    """Returns `value` as tensors and plain values. Tensors are shared with it, not copied."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, torch.Generator):
        return value.get_state()
    if isinstance(value, Tensor):
        return value.detach()
    if type(value) is dict:
        return {key: state_of(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(state_of, value))
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(
        f"cannot checkpoint a {type(value).__name__}: keep state in tensors, generators, plain "
        "values, objects with a state_dict, or lists and dicts of these"
    )


def with_state(current: Any, saved: Any, device: torch.device) -> Any:
    """Returns the saved state. Networks, optimisers and generators are loaded in place."""
    if hasattr(current, "load_state_dict"):
        current.load_state_dict(saved)
        return current
    if isinstance(current, torch.Generator):
        return current.set_state(saved.cpu())
    if isinstance(saved, Tensor):
        return saved.to(device, copy=True)
    if isinstance(saved, dict):
        known = current if isinstance(current, dict) else {}
        return {key: with_state(known.get(key), item, device) for key, item in saved.items()}
    if isinstance(saved, list | tuple):
        known = dict(enumerate(current)) if isinstance(current, list | tuple) else {}
        return type(saved)(with_state(known.get(at), item, device) for at, item in enumerate(saved))
    return saved
