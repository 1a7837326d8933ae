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
        self._nodes, self._devices = nodes, sum(node.gpus for node in nodes)
        self._largest_need: float | None = None
        self.may_share = True
        self.is_measuring = self._asked is None and self._devices > 0
        """Until a run has ended, it is not known what later ones should ask for."""
        if not slots(nodes, self.cpus, gpus := self.gpus(1)):
            have = " or ".join(sorted({_amount(node.cpus, node.gpus) for node in nodes}))
            key = "gpus" if slots(nodes, self.cpus, 0) else "cpus"
            where = "the cluster's nodes have" if on_cluster else "this machine has"
            raise BadSetting(key, f"a run asks for {_amount(self.cpus, gpus)}; {where} {have}")

    def gpus(self, jobs: int) -> float:
        """By default a run takes a whole GPU until one has shown how much memory it needs."""
        if self._asked is not None:
            return self._asked if self.may_share else math.ceil(self._asked)
        if not (self._devices and self.may_share) or (need := self._largest_need) is None:
            return float(self._devices > 0)
        # Ray fills one GPU before the next, so none is shared until there is work for all.
        cores = (node.cpus // self.cpus // node.gpus for node in self._nodes if node.gpus)
        sharing = min(jobs // self._devices, *cores)
        if need:  # A run that needs none still sees a GPU, in case another config does.
            sharing = min(sharing, MOST_RUNS_A_GPU, int(USABLE_MEMORY / need))
        return math.floor(10_000 / max(1, sharing)) / 10_000  # Ray counts in ten-thousandths

    def learn_from(self, record: Record) -> None:
        self.is_measuring = False
        if record.status != "failed" and (need := record.environment.gpu_memory) is not None:
            self._largest_need = max(self._largest_need or 0, need)


def _amount(cpus: int, gpus: float) -> str:
    return f"{cpus} CPU{'s' * (cpus != 1)} and {gpus:g} GPU{'s' * (gpus != 1)}"
