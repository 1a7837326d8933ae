"""Users are meant to read these errors, so they are shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """The user's input cannot be used, and nothing was started. The exit code is 2."""


class BadSetting(BadInput):
    """A trainer raises this about one dotted config key, and sweeper adds the file and line."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class Stopped(Exception):
    """A study could not continue, and its finished runs are kept. The exit code is 1."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """Ends a sentence about an unknown name with the nearest valid one, or with all of them."""
    names = list(valid)
    if nearest := get_close_matches(name, names, n=1):
        return f"; did you mean {nearest[0]}?"
    return f"; choose from {', '.join(names[:20])}" if names else ""
