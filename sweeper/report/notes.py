"""The notes say how to read a table or a figure."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from sweeper.errors import suggestion
from sweeper.report.analysis import Analysis
from sweeper.report.stats.inference import MOST_SEEDS
from sweeper.text import BETTER, TIED, UNRESOLVED, Digits, count, joined, printable

FEW_SEEDS = 4
NON_ADAPTIVE_SAMPLERS = ("random", "qmc")


def result_note(analysis: Analysis) -> str:
    """Says which of a run's values is its result, if it has several."""
    if (selector := analysis.metric.selector) is None:
        return "A result is a run's last value." * any(r.reports > 1 for r in analysis.finished)
    extreme = "highest" if selector.mode == "max" else "lowest"
    if selector.name == analysis.metric.name:
        return (
            f"A result is a run's {extreme} {analysis.label(selector.name)}, which is optimistic."
        )
    return f"A result is a run's value at its {extreme} {analysis.label(selector.name)}."


def spread_note(analysis: Analysis, spread: str = "± sample standard deviation") -> str:
    note = joined("Mean", spread, f"over {analysis.seed_count}.", by=" ")
    if analysis.seeds == 1:
        note = "One seed: the spread is unknown, and differences may be noise."
    note = joined(result_note(analysis), note, by=" ")
    if analysis.biased:
        return f"{note} Each result is the best of a search on these same seeds, so it flatters."
    return f"Each result is of the point that its search chose. {note}" if analysis.search else note


def cell_notes(
    analysis: Analysis,
    metric: str,
    scores: pd.DataFrame,
    best_mark: str,
    partial: str = "†",
    mode: str | None = None,
) -> list[str]:
    """Explains the marks that these scores carry, and no others."""
    notes = unreported(analysis, [metric])
    if scores.best.any():
        mode = mode or analysis.metric.mode
        extreme = f"{'highest' if mode == 'max' else 'lowest'} {analysis.label(metric)}"
        within = " on its data" if analysis.task_axes else ""
        oracle = ", an oracle choice (it uses test labels)" if analysis.oracle_best else ""
        notes.append(f"{best_mark}: {extreme}{within}{oracle}.")
        if scores.tied.any():
            tested = f"as good, to within {margin_text(analysis, metric)}"
            notes.append(f"{TIED}: {tested if analysis.testable else 'equals it'}.")
        if scores.unresolved.any():
            notes.append(f"{UNRESOLVED}: too few {unit(analysis)}s to say whether it is worse.")
    if analysis.study.min_seeds:
        notes.append("n: its number of seeds. Means over other seeds also differ by their luck.")
    if lost := sum(scores.lost[(scores.n > 0) & ~scores.complete], Counter[str]()):
        why = ", ".join(f"{number:,} {reason}" for reason, number in lost.items())
        notes.append(f"{partial}: only some seeds finished ({why}), so it cannot be best.")
    return notes


def own_seeds(analysis: Analysis, score: Any) -> str:
    """Where cells differ in their seeds, each says how many it has."""
    return f"n = {score.n}" if analysis.study.min_seeds and score.complete else ""


def unit(analysis: Analysis) -> str:
    return "fold" if analysis.folds > 1 else "seed"


def margin_text(analysis: Analysis, metric: str, basis: str = "the best") -> str:
    margin = analysis.metric.margin if metric == analysis.metric.name else None
    return f"1% of {basis}" if margin is None else f"{margin:g}"


def effect_notes(analysis: Analysis, family: str) -> list[str]:
    """Returns a title, and then how to read the differences."""
    effects, metric = analysis.effects[family], analysis.label(analysis.metric.name)
    better = BETTER[analysis.metric.mode]
    baseline = variant_name(analysis, analysis.study.baseline_variant or "")
    notes = {
        "ablation": [
            f"{metric}: difference from {baseline}",
            f"Δ is the variant minus {baseline}; {better} is better.",
        ],
        "effects": [
            f"Main effects and interactions on {metric}",
            f"A main effect is the mean with a component minus the mean without; {better} is"
            " better. A × B is half of what A's effect gains when B is on.",
        ],
    }[family]
    overlap = " that allow for the folds' overlap" * (analysis.folds > 1)
    overlap += " that allow for looking repeatedly" * (len(analysis.study.looks) > 1)
    notes += filter(None, [result_note(analysis)])
    notes.append(
        f"Paired over {analysis.seed_count}, with 95% t intervals{overlap}. p is"
        f" Holm-corrected over {count(len(effects), 'comparison')}; the intervals are not."
        if analysis.testable
        else why_untested(analysis)
    )
    notes += low_power(analysis) if "unresolved" in set(effects.verdict) else []
    if (effects.negligible & (effects.verdict == "unresolved")).any():
        notes.append(f"The margin is {margin_text(analysis, analysis.metric.name, 'the mean')}.")
    incomplete = ["Incomplete: some seeds have no whole result, so no verdict is given."]
    incomplete *= "incomplete" in set(effects.verdict)
    absent = unreported(analysis, [analysis.metric.name])
    return notes + constant_differences(analysis, [effects]) + (absent or incomplete)


