"""The placement decides how many cores and GPUs each run asks Ray for."""

import math
from collections.abc import Sequence

from sweeper.errors import BadSetting
from sweeper.execution.machine import Node, slots
from sweeper.store.record import Record
from sweeper.study.schema import Resources

USABLE_MEMORY = 0.85
MOST_RUNS_A_GPU = 8


class Placement:
    def __init__(self, resources: Resources, nodes: Sequence[Node], on_cluster: bool) -> None:
        self.cpus, self._asked = resources.cpus, resources.gpus
        self._has_gpus = any(node.gpus for node in nodes)
        self._largest_need = 0.0
        if not slots(nodes, self.cpus, self.gpus):
            have = " or ".join(sorted({_amount(node.cpus, node.gpus) for node in nodes}))
            key = "gpus" if slots(nodes, self.cpus, 0) else "cpus"
            where = "the cluster's nodes have" if on_cluster else "this machine has"
            raise BadSetting(key, f"a run asks for {_amount(self.cpus, self.gpus)}; {where} {have}")

    @property
    def gpus(self) -> float:
        """By default a run takes a whole GPU until one has shown how much memory it needs."""
        if self._asked is not None:
            return self._asked
        if not (self._has_gpus and self._largest_need):
            return float(self._has_gpus)
        sharing = min(MOST_RUNS_A_GPU, max(1, int(USABLE_MEMORY / self._largest_need)))
        return math.floor(10_000 / sharing) / 10_000  # Ray counts in ten-thousandths

    def learn_from(self, record: Record) -> None:
        if record.status != "failed" and (need := record.environment.gpu_memory):
            self._largest_need = max(self._largest_need, need)


def _amount(cpus: int, gpus: float) -> str:
    return f"{cpus} CPU{'s' * (cpus != 1)} and {gpus:g} GPU{'s' * (gpus != 1)}"
