"""Format 1 stored secrets as they were given. They get their placeholders when it is read."""

from sweeper.store.plan import Cell, Plan
from sweeper.store.record import Record
from sweeper.study.schema import Study
from sweeper.study.secrets import Secrets
from sweeper.study.settings import flatten, nest


def concealed_record(record: Record, secrets: Secrets) -> Record:
    settings = flatten(record.config)
    # A script's name is its command, which shows the keys that it passes as credentials.
    study = secrets.conceal_study({"command": [record.trainer], "config": settings})
    command = secrets.conceal(secrets.redact_all(record.command))
    changes = {
        "trainer": study["command"][0],
        "config": record.config if study["config"] == settings else nest(study["config"]),
        "command": command,
        "error": secrets.redact_all(record.error),
        "traceback": secrets.redact_all(record.traceback),
    }
    return record.model_copy(update=changes)


def concealed_plan(plan: Plan, secrets: Secrets) -> Plan:
    written = plan.study.model_dump(exclude_defaults=True)
    study = secrets.conceal_study(written)
    overrides = secrets.conceal(secrets.redact_all(plan.overrides))
    if study == written:
        return plan.model_copy(update={"overrides": overrides})

    def concealed(cell: Cell) -> Cell:
        point = {  # the label of a group is no value
            axis: own if isinstance(plan.study.grid[axis], dict) else secrets.conceal(own, axis)
            for axis, own in cell.point.items()
        }
        return cell.model_copy(update={"point": point, "drawn": secrets.conceal(cell.drawn)})

    changes = {
        "study": Study.model_validate(study),
        "overrides": overrides,
        "cells": list(map(concealed, plan.cells)),
    }
    return plan.model_copy(update=changes)
