"""These functions read the ways in which a grid axis can be written."""

import json
import math
from decimal import Decimal
from typing import Any

from sweeper.errors import suggestion
from sweeper.study.yaml_text import Key

MAX_AXIS = 100_000
RANGE_KEYS = ("from", "to", "step", "count", "log")


def is_range(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and any(key in value for key in RANGE_KEYS)
        and not any(isinstance(item, dict | list) for item in value.values())
    )


def holds_axes(key: Key, value: Any) -> bool:
    """Tells whether a mapping nests further axes, as `model: {width: [8, 16]}` does."""
    if not isinstance(value, dict) or not value or is_range(value) or list(value) == ["groups"]:
        return False
    if not all(isinstance(item, dict) and not is_range(item) for item in value.values()):
        return True
    if len(value) > 1 and _only_axes(value):
        inner = next(iter(value))
        raise key.problem(
            f"this reads as nested axes or as labelled groups. Write axes with dots "
            f"({key}.{inner}.KEY: [...]), or groups as {key}: {{groups: {{{inner}: ...}}}}"
        )
    return _only_axes(value)


def _only_axes(value: Any) -> bool:
    if isinstance(value, list) or is_range(value):
        return True
    return isinstance(value, dict) and bool(value) and all(map(_only_axes, value.values()))


def axis_values(key: Key, written: Any) -> list[Any]:
    values = _range(key, written) if is_range(written) else written
    if values in (None, [], {}):
        raise key.problem("an axis needs at least one value")
    if not isinstance(values, list):
        raise key.problem(f"an axis is a list, such as [{values}], or {{from:, to:, step:}}")
    seen = set()
    for value in values:
        spelling = json.dumps(value, sort_keys=True)
        if (same := value if type(value) in (int, float) else spelling) in seen:
            raise key.problem(f"{spelling} is listed twice")
        seen.add(same)
    return values


def _range(key: Key, written: dict[Key, Any]) -> list[Any]:
    for name, value in written.items():
        if name not in RANGE_KEYS:
            raise key.problem(f"a range has no {name}{suggestion(name, RANGE_KEYS)}")
        if name != "log" and not (type(value) in (int, float) and math.isfinite(value)):
            raise key.problem(f"{name} must be a number, not {value!r}")
    given: dict[str, Any] = {str(name): value for name, value in written.items()}
    log = given.pop("log", False)
    if set(given) not in ({"from", "to", "count"}, {"from", "to", "step"}, {"from", "to"}):
        raise key.problem("a range has from, to, and either step or count")
    low, high = Decimal(str(given["from"])), Decimal(str(given["to"]))
    if log and not ("count" in given and min(low, high) > 0):
        raise key.problem("a log range takes a count, and ends above 0")

    whole = all(type(value) is int for value in given.values())
    if "count" in given:
        steps = Decimal(str(given["count"])) - 1
        if steps < 1 or steps != steps.to_integral_value():
            raise key.problem("count must be a whole number, 2 or more")
    elif "step" not in given and not whole:
        raise key.problem("a range of decimals needs a step or a count")
    else:
        step = Decimal(str(given.get("step", 1)))
        if not step or (steps := (high - low) / step) < 0 or steps != steps.to_integral_value():
            raise key.problem(f"steps of {step} from {low} do not arrive at {high}")
    if steps >= MAX_AXIS:
        raise key.problem(f"an axis may have at most {MAX_AXIS:,} values")

    if log:
        ratio = float(high / low)
        values = [float(low) * ratio ** (at / int(steps)) for at in range(int(steps) + 1)]
        values = [float(f"{value:.12g}") for value in values]
    else:
        values = [float(low + (high - low) * at / (steps or 1)) for at in range(int(steps) + 1)]
    return list(map(int, values)) if whole and all(v.is_integer() for v in values) else values
