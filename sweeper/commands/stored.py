"""This finds the stored plan that `status`, `report` and `load` follow, without the trainer."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from sweeper.dependencies.project import ABSENT, changed_names
from sweeper.errors import BadInput
from sweeper.execution.machine import has_local_gpu
from sweeper.planning.names import named, with_unique_name
from sweeper.planning.project_files import project_of
from sweeper.program.program import find_program
from sweeper.store.content import content_digest, save_digests
from sweeper.store.manifest import Manifest
from sweeper.store.plan import Plan
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy, StudySource, load_study
from sweeper.study.schema import Study
from sweeper.text import listing

log = logging.getLogger("sweeper")
READING = {"metric", "step", "derived"}
PRESENTATION = {*READING, "report", "style", "baseline", "tasks", "repeats", "early_stopping"}
"""These blocks change what a report shows, but not which runs it needs."""


def stored_plan(
    source: StudySource, profile: str | None, overrides: Sequence[str], store: Store
) -> tuple[Plan, LoadedStudy]:
    """Returns the plan of the last run, or a new one if there is none or `--set` changes it."""
    loaded = with_unique_name(load_study(source, profile, overrides, has_local_gpu), store)
    store.conceal_like(loaded.secrets)
    for plan in store.plans(loaded.study.name):
        if profile not in (None, plan.profile):
            continue
        try:
            as_run = named(
                load_study(source, plan.profile, overrides or plan.overrides), plan.study.name
            )
        except BadInput:  # the file has lost that profile, or what an override named
            continue
        if plan.profile != as_run.profile:
            continue
        plan.changed_since = _changed_files(plan, as_run, store)
        if plan.changed_since:
            changed = listing(plan.changed_since, 10, ", ")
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

    from sweeper.commands.sweeps import open_sweep

    with open_sweep(loaded, store, has_local_gpu) as sweep:
        return sweep.plan(), loaded


def _changed_files(plan: Plan, loaded: LoadedStudy, store: Store) -> list[str]:
    """A file that this machine does not have counts as unchanged, as does its environment."""
    changed: list[str] = []
    with suppress(BadInput, OSError):
        project = project_of(loaded, find_program(loaded), store)
        for name, then in plan.code.items():
            if project.value("files", f"{project.root}/{name}") not in (then[:32], ABSENT):
                changed.append(name)
        records = store.records(plan.run_ids).values()
        for digest in {record.manifest for record in records if record.status != "failed"}:
            changes = project.changes(store.manifest(digest) or Manifest())
            here = [(k, n) for k, n in changes if project.kind(project.path_of(n)) != ABSENT]
            changed += changed_names([change for change in here if change[0] != "variables"])
        for name, then in plan.files.items():
            if (path := loaded.workdir / name).exists() and content_digest(path) != then:
                changed.append(name)
        save_digests()
    return list(dict.fromkeys(changed))


def _same_runs(then: Study, now: Study) -> bool:
    apart = {*PRESENTATION, "secrets", "keep_best"} - (READING if now.search else set())
    return then.model_dump(mode="json", exclude=apart) == now.model_dump(mode="json", exclude=apart)
