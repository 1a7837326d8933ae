"""The files that a trainer reads, where it does not declare them itself."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sweeper.errors import BadSetting, suggestion
from sweeper.loading.program import Program
from sweeper.loading.snapshot import Snapshot
from sweeper.planning.quoted_paths import TABLES, QuotedPaths
from sweeper.store.content import content_digest, digest_of
from sweeper.store.runs import Store
from sweeper.study.settings import flatten, is_within
from sweeper.trainer import Input

OUTPUT_KEY = re.compile(
    r"(?i)(^|[._-])(out|output|save|log|logging|cache|result|tmp|temp|export|work|dest|checkpoint|"
    r"ckpt)s?(_?(dir|folder|root))?$|(^|[._-])(out|output|save|log|cache|result|export)s?(file|[._-])"
)
DATA_FILE = re.compile(
    rf"(?i)[^*?{{]*\.({TABLES}|json|pth?|ckpt|safetensors|pkl|zip|tar|gz|bz2|ya?ml)"
)


@dataclass(frozen=True, kw_only=True)
class InputFile(Input):
    path: Path
    """By which the trainer opens it."""


class InputFiles:
    def __init__(
        self, workdir: Path, store: Store, untracked: Collection[str], program: Program
    ) -> None:
        self.workdir, self.store, self.untracked = workdir, store, untracked
        self.at = cache(self._at)
        self.matched: set[str] = set()
        """The entries of `untracked` that have met something."""
        # One trainer's output may be another's input.
        self._trainer = digest_of([program.snapshot.entries, program.identity])[:16]
        self.outputs = store.outputs(self._trainer)
        self._absent: set[Path] = set()

    def named_in(self, config: Mapping[str, Any]) -> dict[str, Input]:
        """By the key that names each. The items of a list are `key.0`, `key.1` and so on."""
        found = {}
        for key, text in _texts(flatten(config)):
            if self._is_left_alone(key, text):
                continue
            if data := self.at(text):
                # A bare word, such as `adam`, may be more than the name of a file.
                found[key if re.search(r"[./]", text) else f"{key} ({text})"] = data
            elif "://" not in text and DATA_FILE.fullmatch(Path(text).name):
                raise BadSetting(
                    key,
                    f"{self.absence(text)}\nRelative paths start from the study's workdir. If the "
                    f"trainer writes this file rather than reads it, add untracked: [{key}]",
                )
        return found

    def among_arguments(self, arguments: Sequence[str]) -> dict[str, Input]:
        found = {}
        for before, argument in zip(["", *arguments], arguments, strict=False):
            flag, _, word = argument.rpartition("=")
            is_installed = not before and (Path(word).is_absolute() or "/" not in word)
            in_snapshot = argument.endswith(".py") and not argument.startswith("-")
            if not (is_installed or in_snapshot or word.startswith("-")):
                left_alone = self._is_left_alone((flag or before).lstrip("-"), word)
                if not left_alone and (data := self.at(word)):
                    found[f"command ({word})"] = data
        return found

    def quoted_in(self, snapshot: Snapshot) -> dict[str, Input]:
        """Tables that the source names, outright or in a folder that it names."""
        found, quoted = {}, QuotedPaths(snapshot, self.workdir)
        folders = cache(quoted.folders)
        for text, beside in quoted.tables():
            if self._is_left_alone("", text):
                continue
            if data := self.at(text) or self.at(str(beside / text)):
                found[f"source ({text})"] = data
            for name, folder in () if quoted.is_written_later(text) else folders():
                joined = str(folder / text.lstrip("/"))
                data = None if self._is_left_alone("", joined) else self.at(joined)
                if data and data.digest not in {own.digest for own in found.values()}:
                    found[f"source ({name}/{text.lstrip('/')})"] = data
        return found

    def note_outputs(self) -> None:
        """What appears while the trainer runs is its output, and no input of its later runs."""
        if made := {path for path in self._absent if os.path.lexists(path)}:
            self._absent -= made
            self.store.add_outputs(self._trainer, made)

    def path(self, text: str) -> Path:
        return Path(os.path.normpath(self.workdir / os.path.expanduser(text)))  # noqa: PTH111

    def absence(self, text: str) -> str:
        path = self.path(text)
        beside = [file.name for file in path.parent.glob(f"*{path.suffix}")]
        return f"there is no file {path}{suggestion(path.name, beside)}"

    def _is_left_alone(self, key: str, text: str) -> bool:
        path = self.path(text)
        named = {e for e in self.untracked if is_within(key, e) or self.path(e) == path}
        self.matched |= named
        if named or path in self.outputs:
            return True
        # An existing file under a key like `checkpoint` is read; a folder there is written to.
        if (match := OUTPUT_KEY.search(key)) and match[2] in ("checkpoint", "ckpt"):
            return os.path.isdir(path) or self.at(text) is None  # noqa: PTH112
        return bool(match)

    def _at(self, text: str) -> Input | None:
        path = self.path(text)
        if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
            self._absent.add(path)
            return None
        if any(own.is_relative_to(path.resolve()) for own in (self.workdir, self.store.root)):
            return None
        return InputFile(digest=content_digest(path), prepare=lambda: path, path=path)


def _texts(flat: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in flat.items():
        if isinstance(value, list):
            yield from _texts(flatten({f"{key}.{at}": item for at, item in enumerate(value)}))
        elif isinstance(value, str) and value and "\0" not in value and "\n" not in value:
            yield key, value
