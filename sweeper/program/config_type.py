"""This validates and builds configs of the type that a trainer declares, if it declares one."""

import dataclasses
import json
from annotationlib import Format
from collections.abc import Callable
from functools import cached_property
from inspect import signature, unwrap
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from sweeper.errors import BadInput, BadSetting
from sweeper.program.watched_config import WatchedConfig
from sweeper.study import problems
from sweeper.study.settings import is_within, nest


class ConfigType:
    def __init__(self, train: Callable[..., Any]) -> None:
        declared = _annotation(train)
        is_model = isinstance(declared, type) and issubclass(declared, BaseModel)
        self._takes_extras = is_model and declared.model_config.get("extra") == "allow"
        self._adapter: TypeAdapter[Any] | None = None
        if is_model or dataclasses.is_dataclass(declared):
            try:
                self._adapter = TypeAdapter(declared)
            except PydanticUserError as error:
                raise BadInput(f"its config type cannot be validated: {error.message}") from None

    @property
    def is_declared(self) -> bool:
        return self._adapter is not None

    def build(self, given: dict[str, Any]) -> Any:
        if self._adapter is None:
            return WatchedConfig(nest(given))
        extra = None if self._takes_extras else "forbid"
        return self._adapter.validate_python(nest(given), extra=extra)  # type: ignore[arg-type]

    def applicable(self, given: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Drops the settings of another member of a union, and builds the config from the rest."""
        while True:
            try:
                return given, self.build(given)
            except ValidationError as invalid:
                errors = [(problems.error_key(e, nest(given)), e) for e in invalid.errors()]
            unknown = [key for key, error in errors if error["type"] in problems.UNKNOWN_KEY]
            if misspelt := [key for key in unknown if key not in self.keys]:
                key = next((key for key in given if is_within(key, misspelt[0])), misspelt[0])
                known = [*self.keys] if key == misspelt[0] else self._under_any_name(key)
                raise BadSetting(key, problems.unknown_key(key, known))
            kept = {k: v for k, v in given.items() if not any(is_within(k, u) for u in unknown)}
            if len(kept) == len(given):
                raise BadSetting(errors[0][0], problems.sentence(errors[0][1]))
            given = kept

    def as_data(self, config: Any) -> dict[str, Any]:
        if adapter := self._adapter:
            options: dict[str, Any] = {"by_alias": True, "warnings": False, "fallback": _name}
            as_json = json.loads(adapter.dump_json(config, **options))
            config = _canonical(adapter.dump_python(config, **options), as_json)
        return json.loads(to_json(config, inf_nan_mode="constants", fallback=_name))

    @cached_property
    def keys(self) -> dict[str, Any]:
        try:
            return problems.schema_keys(self._adapter.json_schema()) if self._adapter else {}
        except PydanticUserError:  # a field of a type that JSON Schema cannot describe
            return {}

    @cached_property
    def float_keys(self) -> set[str]:
        def types(field: dict[str, Any]) -> set[str]:
            return {branch.get("type") for branch in field.get("anyOf", [field])} - {"null"}

        return {key for key, field in self.keys.items() if types(field) == {"number"}}

    def _under_any_name(self, key: str) -> list[str]:
        return [known for known in self.keys if known.count(".") == key.count(".")] or [*self.keys]


def _annotation(train: Callable[..., Any]) -> Any:
    # Any annotation may name something that is imported for type checkers only.
    parameters = signature(train, annotation_format=Format.FORWARDREF).parameters
    declared = next(iter(parameters.values())).annotation
    if isinstance(declared, str):
        try:
            return eval(declared, getattr(unwrap(train), "__globals__", {}))
        except NameError:  # imported for type checkers only
            return None
    return declared


def _canonical(value: Any, as_json: Any) -> Any:
    """Sorts sets, and makes floats of integers: pydantic leaves the default `lr: float = 1`."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, dict) and isinstance(as_json, dict):
        return {key: _canonical(item, as_json.get(key)) for key, item in value.items()}
    if isinstance(value, list | tuple) and isinstance(as_json, list):
        return list(map(_canonical, value, as_json, strict=False))
    return as_json if isinstance(as_json, float) else value


def _name(value: Any) -> str:
    """Names a value without the memory address that `repr` would show."""
    return getattr(value, "__qualname__", None) or repr(value).partition(" at 0x")[0]
