"""A study is built from layers: the files it extends, its own, a profile, `--set` options."""

from collections.abc import Callable
from typing import Any

from sweeper.study.axes import axis_values, holds_axes, is_range
from sweeper.study.search_block import Dimension
from sweeper.study.settings import is_section, overridden, prefixes
from sweeper.study.yaml_text import Key

type Layer = dict[Any, Any]
MAX_SEEDS = 100_000
MERGED_BLOCKS: tuple[str, ...] = (
    "metric",
    "resources",
    "search",
    "ablation",
    "checkpoints",
    "confirm",
)
MERGED_BLOCKS += ("env", "derived", "style", "labels")
"""A later layer changes these blocks key by key. Lists and all else are replaced whole."""


def normalised(written: Layer) -> Layer:
    """Rewrites a layer with one spelling for everything that has several."""
    layer: Layer = {}
    for key, value in written.items():
        block, dot, rest = key.partition(".")
        if dot:
            parts = rest.split(".", 1) if block in ("metric", "style") else [rest]
            for part in reversed(parts):
                value = {Key(part, key.origin): value}
            key = Key(block, key.origin)
        if key in _READERS:
            value = _READERS[key](key, value)
        elif key in ("search", "ablation") and isinstance(value, dict):
            value = normalised(value)
        layer = merged(layer, {key: value}, keep_removals=True)
    return layer


def merged(base: Layer, later: Layer, keep_removals: bool = False) -> Layer:
    """`null` in the later layer removes a block, an axis, a dimension or a variant."""
    changes = {}
    for key, value in later.items():
        earlier = base.get(key)
        if isinstance(earlier, dict) and isinstance(value, dict):
            if key == "config":
                value = overridden(earlier, value)
            elif key in ("grid", "space"):
                value = _changed(earlier, value, keep_removals)
            elif key in ("variants", "components"):
                value = _changed(earlier, _each(overridden, earlier, value), keep_removals)
            elif key == "profiles":
                both = _each(lambda a, b: merged(a, b, keep_removals=True), earlier, value)
                value = _changed(earlier, both, keep_removals)
            elif key in MERGED_BLOCKS:
                value = merged(earlier, value, keep_removals)
        changes[key] = value
    return _changed(base, changes, keep_removals)


def _each(merge: Callable[[Any, Any], Any], earlier: Layer, later: Layer) -> Layer:
    return {
        name: merge(earlier[name], value) if earlier.get(name) and value is not None else value
        for name, value in later.items()
    }


def _changed(base: Layer, changes: Layer, keep_removals: bool) -> Layer:
    own_keys = {key: key for key in changes}
    both = {own_keys.get(key, key): value for key, value in base.items()} | changes
    removed = [key for key in changes if changes[key] is None and key in base]
    return both if keep_removals else {k: v for k, v in both.items() if k not in removed}


def _mapping(key: Key, value: Any) -> Layer:
    if not isinstance(value, dict | None):
        raise key.problem(f"must be a block of key: value lines, not {value!r:.60}")
    return value or {}


def _dotted(key: Key, written: Any, nests: Callable[[Key, Any], bool]) -> Layer:
    flat: Layer = {}
    for name, value in _mapping(key, written).items():
        if not all(name.split(".")):
            raise name.problem("a key has no empty parts")
        inner: Layer = _dotted(name, value, nests) if nests(name, value) else {"": value}
        for rest, item in inner.items():
            dotted = Key(f"{name}.{rest}", rest.origin) if rest else name
            if dotted in flat:
                first = next(other for other in flat if other == dotted)
                raise dotted.problem(f"given twice; the first is at {first.origin}")
            flat[dotted] = item
    for name in flat:
        if clash := next((p for p in prefixes(name) if p != name and p in flat), None):
            raise name.problem(f"cannot be set, because {clash} is given a value of its own")
    return flat


def _settings(key: Key, written: Any) -> Layer:
    return _dotted(key, written, lambda _, value: is_section(value))


def _named_settings(key: Key, written: Any) -> Layer:
    named = _mapping(key, written).items()
    return {
        Key(name, name.origin): None if value is None else _settings(name, value)
        for name, value in named
    }


def _grid(key: Key, written: Any) -> Layer:
    axes: Layer = {}
    for name, value in _dotted(key, written, holds_axes).items():
        if isinstance(value, dict) and value and not is_range(value):
            axes[name] = _named_settings(name, value.get("groups", value))
        else:
            axes[name] = None if value is None else axis_values(name, value)
    return axes


def _space(key: Key, written: Any) -> Layer:
    def nests(name: Key, value: Any) -> bool:
        if not is_section(value) or any(field in value for field in Dimension.model_fields):
            return False
        if not all(isinstance(item, dict | list | None) for item in value.values()):
            raise name.problem("a dimension is {low: ..., high: ...} or a list of choices")
        return True

    return _dotted(key, written, nests)


def _seeds(key: Key, written: Any) -> list[int] | dict[str, int]:
    if isinstance(written, dict) and written.keys() & {"min", "max"}:
        least, most = written.get("min"), written.get("max")
        if not (len(written) == 2 and type(least) is type(most) is int and 2 <= least <= most):
            raise key.problem("needs whole numbers with 2 ≤ min ≤ max, as in {min: 3, max: 20}")
        _seeds(key, most)
        return written
    if type(written) is int:
        if not 1 <= written <= MAX_SEEDS:
            raise key.problem(f"must be between 1 and {MAX_SEEDS:,}, or a list such as [{written}]")
        return list(range(written))
    seeds = axis_values(key, written) if isinstance(written, list | dict) and written else []
    if not seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise key.problem("must be a count, or a list of whole numbers from 0 to 2^32 - 1")
    return seeds


def _list_of_settings(key: Key, written: Any) -> Any:
    return [_settings(key, item) for item in written] if isinstance(written, list) else written


def _profiles(key: Key, written: Any) -> Layer:
    profiles = _mapping(key, written).items()
    return {Key(name, name.origin): normalised(_mapping(name, value)) for name, value in profiles}


def _listed(key: Key, written: Any) -> Any:
    return [written] if isinstance(written, str) else written


def _or_removal(read: Callable[[Key, Any], Any]) -> Callable[[Key, Any], Any]:
    return lambda key, written: None if written is None else read(key, written)


_READERS: dict[str, Callable[[Key, Any], Any]] = {
    "config": _settings,
    "grid": _or_removal(_grid),
    "variants": _or_removal(_named_settings),
    "components": _named_settings,
    "space": _space,
    "start": _list_of_settings,
    "exclude": _list_of_settings,
    "seeds": _seeds,
    "profiles": _profiles,
    **dict.fromkeys(("metrics_from", "require", "tasks", "repeats", "patterns"), _listed),
}
