"""The notes that say how to read a table or a figure."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from sweeper.report.ablation import Effect
from sweeper.report.evidence import Evidence, Outcome
from sweeper.report.text import BETTER, TIED, count, printable
from sweeper.report.validators import Selection

FEW_SEEDS = 4


def spread_note(evidence: Evidence, spread: str = "± sample standard deviation") -> str:
    note = " ".join(filter(None, ("Mean", spread, f"over {evidence.seed_count}.")))
    if evidence.seeds == 1:
        note = "One seed: the spread is unknown, and differences may be noise."
    if evidence.biased:
        return f"{note} Each result is the best of a search on these same seeds, so it flatters."
    return f"Each result is of the point that its search chose. {note}" if evidence.search else note


def cell_notes(
    evidence: Evidence,
    metric: str,
    outcomes: Collection[Outcome],
    best_mark: str,
    ties: bool = True,
    partial: str = "†",
) -> list[str]:
    """Explains the marks that these outcomes carry, and no others."""
    notes = unreported(evidence, [metric])
    if metric == evidence.metric.name and not evidence.best.isdisjoint(outcomes):
        extreme = "highest" if evidence.metric.mode == "max" else "lowest"
        within = " on its data" if evidence.data_axes else ""
        oracle = ", an oracle choice (it uses test labels)" if evidence.oracle_best else ""
        notes.append(f"{best_mark}: {extreme} {evidence.label(metric)}{within}{oracle}.")
        if ties and not evidence.tied.isdisjoint(outcomes):
            tested = "not significantly worse (paired t-test, 5%, uncorrected)"
            notes.append(f"{TIED}: {tested if evidence.testable else 'equals it'}.")
            notes += low_power(evidence)
    samples = (outcome.repeats.sample(metric) for outcome in outcomes)
    lost = sum((sample.lost for sample in samples if sample.values), Counter[str]())
    if lost:
        why = ", ".join(f"{number:,} {reason}" for reason, number in lost.items())
        notes.append(f"{partial}: only some seeds finished ({why}), so it cannot be best.")
    return notes


def effect_notes(evidence: Evidence, effects: list[Effect], factorial: bool) -> list[str]:
    """A title, then how to read the differences."""
    metric = evidence.label(evidence.metric.name)
    better = BETTER[evidence.metric.mode]
    if factorial:
        notes = [
            f"Main effects and interactions on {metric}",
            f"A main effect is the mean with a component minus the mean without; {better} is"
            " better. A × B is half of what A's effect gains when B is on.",
        ]
    else:
        baseline = printable(evidence.study.baseline_variant or "")
        notes = [
            f"{metric}: difference from {baseline}",
            f"Δ is the variant minus {baseline}; {better} is better.",
        ]
    if evidence.testable:
        notes.append(
            f"Paired over {evidence.seed_count}, with 95% t intervals. p is Holm-corrected over"
            f" {count(len(effects), 'comparison')}; the intervals are not."
        )
        if any(effect.verdict == "unresolved" for effect in effects):
            notes += low_power(evidence)
    else:
        notes.append(why_untested(evidence))
    notes += constant_differences(effects)
    if absent := unreported(evidence, [evidence.metric.name]):
        notes += absent
    elif any(effect.verdict == "incomplete" for effect in effects):
        notes.append("Incomplete: some seeds have no result, so no verdict is given.")
    return notes


def constant_differences(effects: Iterable[Effect]) -> list[str]:
    if any(effect.resolved and effect.estimate.constant for effect in effects):
        return ["A difference that is the same on every seed has no interval: doubt its p."]
    return []


def low_power(evidence: Evidence) -> list[str]:
    if not evidence.testable or evidence.seeds > FEW_SEEDS:
        return []
    power = "almost no" if evidence.seeds == 2 else "little"
    return [
        f"With {evidence.seeds} seeds the test has {power} power: it can miss even a huge"
        " difference."
    ]


def why_untested(evidence: Evidence) -> str:
    if evidence.biased:
        return "Without fresh seeds nothing can be concluded: each search's best flatters it."
    return "With one seed nothing can be concluded: a difference cannot be told from noise."


def unreported(evidence: Evidence, metrics: Iterable[str]) -> list[str]:
    """A sentence for each metric that finished runs should have and do not: usually a typo."""
    done, sentences = evidence.finished, []
    for metric in dict.fromkeys(metrics):
        if not done or metric in evidence.reported:
            continue
        if any(metric in record.metrics for record in done):
            sentences.append(f"No finished run has a finite value of {metric!r}.")
            continue
        nearest = difflib.get_close_matches(metric, evidence.reported, n=1, cutoff=0)
        hint = f" The nearest that they report is {nearest[0]!r}." if nearest else ""
        sentences.append(f"No finished run reports the metric {metric!r}.{hint}")
    return sentences


def candidates_note(selections: list[Selection]) -> str:
    sizes = sorted(choice.candidates for each in selections for choice in each.choices)
    number = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes[0], sizes[-1])))
    return (
        f"Each row chooses by another score, among the {number} configs that finished every seed,"
        " by their means."
    )


def caveat_notes(evidence: Evidence, selections: list[Selection]) -> list[str]:
    warned: dict[str, dict[str, None]] = defaultdict(dict)
    for choice in (choice for selection in selections for choice in selection.choices):
        for caveat in choice.caveats:
            warned[caveat][evidence.label(choice.validator.name)] = None
    return [
        f"‡ {', '.join(names)}: {printable(caveat).rstrip('.')}."
        for caveat, names in warned.items()
    ]
