"""These functions check that the blocks of a study agree with each other."""

import math
from collections.abc import Iterator

from sweeper.errors import suggestion
from sweeper.study.expressions import expression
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
    yield from _expressions(study)
    yield from _roles(study)
    yield from _seeds(study)
    yield from _sources(study)
    swept = [*study.swept, "variant"]
    for index, entry in enumerate(study.report):
        if (table := entry.table) and isinstance(table.order, list):
            axes = {**study.grid, "variant": study.all_variants}
            known = [value for values in axes.values() for value in values]
            for value in (value for value in table.order if value not in known):
                hint = suggestion(str(value), map(str, known))
                yield f"report.{index}.table.order", f"no axis has {value}{hint}"
        for place, key in entry.swept_keys().items():
            if key not in swept:
                path = ".".join(["report", str(index), *map(str, place)])
                yield path, f"{key} is not swept{suggestion(key, swept)}"


def _expressions(study: Study) -> Iterator[Problem]:
    groups = (
        own for axis in study.grid.values() if isinstance(axis, dict) for own in axis.values()
    )
    keys = {*study.swept}.union(study.config, *study.all_variants.values(), *groups)
    for index, text in enumerate(study.require):
        for name in sorted(expression(text).names - keys):
            yield f"require.{index}", f"the study does not set {name}{suggestion(name, keys)}"
    later = set(study.derived)
    for name, text in study.derived.items():
        for used in sorted(expression(text).names & later):
            yield f"derived.{name}", f"uses {used}, which is not derived before it"
        later.remove(name)


def _roles(study: Study) -> Iterator[Problem]:
    shown = {axis for entry in study.report for axis in entry.swept_keys().values()}
    for role, axes in {"tasks": study.tasks, "repeats": study.repeats}.items():
        for axis in (axis for axis in axes or () if axis not in study.grid):
            yield role, f"{axis} is no grid axis{suggestion(axis, study.grid)}"
    for axis in study.repeats or ():
        if axis in {*shown, *(study.tasks or ())}:
            yield "repeats", f"{axis} is averaged over, so it cannot be a task or in a report entry"
        if study.search:
            yield "repeats", f"a search cannot average over {axis}; list it under tasks"


def _seeds(study: Study) -> Iterator[Problem]:
    if study.min_seeds is not None and not 2 <= study.min_seeds <= len(study.seeds):
        yield "seeds", "write a range of seeds as {min: 3, max: 20}"
    elif study.min_seeds and (study.search or study.repeat_axes):
        yield "seeds", "must be a count or a list in a search, or where folds are averaged"


def _sources(study: Study) -> Iterator[Problem]:
    if study.metrics_from and not study.command:
        yield "metrics_from", "is for a command; a function calls trial.report"
    for pattern in study.metrics_from:
        if not pattern or pattern.startswith(("/", "~")) or "{" in pattern.removeprefix("{dir}/"):
            yield "metrics_from", f"{pattern!r} must be a relative path; use * for what varies"
    for name, value in study.env.items():
        if not name or "=" in name or "\0" in name + value:
            yield f"env.{name}", "cannot be an environment variable"


def _size(study: Study) -> Iterator[Problem]:
    points = (study.search and study.search.trials) or 1
    runs = math.prod(map(len, study.grid.values())) * points * len(study.seeds)
    runs *= len(study.all_variants) or 1
    runs *= study.pbt.generations if study.pbt else 1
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
    if study.search.pbt and study.command:
        yield "search.pbt", "needs a function that checkpoints with trial.steps, and not a command"
    if study.search.pbt and study.has_setup_per_run:
        yield "search.pbt", "cannot change a config_file or env during a run; use the config"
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
