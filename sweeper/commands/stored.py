"""Finding the plan that `status`, `report` and `load` follow, without the trainer or its data."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from sweeper.errors import BadInput
from sweeper.execution.machine import has_local_gpu
from sweeper.loading.program import find_program
from sweeper.store.content import content_digest
from sweeper.store.plan import Plan
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy, StudySource, load_study
from sweeper.study.schema import Study

log = logging.getLogger("sweeper")
PRESENTATION = {"report", "baseline", "metric"}
"""Blocks that change what a report shows but not which runs it needs."""


def stored_plan(
    source: StudySource, profile: str | None, overrides: Sequence[str], store: Store
) -> tuple[Plan, LoadedStudy]:
    """The plan of the last run. The study is planned anew if it never ran or `--set` changes it."""
    loaded = load_study(source, profile, overrides, has_local_gpu)
    for plan in store.plans(loaded.study.name):
        if profile not in (None, plan.profile):
            continue
        try:
            as_run = load_study(source, plan.profile, overrides or plan.overrides)
        except BadInput:  # the file has lost that profile, or what an override named
            continue
        if plan.profile != as_run.profile:
            continue
        plan.changed_since = _changed_files(plan, as_run)
        if plan.changed_since:
            changed = ", ".join(plan.changed_since)
            log.warning("Changed since the study last ran: %s. This shows the old runs.", changed)
        if _same_runs(plan.study, as_run.study):
            shown = {block: getattr(as_run.study, block) for block in PRESENTATION}
            plan.study, plan.overrides = plan.study.model_copy(update=shown), as_run.overrides
            return plan, as_run
        if not overrides and as_run.file and plan.study.trainer == as_run.study.trainer:
            log.warning(
                "The study has changed since it last ran; this follows that run. To follow the "
                "file, use sweeper run, which trains only what is missing."
            )
            return plan, as_run
        loaded = as_run
        break

    from sweeper.planning.sweep import open_sweep

    with open_sweep(loaded, store, has_local_gpu) as sweep:
        return sweep.plan(), loaded


def _changed_files(plan: Plan, loaded: LoadedStudy) -> list[str]:
    """What this machine does not have counts as unchanged."""
    now = {}
    with suppress(BadInput, OSError):
        for name in plan.files:
            if (loaded.workdir / name).exists():
                now[name] = content_digest(loaded.workdir / name)
        now |= find_program(loaded).snapshot.digests()
    return [name for name, then in (plan.code | plan.files).items() if now.get(name, then) != then]


def _same_runs(then: Study, now: Study) -> bool:
    apart = PRESENTATION - ({"metric"} if now.search else set())
    return then.model_dump(mode="json", exclude=apart) == now.model_dump(mode="json", exclude=apart)
