"""The results as DataFrames, which are also the CSV files. pandas loads with the first one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sweeper.report.ablation import Effect
from sweeper.report.axes import VARIANT
from sweeper.report.evidence import Evidence, Point
from sweeper.report.inference import estimate
from sweeper.report.samples import Repeats, Run
from sweeper.report.text import is_number, setting
from sweeper.report.validators import Selection, label_influence

if TYPE_CHECKING:
    from pandas import DataFrame

type Columns = dict[str, list[Any]]


def trials(evidence: Evidence) -> DataFrame:
    """A run that several cells share has one row, under the first of them."""
    owners = _owners(evidence)
    runs = [evidence.runs[run_id] for run_id in owners]
    points = [sharing[0] for sharing in owners.values()]
    first = _run_columns(runs) | _identity(evidence, points)
    if evidence.search:
        fresh = {run_id for point in evidence.points for run_id in point.fresh.ids}
        first["confirmation"] = [run.id in fresh for run in runs]
    last: Columns = {"seconds": [_seconds(run) for run in runs], "error": [r.error for r in runs]}
    if any(len(sharing) > 1 for sharing in owners.values()):
        last["shared_with"] = [
            "; ".join(map(evidence.describe_point, sharing[1:])) for sharing in owners.values()
        ]
    last |= _oracle(evidence.oracle_search, len(runs))
    keys = _apart(_settings(evidence, points), "config", {*first, *last})
    names = dict.fromkeys([evidence.metric.name, *evidence.reported])
    metrics = {
        name: [run.metrics.get(name, float("nan")) for run in runs]
        for name in names
        if name != "seconds"
    }
    return _frame(first | keys | _apart(metrics, "metric", {*first, *keys, *last}) | last)


def summary(evidence: Evidence) -> DataFrame:
    points, metric = evidence.points, evidence.metric.name
    best = {outcome.chosen for outcome in evidence.best}
    tied = {outcome.chosen for outcome in evidence.tied}
    last: Columns = _statistics([point.repeats for point in points], metric) | {
        "best": [point in best for point in points],
        "tied_with_best": [point in tied for point in points],
        "note": [point.repeats.sample(metric).trouble for point in points],
    }
    if evidence.search:
        chosen = {outcome.chosen for outcome in evidence.outcomes}
        last["chosen"] = [point in chosen for point in points]
        fresh = _statistics([point.fresh for point in points], metric)
        last |= {f"fresh_{name}": column for name, column in fresh.items()}
        objectives = evidence.study.objectives
        for name in (each.name for each in objectives if each.name != metric):
            last[f"mean_{name}"] = [point.repeats.sample(name).mean for point in points]
            last[f"fresh_mean_{name}"] = [point.fresh.sample(name).mean for point in points]
        if len(objectives) > 1:
            front = {p for each in evidence.outcomes for p in evidence.pareto_front(each)}
            last["pareto"] = [point in front for point in points]
    last |= _oracle(evidence.oracle_best, len(points))
    first = _identity(evidence, points)
    keys = _apart(_settings(evidence, points), "config", {*first, *last})
    return _frame(first | keys | last)


def effects(evidence: Evidence, found: list[Effect], subject: str) -> DataFrame:
    fields = {"n": "n", "delta": "mean", "ci_low": "low", "ci_high": "high", "p": "p"}
    last: Columns = {
        column: [getattr(effect.estimate, field) for effect in found]
        for column, field in fields.items()
    }
    last["verdict"] = [effect.verdict for effect in found]
    last["seeds_needed"] = [effect.seeds_needed for effect in found]
    last |= _oracle(evidence.oracle_search, len(found))
    keys = _key_columns(evidence.study.grid, [evidence.values_at(each.place) for each in found])
    columns = {subject: [e.name for e in found]} | _apart(keys, "config", {subject, *last}) | last
    return _frame(columns).astype({"seeds_needed": "Int64"})


def validators(evidence: Evidence, found: list[Selection]) -> DataFrame:
    rows = [
        (
            choice.validator.name,
            evidence.describe_point(choice.picks[0]),
            choice.candidates,
            len(choice.picks),
            evidence.describe_point(selection.oracle) if selection.oracle else None,
            choice.score,
            choice.regret,
            choice.correlation,
            " ".join([*label_influence(evidence), *choice.caveats]),
        )
        for selection in found
        for choice in selection.choices
    ]
    columns = "validator choice candidates tied oracle_choice score regret rank_correlation caveat"
    return _frame(rows, columns.split())


def curves(evidence: Evidence) -> DataFrame:
    steps = [
        (run, sharing[0], number, step)
        for run_id, sharing in _owners(evidence).items()
        if (run := evidence.runs[run_id]).record
        for number, step in enumerate(run.record.curve, start=1)
    ]
    points = [point for _, point, _, _ in steps]
    first = _run_columns([run for run, *_ in steps]) | _identity(evidence, points)
    keys = _apart(_settings(evidence, points), "config", {*first, "step"})
    first |= keys | {"step": [number for _, _, number, _ in steps]}
    names = dict.fromkeys(name for *_, step in steps for name in step)
    metrics = {name: [step.get(name) for *_, step in steps] for name in names}
    return _frame(first | _apart(metrics, "metric", first))


def _frame(data: Columns | Sequence[tuple], columns: list[str] | None = None) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(data, columns=columns)


def _owners(evidence: Evidence) -> dict[str, list[Point]]:
    owners = defaultdict(list)
    for point in evidence.points:
        for run_id in (*point.repeats.ids, *point.fresh.ids):
            owners[run_id].append(point)
    return owners


def _seconds(run: Run) -> float:
    return run.metrics.get("seconds", run.record.seconds) if run.record else float("nan")


def _run_columns(runs: list[Run]) -> Columns:
    return {
        "run_id": [run.id for run in runs],
        "status": [run.status for run in runs],
        "seed": [run.seed for run in runs],
    }


def _identity(evidence: Evidence, points: list[Point]) -> Columns:
    numbers: Columns = {"point": [p.cell.number for p in points]} if evidence.search else {}
    return {VARIANT: [point.cell.variant for point in points]} | numbers


def _settings(evidence: Evidence, points: list[Point]) -> Columns:
    """Where a variant fixes a swept key, the value is the variant's."""
    variants = evidence.study.all_variants
    cells = (point.cell for point in points)
    return _key_columns(
        evidence.study.swept, [variants.get(c.variant or "", {}) | c.point | c.drawn for c in cells]
    )


def _key_columns(keys: Iterable[str], rows: list[dict[str, Any]]) -> Columns:
    """`null` and lists become text: pandas would drop the one and cannot group by the other."""

    def plain(value: Any) -> Any:
        return value if is_number(value) or isinstance(value, bool | str) else setting(value)

    return {key: [plain(row[key]) if key in row else None for row in rows] for key in keys}


def _statistics(repeats: list[Repeats], metric: str) -> Columns:
    samples = [each.sample(metric) for each in repeats]
    found = estimate([list(sample.values.values()) for sample in samples])
    fields = {"n": "n", "mean": "mean", "std": "std", "ci_low": "low", "ci_high": "high"}
    return {column: [getattr(each, field) for each in found] for column, field in fields.items()}


def _oracle(applies: bool, rows: int) -> Columns:
    return {"selection": ["oracle"] * rows} if applies else {}


def _apart(columns: Mapping[str, list[Any]], prefix: str, taken: Collection[str]) -> Columns:
    """A key named `seed` becomes `config.seed`, and a metric named like a key `metric.lr`."""
    return {f"{prefix}.{name}" if name in taken else name: c for name, c in columns.items()}