def effect_name(analysis: Analysis, effect: Any) -> str:
    name = variant_name(analysis, effect.name)
    return joined(name, analysis.place_title(effect.place), by=" at ")


def variant_name(analysis: Analysis, variant: str) -> str:
    return printable(analysis.study.style.labels.get(variant, variant))


def effect_digits(analysis: Analysis, effects: pd.DataFrame) -> Digits:
    """Paired intervals can be far narrower than the spread that the cells' digits suit."""
    digits, widths = analysis.digits(analysis.metric.name), effects.ci_high - effects["mean"]
    widths = widths[~effects.constant & widths.between(0, float("inf"), inclusive="neither")]
    return digits.resolving(widths.min()) if len(widths) else digits


def needs(effect: Any, about: str = "") -> str:
    """Says what would settle an unresolved difference."""
    if effect.negligible:
        return "within the margin"
    if pd.isna(seeds := effect.seeds_needed):
        return "needs more data"
    return (
        f"needs over {MOST_SEEDS:,} seeds" if seeds > MOST_SEEDS else f"needs {about}{seeds} seeds"
    )


def constant_differences(analysis: Analysis, families: Iterable[pd.DataFrame]) -> list[str]:
    constant = any(
        (effects.constant & (effects.verdict == "untested")).any() for effects in families
    )
    return [
        f"A difference that is the same on every {unit(analysis)} has no noise to test it against."
    ] * constant


def low_power(analysis: Analysis) -> list[str]:
    power = "almost no" if analysis.units == 2 else "little"
    note = f"the test has {power} power: it can miss even a huge difference."
    few = analysis.testable and analysis.units <= FEW_SEEDS and not analysis.study.min_seeds
    return [f"With {analysis.units} {unit(analysis)}s {note}"] if few else []


def why_untested(analysis: Analysis) -> str:
    if analysis.biased:
        return "Without fresh seeds nothing can be concluded: each search's best flatters it."
    if analysis.seeds > 1:
        return "The seeds never reach the script, which has no {seed}, so nothing is tested."
    return "With one seed nothing can be concluded: a difference cannot be told from noise."


def unreported(analysis: Analysis, metrics: Iterable[str]) -> list[str]:
    """Names each metric that finished runs should have and do not, which is usually a typo."""
    done, sentences = analysis.finished, []
    for metric in dict.fromkeys(metrics):
        if not done or metric in analysis.reported:
            continue
        selector = analysis.metric.selector
        names = set[str]().union(*done[0].curve) if selector else set()
        if selector and selector.name not in names | analysis.reported.keys():
            hint = suggestion(selector.name, names)
            sentences.append(f"No run reports {selector.name!r}, which metric.at needs{hint}")
            continue
        if selector and metric in names:
            sentences.append(
                f"No run reports {metric!r} together with its best {selector.name!r}, so metric.at"
                " finds no result. Report both at each evaluation, or remove metric.at."
            )
            continue
        if any(metric in record.metrics for record in done):
            sentences.append(f"No finished run has a finite value of {metric!r}.")
            continue
        longer = sorted(name for name in analysis.reported if name.startswith(metric))
        nearest = longer or difflib.get_close_matches(metric, analysis.reported, n=1, cutoff=0)
        hint = f" The nearest that they report is {nearest[0]!r}." if nearest else ""
        sentences.append(f"No finished run reports the metric {metric!r}.{hint}")
    return list(dict.fromkeys(sentences))


def candidates_note(sizes: pd.Series) -> str:
    number = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes.min(), sizes.max())))
    return (
        f"Each row chooses by another score, among the {number} configs that finished every seed,"
        " by their means."
    )


def label_influence(analysis: Analysis) -> list[str]:
    """Says how test labels shaped the validators' candidates, if they did."""
    if analysis.pruned_by_labels:
        return [
            "Test labels pruned the search and so picked these candidates: any choice among them"
            " would look good, so regret and rank correlation are left out. To measure them,"
            " search with no pruner and no pbt."
        ]
    search = analysis.search
    adaptive = search is not None and bool(
        search.pbt or search.sampler not in NON_ADAPTIVE_SAMPLERS
    )
    return [
        "The sampler that drew these candidates could steer by test labels, so a search without"
        " them may do worse."
    ] * (adaptive and analysis.oracle_search)


def caveats_of(analysis: Analysis, metric: str) -> list[str]:
    """Lists the trainer's warnings about a validator, for the keys that this study varies."""
    validator = analysis.plan.validators.get(metric)
    caveats = validator.caveats if validator else {}
    return list(dict.fromkeys(text for key, text in caveats.items() if key in analysis.varied_keys))


def caveat_notes(analysis: Analysis, validators: pd.Series) -> list[str]:
    warned = defaultdict(list)
    for name in validators.unique():
        for caveat in caveats_of(analysis, name):
            warned[printable(caveat).rstrip(".")].append(analysis.label(name))
    return [f"‡ {', '.join(names)}: {caveat}." for caveat, names in warned.items()]
