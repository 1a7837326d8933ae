"""These functions check that the blocks of a study agree with each other."""

import math
from collections.abc import Iterator

from sweeper.errors import suggestion
from sweeper.study.schema import Study

MAX_RUNS = 1_000_000
type Problem = tuple[str, str]
"""A problem is a dotted path in the study file, and what is wrong there."""


def inconsistencies(study: Study) -> Iterator[Problem]:
    if (study.trainer is None) == (study.command is None):
        yield "trainer", "give either a trainer (such as train.py:train) or a command"
    if study.variants and study.ablation:
        yield "ablation", "generates the variants, so it cannot stand beside a variants block"
    if study.baseline is not None and study.baseline not in study.all_variants:
        yield "baseline", f"is no variant{suggestion(study.baseline, study.all_variants)}"
    yield from _size(study)
    yield from _exclusions(study)
    yield from _search(study)
    swept = [*study.swept, "variant"]
    for index, entry in enumerate(study.report):
        for place, key in entry.swept_keys().items():
            if key not in swept:
                path = ".".join(["report", str(index), *map(str, place)])
                yield path, f"{key} is not swept{suggestion(key, swept)}"


def _size(study: Study) -> Iterator[Problem]:
    points = (study.search and study.search.trials) or 1
    runs = math.prod(map(len, study.grid.values())) * points * len(study.seeds)
    runs *= len(study.all_variants) or 1
    if runs > MAX_RUNS:
        block = "grid" if study.grid else "search"
        yield block, f"the study has {runs:,} runs, and the limit is {MAX_RUNS:,}"


def _exclusions(study: Study) -> Iterator[Problem]:
    axes = {**study.grid, "variant": study.all_variants}
    for index, rule in enumerate(study.exclude):
        if not rule:
            yield f"exclude.{index}", "names no axis"
        for axis, value in rule.items():
            path = f"exclude.{index}.{axis}"
            if axis not in axes:
                yield path, f"is no axis{suggestion(axis, axes)}"
            elif not any(is_among(own, value) for own in axes[axis]):
                yield path, f"the axis has no {value}{suggestion(str(value), map(str, axes[axis]))}"


def _search(study: Study) -> Iterator[Problem]:
    if study.search is None:
        return
    space = study.search.space
    if study.search.sampler == "cmaes" and len(study.objectives) > 1:
        yield "search.sampler", "cmaes takes a single objective; use tpe, gp or nsga2"
    known = [*study.config, *study.grid, *(k for v in study.all_variants.values() for k in v)]
    for key, dimension in space.items():
        if key in study.grid:
            yield f"search.space.{key}", "is also a grid axis; sweep it in one of the two"
        for condition, wanted in dimension.when.items():
            path = f"search.space.{key}.when.{condition}"
            if condition not in known:
                yield path, f"is not set above this dimension{suggestion(condition, known)}"
            options = [wanted, *wanted] if isinstance(wanted, list) else [wanted]
            if condition in space and not any(map(space[condition].holds, options)):
                choices = map(str, space[condition].choices or ())
                yield path, f"is never {wanted}{suggestion(str(wanted), choices)}"
        known.append(key)
    for index, point in enumerate(study.search.start):
        for key, value in point.items():
            path = f"search.start.{index}.{key}"
            if key not in space:
                yield path, f"is not in the space{suggestion(key, space)}"
            elif not space[key].holds(value):
                yield path, f"{value!r} lies outside the space"


def is_among(value: object, wanted: object) -> bool:
    """`wanted` is one value or a list of them."""
    return value == wanted or (isinstance(wanted, list) and value in wanted)
