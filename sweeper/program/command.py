"""A command runs an existing script without a shell, and reads metrics from what it prints."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.errors import BadInput
from sweeper.program.metric_lines import compiled, metrics_in
from sweeper.study.settings import flatten
from sweeper.trial import RunEnded, Trial

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.-]*)\}")
FROM_TRIAL = ("seed", "device", "dir", "cpus")
SCRIPT = r"(?i)(?!-)[^=\s]+\.(py|sh|r|jl|js)"
STARTED, ENDED = "sweeper: running", "sweeper: exit code 0"
"""These lines enclose one attempt's output in its log."""
LEFT_OUT = "sweeper: output left out"
"""This starts the line that marks a gap in a log."""
SURPLUS = re.compile(r"unrecognized arguments:(.*)")  # argparse
SWITCH_HINT = 'For a switch, put "{key}" alone in the command, and set the key to --switch or null'


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    patterns: tuple[str, ...]

    @property
    def placeholders(self) -> set[str]:
        return {name for argument in self.arguments for name in PLACEHOLDER.findall(argument)}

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
        """Returns the metrics that its patterns read. Without patterns, only a run can tell."""
        return {name for pattern in self.patterns for name in compiled(pattern).groupindex}

    def line(self, config: Mapping[str, Any], **from_trial: object) -> list[str]:
        """Fills in the arguments. A value of the trial that is not given stays a placeholder."""
        values = {name: from_trial.get(name, f"{{{name}}}") for name in FROM_TRIAL}
        values |= {**config} | flatten(config)
        return [word for argument in self.arguments for word in _filled(argument, values)]

    def reread(self, log: Path) -> Trial | None:
        """Reads a log's last attempt under these patterns. Returns None if it broke off."""
        trial, is_whole = None, False
        with suppress(OSError), log.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if line.startswith(STARTED):
                    trial, is_whole = Trial(dir=log.parent), False
                elif line.rstrip() == ENDED:
                    is_whole = True
                elif line.startswith(LEFT_OUT):
                    trial = None
                elif trial:
                    with suppress(RunEnded):
                        self.report(line, trial)
        return trial if trial and (is_whole or trial.ended) else None

    def report(self, line: str, trial: Trial) -> None:
        if metrics := metrics_in(line, self.patterns):
            trial.report(**metrics)

    def problem(self, exit_code: int, words: list[str], tail: Sequence[str]) -> str:
        """Says why a run failed, from its exit code and its last lines."""
        if not exit_code and self.patterns:
            return f"no line that it printed matches {' or '.join(self.patterns)}"
        if not exit_code:
            return 'it printed no metrics: give patterns, or print lines like {"accuracy": 0.9}'
        last = next((line.strip() for line in reversed(tail) if line.strip()), "no output")
        refused = SURPLUS.search(last)
        if refused and {"true", "false", ""} & {*words} & {*refused[1].strip().split(" ")}:
            last += f". {SWITCH_HINT}"
        return f"exit code {exit_code}: {last}"


def _filled(argument: str, values: Mapping[str, Any]) -> Iterator[str]:
    """A placeholder that stands alone gives a word for each item of a list, and none for null."""
    if alone := PLACEHOLDER.fullmatch(argument):
        value = values[alone[1]]
        yield from map(_word, value if isinstance(value, list) else [value] * (value is not None))
    else:
        yield PLACEHOLDER.sub(lambda match: _word(values[match[1]]), argument)


def _word(value: Any) -> str:
    return str(value) if isinstance(value, str | Path) else json.dumps(value)


def _search_path() -> str:
    """Returns the user's PATH, followed by sweeper's own environment."""
    return os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
