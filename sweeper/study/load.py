"""This turns a study file, a profile and `--set` options into a validated study."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sweeper.errors import BadInput, suggestion
from sweeper.study import problems
from sweeper.study.consistency import inconsistencies
from sweeper.study.layers import Layer, merged, normalised
from sweeper.study.schema import Study, is_folder_name
from sweeper.study.secrets import Secrets
from sweeper.study.settings import is_within, prefixes
from sweeper.study.yaml_text import Key, Origin, parse_yaml, read_yaml

type StudySource = Path | Mapping[str, Any]
type HasGpu = Callable[[bool], bool]
"""It is told whether the GPU is for a script."""
FILE_KEYS = ("extends", "profiles", "default_profile")


@dataclass(frozen=True, kw_only=True)
class LoadedStudy:
    study: Study
    file: Path | None
    profile: str | None
    other_profiles: list[str]
    """If the profile was taken by default, these are the others."""
    overrides: list[str]
    origins: dict[str, Origin]
    """This maps each dotted path in the study file to its line. The path "" is the file itself."""
    secrets: Secrets
    """`study` and `overrides` hold placeholders for them."""

    @property
    def workdir(self) -> Path:
        return self.path("workdir", self.study.workdir)

    def path(self, key: str, written: str) -> Path:
        """ConfigResolver a path from the file in which `key` stands, or from the study file."""
        origin = _origin(self.origins, key)
        file = Path(origin.source) if origin.line else self.file
        return ((file.parent if file else Path()) / Path(written).expanduser()).resolve()

    def problem(self, path: str, text: str) -> BadInput:
        return BadInput(self.secrets.redact(str(_problem(self.origins, path, text))))


def load_study(
    source: StudySource,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    has_gpu: HasGpu = lambda for_script: False,
) -> LoadedStudy:
    secrets = Secrets()
    try:
        return _load(source, profile, overrides, has_gpu, secrets)
    except BadInput as error:
        secrets.conceal(list(overrides))
        raise BadInput(secrets.redact(str(error))) from None


def _load(
    source: StudySource,
    profile: str | None,
    overrides: Sequence[str],
    has_gpu: HasGpu,
    secrets: Secrets,
) -> LoadedStudy:
    file = source if isinstance(source, Path) else None
    top = Origin(str(file), 1) if file else Origin("the study")
    layer = _with_bases(read_yaml(file) if file else _keyed(source, top), top, ())
    changes = [_override(option) for option in overrides]

    profiles = layer.get("profiles") or {}
    chosen = profile or _default_profile(layer, changes, has_gpu)
    if chosen is not None:
        if chosen not in profiles:
            raise BadInput(f"{top.source} has no profile {chosen}{suggestion(chosen, profiles)}")
        if not is_folder_name(chosen):
            raise _problem(_origins(layer, top), f"profiles.{chosen}", "cannot name a folder")
        layer = merged(layer, profiles[chosen])
    for change in changes:
        layer = merged(layer, change)

    origins = _origins(layer, top)
    given = {k: v for k, v in plain(layer).items() if k not in FILE_KEYS and v is not None}
    given = secrets.conceal_study(given)
    secrets.conceal(plain(changes))  # a later --set may have overruled one
    study = _validated({"name": file.stem if file else "unnamed"} | given, origins)
    for path, text in chain(_overruled(changes, study), inconsistencies(study)):
        raise _problem(origins, path, text)
    return LoadedStudy(
        study=study,
        file=file,
        profile=chosen,
        other_profiles=[] if profile else [str(name) for name in profiles if name != chosen],
        overrides=[secrets.redact(option) for option in overrides],
        origins=origins,
        secrets=secrets,
    )


def _with_bases(written: Any, top: Origin, children: tuple[Path, ...]) -> Layer:
    if not isinstance(written, dict):
        raise BadInput(f"{top}: a study is key: value lines, such as trainer: train.py:train")
    layer: Layer = {}
    for key in (key for key in written if key == "extends"):
        for name in written[key] if isinstance(written[key], list) else [written[key]]:
            base = Path(top.source).parent / str(name)
            if not base.is_file():
                raise key.problem(f"there is no file {base}")
            if base.resolve() in children:
                raise key.problem(f"{base} ends up extending itself")
            inherited = _with_bases(
                read_yaml(base), Origin(str(base), 1), (*children, base.resolve())
            )
            layer = merged(layer, {k: v for k, v in inherited.items() if k != "name"})
    return merged(layer, normalised(written))


def _override(option: str) -> Layer:
    origin = Origin(f"--set {option}")
    path, equals, text = option.partition("=")
    if not (path.strip() and equals):
        raise BadInput(f"{origin}: write it as PATH=VALUE, such as config.train.epochs=5")
    if path.partition(".")[0] in FILE_KEYS:
        raise BadInput(f"{origin}: --set applies after the profile, so name the setting itself")
    parts = path.strip().split(".", 2 if path.startswith("variants.") else 0)
    value = parse_yaml(text, origin.source)
    for part in reversed(parts):
        value = {Key(part, origin): value}
    return normalised(value)


def _overruled(changes: list[Layer], study: Study) -> Iterator[tuple[str, str]]:
    """A `--set` of a key that is swept would change nothing."""
    for key in (key for change in changes for key in change.get("config", ())):
        if key in study.swept:
            block = "grid" if key in study.grid else "search.space"
            yield f"config.{key}", f"is swept; to fix it, --set '{block}.{key}=[VALUE]'"


def _default_profile(layer: Layer, changes: list[Layer], has_gpu: HasGpu) -> str | None:
    key = next((key for key in layer if key == "default_profile"), None)
    if key is None or (choice := layer[key]) is None:
        return None
    if isinstance(choice, dict):
        if set(choice) != {"gpu", "cpu"}:
            raise key.problem("is one name, or {gpu: NAME, cpu: NAME}")
        asked = reduce(merged, changes, layer)
        is_declined = isinstance(own := asked.get("resources"), dict) and own.get("gpus") == 0
        choice = choice["cpu" if is_declined or not has_gpu(bool(asked.get("command"))) else "gpu"]
    if str(choice) not in (profiles := layer.get("profiles") or {}):
        raise key.problem(f"there is no profile {choice}{suggestion(str(choice), profiles)}")
    return str(choice)


def _validated(given: dict[str, Any], origins: dict[str, Origin]) -> Study:
    try:
        return Study.model_validate(given)
    except ValidationError as invalid:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        error = min(invalid.errors(), key=lambda e: e["type"] not in problems.UNKNOWN_KEY)
    key = problems.error_key(error, given)
    if error["type"] in problems.UNKNOWN_KEY:
        if any(
            is_within(setting, key)
            for setting in (*given.get("config", ()), *given.get("grid", ()))
        ):
            raise _problem(origins, key, f"unknown key; did you mean config.{key}?")
        valid = [*problems.schema_keys(Study.model_json_schema()), *FILE_KEYS]
        fields = {part for name in valid for part in name.split(".")}
        *sections, name = map(str, error["loc"])
        in_schema = ".".join([*(part for part in sections if part in fields), name])
        raise _problem(origins, key, problems.unknown_key(in_schema, valid))
    if error["input"] is None and key.startswith(("grid.", "variants.")):
        raise _problem(origins, key, "is empty; an axis needs values, and a variant at least {}")
    raise _problem(origins, key, problems.sentence(error))


def _problem(origins: dict[str, Origin], path: str, text: str) -> BadInput:
    return BadInput(": ".join(filter(None, [str(_origin(origins, path)), path, text])))


def _origin(origins: dict[str, Origin], path: str) -> Origin:
    nearest = (prefix for prefix in prefixes(path) if prefix == path or prefix != "config")
    return next(origins[prefix] for prefix in (*nearest, "") if prefix in origins)


def _origins(layer: Layer, top: Origin) -> dict[str, Origin]:
    origins = {"": top}

    def walk(value: Any, prefix: str) -> None:
        items = enumerate(value) if isinstance(value, list) else value.items()
        for key, item in items:
            if isinstance(key, Key):
                origins[f"{prefix}{key}"] = key.origin
            if isinstance(item, dict | list):
                walk(item, f"{prefix}{key}.")

    walk(layer, "")
    return origins


def _keyed(value: Any, origin: Origin) -> Any:
    """Converts a study that is given as a dict to what reading a file would give."""
    if isinstance(value, Mapping):
        return {Key(str(key), origin, key): _keyed(item, origin) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_keyed(item, origin) for item in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if isinstance(value, str | int | float | Path | None):
        return str(value) if isinstance(value, Path) else value
    if callable(value):
        raise BadInput(f"{origin}: put the trainer in a file, and name it as file.py:function")
    raise BadInput(f"{origin}: {value!r:.60} is not a value that a study file could hold")


def plain(value: Any) -> Any:
    """Drops the origins of the keys."""
    if isinstance(value, dict):
        return {_plain_key(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def _plain_key(key: Key) -> Any:
    return str(key) if isinstance(key.value, str) else key.value
