"""This wraps the worker as a Tune trainable. One trial is one job, and the actor is reused."""

import signal
from typing import Any

import ray
from ray import tune

from sweeper.execution.job import Job
from sweeper.execution.worker.worker import Worker
from sweeper.sandbox.syscalls import PR_SET_PDEATHSIG, prctl


class Opaque:
    """This wrapper keeps Tune from copying, flattening and logging its content."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __deepcopy__(self, memo: object) -> Opaque:
        return self


class JobTrainable(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"CPU": config["cpus"], "GPU": config["gpus"]}])

    def setup(self, config: dict[str, Any]) -> None:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # Ray would raise SystemExit, which passes for the trainer's own error and gets no retry.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self.worker = Worker(ray.get(config["launch"].content))

    def step(self) -> dict[str, Any]:
        job: Job = self.config["job"].content
        return {"outcome": Opaque(self.worker.run(job)), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def cleanup(self) -> None:
        self.worker.close()
