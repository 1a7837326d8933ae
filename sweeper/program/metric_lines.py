"""These functions read metrics from the lines that a script prints."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from sweeper.study.settings import flatten

NUMBER = r"(?<![\d.])[-+]?(?:(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b)"
NAMED_GROUP = re.compile(r"\(\?P<(\w+)>(?:\\.|\[(?:\\.|[^\]\\])*\]|\([^()]*\)|[^()\\[])*\)")


def metrics_in(line: str, patterns: Sequence[str]) -> dict[str, float]:
    found: dict[str, Any] = {}
    for pattern in patterns:
        if match := compiled(pattern).search(line):
            found |= {name: float(text) for name, text in match.groupdict().items() if text}
    if not patterns and "{" in line:
        with suppress(ValueError):  # a progress bar may stand before it on the line
            found = flatten(json.loads(line[line.index("{") :]))
    return {name: value for name, value in found.items() if isinstance(value, int | float)}


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Each group reads a whole number: `[0-9.]+` would take 1.7e+38 for 1.7, and pass over nan."""
    if not re.compile(pattern).groupindex:
        raise re.error(r"it needs a named group, such as (?P<accuracy>\S+)")
    return re.compile(NAMED_GROUP.sub(lambda group: f"(?P<{group[1]}>{NUMBER})", pattern))
