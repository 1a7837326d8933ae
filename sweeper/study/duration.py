"""A length of time in a study file is seconds, or a number with s, m, h or d."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _in_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(rf"(\d+\.?\d*) ?({'|'.join(UNITS)})", value):
        return float(match[1]) * UNITS[match[2]]
    raise ValueError(f"{value!r} is no length of time; write it like 90s, 30m, 2h or 1d")


Seconds = Annotated[float, BeforeValidator(_in_seconds), Field(gt=0)]
