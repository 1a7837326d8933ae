"""Axes that are repeats, such as folds, are averaged over: their cells merge into one."""

from itertools import product
from typing import Any

from sweeper.store.plan import Cell, Plan


def merge_repeats(plan: Plan) -> tuple[Plan, list[dict[str, Any]]]:
    """Returns a plan whose seeds number the replicates, and each replicate's seed and fold.

    The replicates of one fold follow each other.
    """
    study, axes = plan.study, plan.study.repeat_axes
    if not axes:
        return plan, []
    values = product(*(study.grid[axis] for axis in axes), study.seeds)
    replicates = [dict(zip([*axes, "seed"], own, strict=True)) for own in values]
    numbers = {repr([*own.values()]): number for number, own in enumerate(replicates)}
    merged: dict[str, Cell] = {}
    for cell in plan.cells:
        point = {axis: value for axis, value in cell.point.items() if axis not in axes}
        empty = Cell(variant=cell.variant, point=point, runs={})
        runs = merged.setdefault(repr([cell.variant, point]), empty).runs
        # A variant that fixes the fold has run only that one.
        fold = [(study.all_variants.get(cell.variant or "", {}) | cell.point).get(a) for a in axes]
        for seed, run_id in cell.runs.items():
            if (number := numbers.get(repr([*fold, seed]))) is not None:
                runs[number] = run_id
    changes = {
        "grid": {axis: own for axis, own in study.grid.items() if axis not in axes},
        "seeds": list(range(len(replicates))),
        "repeats": [],
    }
    update = {"study": study.model_copy(update=changes), "cells": list(merged.values())}
    return plan.model_copy(update=update), replicates
