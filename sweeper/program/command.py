"""A command runs an existing script without a shell. This fills in its arguments."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweeper.errors import BadInput
from sweeper.program.diagnosis import real_error
from sweeper.program.numbers import compiled
from sweeper.study.schema import PLACEHOLDER

SCRIPT = r"(?i)(?!-)[^=\s]+\.(py|sh|r|jl|js)"
OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
SURPLUS = re.compile(r"unrecognized arguments:(.*)")  # argparse
SWITCH_HINT = 'For a switch, put "{key}" alone in the command, and set the key to --switch or null'


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    patterns: tuple[str, ...]
    metrics_from: tuple[str, ...] = ()
    takes_value: Mapping[str, bool] = field(default_factory=dict)
    """This tells the script's options from its switches, where that is needed and known."""

    def files(self, workdir: Path) -> list[Path]:
        """Lists the scripts that the command names."""
        named = (a for a in self.arguments if re.fullmatch(SCRIPT, a))
        own_program = [a for a in self.arguments[:1] if "/" in a and not Path(a).is_absolute()]
        fixed = (a for a in dict.fromkeys([*own_program, *named]) if not PLACEHOLDER.search(a))
        return [Path(os.path.normpath(workdir / name)) for name in fixed]

    def check(self, workdir: Path) -> None:
        for path in self.files(workdir):
            if not path.is_file():
                raise BadInput(f"there is no file {path}")
        program = self.arguments[0]
        if not shutil.which(workdir / program if "/" in program else program, path=_search_path()):
            raise BadInput(f"there is no program {program}; list it apart from its arguments")
        for pattern in self.patterns:
            try:
                compiled(pattern)
            except re.error as error:
                raise BadInput(f"the pattern {pattern} cannot be used: {error}") from None

    @property
    def metrics(self) -> set[str]:
        """Returns the metrics that it can read. Without patterns, only a run can tell."""
        names = {name for pattern in self.patterns for name in compiled(pattern).groupindex}
        return set() if self.metrics_from else names

    def options_before(self) -> Iterator[tuple[str, str]]:
        """Yields each option that a lone placeholder follows, with the placeholder's key."""
        for option, argument in zip(self.arguments, self.arguments[1:], strict=False):
            if OPTION.fullmatch(option) and (alone := PLACEHOLDER.fullmatch(argument)):
                yield option, alone[1]

    def line(self, values: Mapping[str, Any]) -> list[str]:
        """A lone placeholder gives a word for each item of a list. An option set to null goes."""
        words: list[str] = []
        for before, argument in zip(("", *self.arguments), self.arguments, strict=False):
            option, _, rest = argument.partition("=")
            if alone := PLACEHOLDER.fullmatch(argument):
                if (value := values[alone[1]]) is not None:
                    words += map(word, value if isinstance(value, list) else [value])
                elif self.takes_value.get(before):
                    words.pop()
            elif not (
                OPTION.fullmatch(option)
                and (alone := PLACEHOLDER.fullmatch(rest))
                and values[alone[1]] is None
            ):
                words.append(filled(argument, values))
        return words

    def as_options(self, settings: Mapping[str, Any]) -> Iterator[str]:
        """Writes `{args}`. A switch is given if its key is true, and its opposite if false."""
        for key, value in settings.items():
            option = f"--{key}"
            spellings = (option, option.replace("_", "-"), f"-{key}")
            option = next((own for own in spellings if own in self.takes_value), option)
            if isinstance(value, bool) and self.takes_value.get(option) is False:
                opposites = (f"--no{mark}{option.lstrip('-')}" for mark in "-_")
                yield from [option] if value else filter(self.takes_value.__contains__, opposites)
            elif isinstance(value, list):
                yield from (option, *map(word, value))
            elif value is not None:
                text = word(value)
                yield from [f"{option}={text}"] if text.startswith("-") else [option, text]


def failure(exit_code: int, words: list[str], tail: Sequence[str]) -> str:
    """Says why a script failed, from its exit code and its last lines."""
    error = real_error(tail)
    refused = SURPLUS.search(error)
    if refused and {"true", "false", ""} & {*words} & {*refused[1].strip().split(" ")}:
        error += f". {SWITCH_HINT}"
    return f"exit code {exit_code}: {error}"


def filled(text: str, values: Mapping[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda match: word(values[match[1]]), text)


def word(value: Any) -> str:
    return str(value) if isinstance(value, str | Path) else json.dumps(value)


def _search_path() -> str:
    """Returns the user's PATH, followed by sweeper's own environment."""
    return os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
