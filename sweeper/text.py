"""These functions format values, numbers and lists, whatever the medium."""

import json
import math
import re
import shlex
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

SUBSCRIPT = re.compile(r"(?<=[Α-Ωα-ω])_([A-Za-z0-9]+)(?!\w)")
"""This matches in `λ_fa`. It needs a Greek letter, so that `val_loss` stays as typed."""
BLANK = "–"
BETTER = {"max": "higher", "min": "lower"}
TIED, UNRESOLVED = "◇", "?"
"""These mark a cell that is as good as the best, and one of which the seeds cannot say."""


def decode(content: bytes) -> str:
    """Reads UTF-8, or what a byte-order mark says."""
    return content.decode(json.detect_encoding(content), errors="replace")


def as_displayed(line: str) -> str:
    """Returns a printed line as a terminal shows it, without colours and after backspaces."""
    if "\x1b" in line:
        from rich.text import Text

        line = Text.from_ansi(line.replace("\b", "\0")).plain.replace("\0", "\b")
    if "\b" not in line:
        return line
    shown, cursor = "", 0
    for erased, text in re.findall(r"(\x08*)([^\x08]*)", line):
        cursor = max(0, cursor - len(erased))
        shown, cursor = shown[:cursor] + text + shown[cursor + len(text) :], cursor + len(text)
    return shown


def is_number(value: Any) -> bool:
    """A number is finite, and is not `true` or `false`."""
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def printable(text: str) -> str:
    """Returns one line, with no control codes for a terminal to obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def setting(value: Any, digits: int = 3) -> str:
    """Writes a config value as a study file spells it, with long floats rounded."""
    if isinstance(value, str):
        return printable(value) or '""'
    if not isinstance(value, float):
        return json.dumps(value, ensure_ascii=False, default=str)
    short = f"{value:g}"
    if float(short) == value and len(short) <= 6:
        return short
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"


def distinct_settings(values: Sequence[Any]) -> list[str]:
    """Returns the shortest labels that tell the values apart."""
    for digits in range(3, 18):
        labels = [setting(value, digits) for value in values]
        if len(set(labels)) == len(labels):
            return labels
    return [json.dumps(value, ensure_ascii=False, default=str) for value in values]


@dataclass(frozen=True)
class Digits:
    """A whole table shares one number of decimals, so that its columns line up."""

    decimals: int
    is_fixed: bool = False
    """The user chose them, so even a small value keeps to them."""

    @classmethod
    def fitting(cls, best_first: Sequence[float], spreads: Collection[float] = ()) -> Digits:
        """Keeps three significant digits, or more to separate the two best or show the spread."""
        sizes = [abs(value) for value in best_first if value]
        least = max(0, 2 - _magnitude(statistics.median(sizes))) if sizes else 2
        spreads = [spread for spread in spreads if spread > 0]
        decimals = max(least, -_magnitude(statistics.median(spreads))) if spreads else least
        top = list(dict.fromkeys(best_first))[:2]
        while decimals < least + 3 and len({round(value, decimals) for value in top}) < len(top):
            decimals += 1
        return cls(min(decimals, least + 3))

    def resolving(self, width: float) -> Digits:
        """Adds up to three more decimals, so that a step of `width` shows."""
        return Digits(min(max(self.decimals, -_magnitude(width)), self.decimals + 3))

    def __call__(self, value: float, sign: str = "") -> str:
        if not math.isfinite(value):
            return BLANK
        if self.is_fixed:
            return f"{value:{sign}z.{self.decimals}f}"
        if abs(value) >= 1e9:
            return f"{value:{sign}.4g}"
        if self.decimals > 6:
            return f"{value:{sign}.{max(3, self.decimals + 1 + _magnitude(value or 1))}g}"
        if value and not round(value, self.decimals):
            return f"{value:{sign}.1g}"  # Small is not zero.
        return f"{value:{sign}.{self.decimals}f}" if value else f"{0:.{self.decimals}f}"

    def spread(self, score: Any) -> str:
        """Writes a row of scores as its mean ± its standard deviation."""
        return self(score.mean) + (f" ± {self(score.std)}" if score.n > 1 else "")

    def cell(self, score: Any) -> str:
        """Writes a row of scores for a table, where lost seeds must show."""
        mark = "" if score.complete else f" † ({whole_seeds(score)})"
        return self.spread(score) + mark if score.n else score.note


def whole_seeds(score: Any) -> str:
    return f"{score.n - score.lost['stopped early']}/{score.planned}"


def mark_of(score: Any) -> str:
    return f"{TIED} " if score.tied else f"{UNRESOLVED} " * score.unresolved


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def p_value(p: float) -> str:
    if math.isnan(p):
        return BLANK
    if 0.0495 <= p < 0.05:
        return "<0.050"  # Rounded, it would contradict its verdict.
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shell_line(words: Sequence[str], variables: Mapping[str, str]) -> str:
    assignments = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return " ".join([*assignments, shlex.join(words)])


def joined(*parts: str, by: str = ", ") -> str:
    return by.join(part for part in parts if part)


def listing(items: Iterable[str], limit: int = 5, separator: str = "; ") -> str:
    items = list(items)
    rest = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join(items[:limit] + rest)


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
