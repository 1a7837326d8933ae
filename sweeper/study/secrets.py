"""Placeholders replace a study's credentials as it is loaded, and only a run gets the values."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sweeper.study.settings import is_within

PLACEHOLDER = re.compile(r"<secret:[^<>\s]+>")
PASSWORD = re.compile(r"(^|_)(passw(or)?d|passphrase|secret|credentials?)$")
KEY_OR_TOKEN = re.compile(
    r"(api|access|auth|secret|private|wandb|openai)_?key(_id)?$|(^|_)(authorization|"
    r"(api|access|auth|bearer|refresh|session|hf|hub|huggingface|github|gh|gitlab|wandb)_?token)$"
)
MAYBE_A_TOKEN = re.compile(r"(^|_)(token|auth)$")
"""A tokenizer's pad_token has such a name too, so the value must look like a credential."""
LOOKS_RANDOM = re.compile(r"(?=.*\d)[\w.+/=:-]{8,}|[\w.+/=:-]{20,}")
KNOWN_TOKEN = re.compile(r"\b(?:hf_|sk-|gh[pousr]_)(?=\S*[A-Z])[A-Za-z0-9-]{24,}")
URL_PASSWORD = re.compile(r"(?<=://)([^/:@\s]*:)([^/\s]+)(?=@)")
ASSIGNMENT = re.compile(r"""((?<![\w-])--?[\w.-]+\s+(?!-)|(?<![\w.-])[\w.-]+=)(['"]?)([^\s&'"]+)""")
LARGEST_TEXT = 2**24
SHORTEST = 4
"""A shorter secret would match all over a log."""


def is_credential(name: str, value: object) -> bool:
    words = _words(name)
    if isinstance(value, str) and value and not value.startswith(("/", "./", "~/")):
        is_random = MAYBE_A_TOKEN.search(words) and LOOKS_RANDOM.fullmatch(value)
        return bool(PASSWORD.search(words) or KEY_OR_TOKEN.search(words) or is_random)
    return type(value) is int and "passw" in words and bool(PASSWORD.search(words))


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).strip("_").lower()


class Secrets:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        """This maps each placeholder to its secret."""
        self._keys: set[str] = set()
        self._texts: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None

    def conceal_study(self, study: dict[str, Any]) -> dict[str, Any]:
        """A key is also secret if the study says so, or passes it to an option like --api-key."""
        listed, command = study.get("secrets"), study.get("command")
        self._keys.update(map(str, listed) if isinstance(listed, list) else ())
        for option, _, value in ASSIGNMENT.findall(" ".join(map(str, command or ()))):
            if (key := re.fullmatch(r"\{(.+)\}", value)) and is_credential(option, "text"):
                self._keys.add(key[1])
        return {k: v if k in ("secrets", "patterns") else self.conceal(v) for k, v in study.items()}

    def conceal(self, value: Any, key: str = "") -> Any:
        """Returns the value of that key, with a placeholder for each secret in it."""
        if isinstance(value, dict):
            return {k: self.conceal(v, key if k == "choices" else str(k)) for k, v in value.items()}
        if isinstance(value, list):
            pairs = zip(["", *map(str, value)], value, strict=False)
            return [self.conceal(v, option if _is_option(option) else key) for option, v in pairs]
        if isinstance(value, str) and (PLACEHOLDER.search(value) or re.fullmatch(r"\{.+\}", value)):
            return value
        is_listed = any(is_within(key.lstrip("-"), secret) for secret in self._keys)
        is_option = key.startswith("-") and str(value).startswith("-")
        if value is not None and not is_option and (is_listed or is_credential(key, value)):
            return self._placeholder(key, value)
        return self._conceal_within(value) if isinstance(value, str) else value

    def add_variables(self, environment: Mapping[str, str]) -> None:
        """A run has these in its environment, and may print them."""
        for name, value in environment.items():
            if name in self._keys or is_credential(name, value):
                self._add_text(value, f"<secret:{name}>")
            for _, password in URL_PASSWORD.findall(value):
                self._add_text(password, f"<secret:{name}>")

    def reveal(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.reveal(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.reveal, value))
        if not isinstance(value, str) or "<secret:" not in value:
            return value
        if value in self.values:
            return self.values[value]
        return PLACEHOLDER.sub(lambda found: str(self.values.get(found[0], found[0])), value)

    def missing_in(self, value: Any) -> list[str]:
        """Lists the placeholders in the value for which no secret was given."""
        return sorted(set(PLACEHOLDER.findall(repr(value))) - self.values.keys())

    def redact(self, text: str) -> str:
        if not self._texts:
            return text
        if self._pattern is None:
            longest_first = sorted(self._texts, key=len, reverse=True)
            whole = (
                re.escape(t) if t[7:] else rf"(?<![\w.]){re.escape(t)}\b" for t in longest_first
            )
            self._pattern = re.compile("|".join([PLACEHOLDER.pattern, *whole]))
        return self._pattern.sub(lambda found: self._texts.get(found[0], found[0]), text)

    def redact_all(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.redact_all(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact_all(item) for item in value]
        if type(value) is int:
            return self._texts.get(str(value), value)
        return self.redact(value) if isinstance(value, str) else value

    def redact_files(self, folder: Path) -> None:
        """Redacts the text files that a run has written, such as a copy of its config."""
        for path in (above / name for above, _, names in folder.walk() for name in names):
            with suppress(OSError, UnicodeError):
                if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST_TEXT:
                    continue
                text = path.read_bytes().decode()
                if "\0" not in text and (redacted := self.redact(text)) != text:
                    mode = path.stat().st_mode
                    path.unlink()  # since it may be read-only, or a hard link to another file
                    path.write_bytes(redacted.encode())
                    path.chmod(mode)

    def __bool__(self) -> bool:
        return bool(self._texts)

    def _conceal_within(self, text: str) -> str:
        def assigned(found: re.Match[str]) -> str:
            option, mark, value = found.groups()
            is_secret = value[0] not in "${" and self._conceal_value(option, value)
            return option + mark + (is_secret or self._conceal_within(value))

        text = URL_PASSWORD.sub(lambda m: m[1] + self._unless_computed("password", m[2]), text)
        text = KNOWN_TOKEN.sub(lambda found: self._placeholder("token", found[0]), text)
        return ASSIGNMENT.sub(assigned, text)

    def _conceal_value(self, option: str, value: str) -> str | None:
        name = option.strip("-= ").removeprefix("config.")
        is_secret = any(is_within(name, key) for key in self._keys) or is_credential(name, value)
        return self._placeholder(name, value) if is_secret and "<secret:" not in value else None

    def _unless_computed(self, name: str, value: str) -> str:
        return value if value[0] in "${<" else self._placeholder(name, value)

    def _placeholder(self, key: str, value: Any) -> str:
        """Several values of one key, as on an axis, are told apart by their order."""
        name = re.sub(r"[^\w.-]+", "_", key.lstrip("-"))
        placeholder, number = f"<secret:{name}>", 1
        while self.values.setdefault(placeholder, value) != value:
            placeholder = f"<secret:{name}:{(number := number + 1)}>"
        self._add_text(str(value), placeholder)
        return placeholder

    def _add_text(self, text: str, placeholder: str) -> None:
        """Adds a secret as it is, as JSON and a URL would have it, and line by line."""
        for form in (text, json.dumps(text)[1:-1], quote(text, safe=""), *text.splitlines()):
            if len(form) >= SHORTEST and form not in self._texts:
                self._texts[form], self._pattern = placeholder, None


def _is_option(word: str) -> bool:
    return bool(re.fullmatch(r"--?[A-Za-z][\w.-]*", word))
