"""These functions find, in what a script printed, its real error and the lines with a metric."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from sweeper.program.numbers import NUMBER, OPENING

EXCEPTION = re.compile(r"(?:\[\w+\]:\s*)*\s*((?:\w+\.)*[A-Z]\w*(?:Error|Exception)\b(?:[:(].*|$))")
WRAPPER = re.compile(
    r"ChildFailedError|ProcessRaisedException|CalledProcessError|InstantiationException|"
    r"SignalException|HYDRA_FULL_ERROR"
)
MOST_LINES_AFTER = 10
"""An exception that more lines follow was caught, unless a launcher has wrapped it."""
MOST_LINES = 2000
LABELLED = re.compile(rf"\b([A-Za-z][\w/@ -]{{0,60}}?)(['\"]?\s*[:=|│]\s*|\s+){OPENING}({NUMBER})")


def real_error(tail: Sequence[str]) -> str:
    """Prefers the script's own exception to Hydra's, torchrun's or another launcher's."""
    lines = [line.strip() for line in tail if line.strip()]
    raised = [
        (at, found[1])
        for at, line in enumerate(lines)
        if (found := EXCEPTION.fullmatch(line)) and not WRAPPER.search(line)
    ]
    if raised and any("ChildFailedError" in line for line in lines):
        # The other ranks then fail for want of the first.
        rank = lines[raised[0][0]].removesuffix(raised[0][1])
        return [error for at, error in raised if lines[at] == rank + error][-1]
    if raised:
        after = lines[raised[-1][0] :]
        if len(after) <= MOST_LINES_AFTER or any(map(WRAPPER.search, after)):
            return raised[-1][1]
    return lines[-1] if lines else "no output"


def labels_in(line: str) -> dict[str, str]:
    """Maps the words before each number of a line to the start of a pattern for that number."""
    labels = {}
    for found in LABELLED.finditer(line):
        label = " ".join(found[1].split(" ")[-3:]).strip(" -")
        separator = found[2].strip()
        gap = re.escape(separator) + r"\s*" if separator else r"\s+"
        gap = r"\s*" + gap if separator and found[2][0].isspace() else gap
        labels[label] = r"\b" + re.sub(r"\\([ -])", r"\1", re.escape(label)) + gap
    return labels


def pattern_for(metric: str, start: str) -> str:
    return rf"{start}(?P<{metric}>\S+)"


def fraction_for(metric: str, start: str) -> tuple[str, str]:
    """Returns a pattern for a count out of a total, and the formula for the rate."""
    pattern = rf"{start}(?P<{metric}_count>\S+)/(?P<{metric}_total>\S+)"
    return pattern, f"{metric}_count / {metric}_total"


def hint(metric: str, lines: Iterable[str]) -> str:
    """Shows the printed lines that look most like the metric, each with a pattern that reads it."""
    latest = {
        start: (label, line)
        for line in deque(lines, MOST_LINES)
        for label, start in labels_in(line[-500:]).items()
        if len({*_split_of(metric), *(_split_of(label) or _split_of(line))}) < 2
    }
    likeness = {start: _likeness(metric, label) for start, (label, _) in latest.items()}
    best = [start for start in sorted(latest, key=lambda s: -likeness[s]) if likeness[start] > 0.4]
    if not best:
        labelled = [*dict.fromkeys(line.strip()[-200:] for _, line in latest.values())][-3:]
        others = " These have numbers:\n  " + "\n  ".join(labelled) if labelled else ""
        return f"No printed line looks like {metric}.{others}"
    name = metric if metric.isidentifier() else re.sub(r"\W+", "_", metric)
    shown = (_reading(name, start, latest[start][1]) for start in best[:3])
    rename = f"\nA group's name has no symbols, so call the metric {name}." * (name != metric)
    return "These lines look like it, and these patterns read them:\n" + "\n".join(shown) + rename


def _reading(metric: str, start: str, line: str) -> str:
    pattern, derived = pattern_for(metric, start), ""
    if re.search(rf"{start}\d+/\d", line):
        pattern, formula = fraction_for(metric, start)
        derived = f"\n    derived: {{{metric}: {formula}}}"
    return f"  {line.strip()[-200:]}\n    patterns: ['{pattern.replace("'", "''")}']{derived}"


def _split_of(text: str) -> list[str]:
    """A test loss is no stand-in for a validation loss. A line with several splits has none."""
    found = set(re.findall(r"(?<![a-z])(train|test|val(?!ue))", text.lower()))
    return [*found] if len(found) == 1 else []


def _likeness(metric: str, label: str) -> float:
    ours, theirs = (re.findall(r"[a-z]+", text.lower()) for text in (metric, label))
    shared = sum(any(a[:3] == b[:3] for b in theirs) for a in ours) / max(len(ours), 1)
    return (shared + SequenceMatcher(None, " ".join(ours), " ".join(theirs)).ratio()) / 2
