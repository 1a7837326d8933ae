"""Every table and figure is stamped, so that none can pass for another experiment."""

from collections import defaultdict

from sweeper.report.frames import is_oracle_search
from sweeper.store.plan import Plan
from sweeper.store.record import Record
from sweeper.study.report_block import Style
from sweeper.text import count, listing, printable


def stamp(plan: Plan, done: list[Record], seeds: str | None = None) -> list[str]:
    """Returns a line that names the experiment, and then any warnings about its finished runs."""
    if seeds is None:
        seeds = repeats_text(plan)
        if fresh := plan.study.search and plan.study.search.confirm.seeds:
            seeds = f"{seeds} to search, {count(fresh, 'fresh seed')} to confirm"
    profile = [f"profile {plan.profile}"] if plan.profile else []
    overrides = (f"--set {override}" for override in plan.overrides)
    name = printable(" · ".join([plan.study.name, *profile, *overrides, *plan.data, seeds]))
    oracle = ["Oracle search: its objective uses test labels."] * is_oracle_search(plan)
    return [name, *outdated(plan), *oracle, *unfinished_search(plan), *mixtures(done)]


def repeats_text(plan: Plan) -> str:
    study = plan.study
    if study.min_seeds:
        fewest, *_, most = sorted(len(cell.runs) for cell in plan.cells * 2)
        return f"{fewest} to {most} seeds" if fewest < most else count(most, "seed")
    folds = (f"{len(study.grid[axis])} values of {axis}" for axis in study.repeat_axes)
    return " × ".join([*folds, count(len(study.seeds), "seed")])


def shown(stamp: list[str], style: Style) -> list[str]:
    """Warnings stay even where a study turns its stamps off."""
    return stamp if style.stamps else stamp[1:]


def outdated(plan: Plan) -> list[str]:
    names = printable(listing(plan.changed_since, 4, ", "))
    return [f"Out of date: {names} changed after these runs."] if names else []


def unfinished_search(plan: Plan) -> list[str]:
    return ["The search is not over, so its choice may change."] if plan.undrawn else []


def mixtures(done: list[Record]) -> list[str]:
    kinds = {
        "devices": {record.environment.device for record in done},
        "precisions": {record.environment.precision or "" for record in done},
    }
    sentences = [
        f"Mixes {kind}: {printable(listing(sorted(found - {''}), 4, ', '))}."
        for kind, found in kinds.items()
        if len(found - {""}) > 1
    ]
    versions: dict[str, set[str]] = defaultdict(set)
    for packages in {id(r.environment.packages): r.environment.packages for r in done}.values():
        for name, version in packages.items():
            versions[name].add(version)
    if mixed := [f"{n} {' and '.join(sorted(own))}" for n, own in versions.items() if len(own) > 1]:
        sentences.append(f"Mixes versions: {printable(listing(mixed, 4))}.")
    # Digests alone do not tell: each may leave out the modules that its run never uses.
    if accepted := sum(record.accepted_from is not None for record in done):
        mixes = "Mixes code versions: " if len({record.code for record in done}) > 1 else ""
        share = f"{accepted:,} of {count(len(done), 'run')}"
        sentences.insert(0, f"{mixes}{share} came from earlier code, by --accept-code.")
    return sentences
