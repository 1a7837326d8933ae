"""Every use of Ray's private API is here. Its tests fail when a new release of Ray moves one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from ray._private import node, ray_constants

UNWANTED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")
"""The API server asks cloud metadata addresses where it runs, whatever the opt-outs say. The
autoscaler and the log relay have no work here, and only slow the start."""
ENDED_TRIALS_KEPT = 50


@contextmanager
def isolated_start() -> Iterator[None]:
    skipped: dict[str, Any] = dict.fromkeys(UNWANTED_SERVICES, lambda *_, **__: None)
    with (
        # The constant was read at import, which may have been before its variable was set.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.multiple(node.Node, **skipped),
    ):
        yield


def temp_folder_option(folder: str) -> dict[str, str]:
    return {"_temp_dir": folder}


def pending_trials(controller: Any) -> set[Any]:
    return controller._pending_trials


def forget_ended(controller: Any) -> None:
    """Tune keeps every trial, and serialises them all at its end."""
    # Only while another is waiting: Tune cannot close an experiment that has no trial.
    if len(controller._stopped_trials) >= ENDED_TRIALS_KEPT and controller._pending_trials:
        ended = set(controller._stopped_trials)
        controller._trials[:] = [trial for trial in controller._trials if trial not in ended]
        controller._stopped_trials.clear()
        controller._trials_to_cache.difference_update(ended)
