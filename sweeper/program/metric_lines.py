"""This reads metrics from the lines that a script prints, by patterns or in the usual formats."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sweeper.program.numbers import number_in, numbers_in
from sweeper.study.settings import flatten

OTHER_RANK = re.compile(r"\[(?:rank|default)[1-9]\d*\]:")
KERAS_EPOCH = re.compile(r"Epoch (\d+)/\d+\s*")
KERAS_END = re.compile(r"\s*(\d+)/\1 .*\d\s?[mµu]?s/(?:step|epoch)")
KERAS_VALUE = re.compile(r" - ([\w/]+): (\S+)")
TABLES = {
    # Those of Lightning, of Hugging Face's log_metrics, and of an offline Weights & Biases.
    r"\W*(Test|Validate) metric\W+DataLoader 0\W*": r"[\s│|]+(\S+)[\s│|]+(\S+)[\s│|]*",
    r"\*{5} \w+ metrics \*{5}": r"\s+(\S+)\s+=\s+(.+)",
    r"wandb: Run summary:\s*": r"wandb:\s+(\S+) (.+)",
}
TABLE_HEAD = re.compile("|".join(f"(?P<table{at}>{head})" for at, head in enumerate(TABLES)))
MOST_BLOCK_LINES = 10_000


class LineReader:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        self.refused: dict[str, str] = {}
        """This holds, for each metric, a text that could not be read as one whole number."""
        self._block: list[str] = []
        self._table_row: str | None = None
        self._epoch: dict[str, float] = {}

    def read(self, line: str) -> dict[str, float]:
        if OTHER_RANK.search(line):
            return {}
        if not self.patterns:
            return self._dict(line) or self._table(line) or self._keras(line)
        found = {n: v for each in self.patterns for n, v in numbers_in(line, each).items()}
        self.refused |= {name: text for name, text in found.items() if isinstance(text, str)}
        return {name: value for name, value in found.items() if not isinstance(value, str)}

    def _dict(self, line: str) -> dict[str, float]:
        """Reads JSON or a Python dict, on one line or indented over several."""
        if self._block and line.startswith((" ", "\t", "}")):
            self._block.append(line)
            if "}" in line and (found := _numbers_of_dict("\n".join(self._block))) is not None:
                self._block = []
                return found
            if len(self._block) < MOST_BLOCK_LINES:
                return {}
        self._block = []
        if (start := line.find("{")) < 0:
            return {}
        # A progress bar or a logger's prefix may stand before it.
        found = _numbers_of_dict(line[start:])
        is_open = line.rstrip().endswith(("{", ",")) and line[:start].rstrip()[-1:] in ":="
        if found is None and is_open:
            self._block = [line[start:]]
        return found or {}

    def _table(self, line: str) -> dict[str, float]:
        if head := TABLE_HEAD.fullmatch(line):
            self._table_row = list(TABLES.values())[int(str(head.lastgroup)[5:])]
        elif self._table_row and re.search(r"\w", line):
            if not (row := re.fullmatch(self._table_row, line)):
                self._table_row = None
            elif (value := number_in(row[2])) is not None:
                return {row[1]: value}
        return {}

    def _keras(self, line: str) -> dict[str, float]:
        if epoch := KERAS_EPOCH.fullmatch(line):
            self._epoch = {"epoch": float(epoch[1])}
        if not KERAS_END.match(line):
            return {}
        values = {name: number_in(text) for name, text in KERAS_VALUE.findall(line)}
        found = {name: value for name, value in values.items() if value is not None}
        return found and self._epoch | found


def numbers_of(values: Mapping[str, Any]) -> dict[str, float]:
    flat = flatten(values).items()
    return {str(name): float(value) for name, value in flat if isinstance(value, int | float)}


def _numbers_of_dict(text: str) -> dict[str, float] | None:
    """Returns None if the text is no whole dict."""
    with suppress(ValueError, RecursionError, OverflowError):
        return numbers_of(json.JSONDecoder().raw_decode(text)[0])
    # A tensor's grad_fn is no Python, and something may follow the dict on its line.
    text = re.sub(r"<\w+>", "0", text[: text.rfind("}") + 1])
    with (
        suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        if isinstance(tree := ast.parse(text, mode="eval").body, ast.Dict):
            return dict(_entries(tree, ""))
    return None


def _entries(node: ast.Dict, prefix: str) -> Iterator[tuple[str, float]]:
    for key, value in zip(node.keys, node.values, strict=True):
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            if isinstance(value, ast.Dict):
                yield from _entries(value, f"{prefix}{key.value}.")
            elif (number := number_in(ast.unparse(value))) is not None:
                yield prefix + key.value, number
