"""The small print on every table and figure, so that none can pass for another experiment."""

from collections import defaultdict

from sweeper.report.evidence import Evidence
from sweeper.report.text import count, listing, printable


def stamp(evidence: Evidence, seeds: str | None = None) -> list[str]:
    plan = evidence.plan
    if seeds is None:
        seeds = count(len(plan.study.seeds), "seed")
        if evidence.fresh_seeds:
            seeds = f"{seeds} to search, {count(evidence.fresh_seeds, 'fresh seed')} to confirm"
    parts = [
        plan.study.name,
        *([f"profile {plan.profile}"] if plan.profile else []),
        *(f"--set {override}" for override in plan.overrides),
        *plan.data,
        seeds,
    ]
    warnings = [*outdated(evidence), *_search_notes(evidence), *mixtures(evidence)]
    return [printable(" · ".join(parts)), *warnings]


def outdated(evidence: Evidence) -> list[str]:
    changed = evidence.plan.changed_since
    names = printable(listing(changed, 4, ", "))
    return [f"Out of date: {names} changed after these runs."] * bool(changed)


def _search_notes(evidence: Evidence) -> list[str]:
    oracle = ["Oracle search: its objective uses test labels."] * evidence.oracle_search
    return oracle + unfinished_search(evidence)


def unfinished_search(evidence: Evidence) -> list[str]:
    return ["The search is not over, so its choice may change."] * bool(evidence.plan.undrawn)


def mixtures(evidence: Evidence) -> list[str]:
    done = evidence.finished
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
