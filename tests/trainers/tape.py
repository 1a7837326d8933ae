"""A stand-in for a CUDA graph, on a CPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Tape(TorchDispatchMode):
    """Does what a graph does: it repeats the recorded calls, on the recorded memory."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function is not torch.ops.aten._local_scalar_dense.default, "a value was read back"
        result = function(*args, **kwargs or {})
        self.calls.append((function, args, kwargs or {}, result))
        return result

    def warm_up(self, step):
        return step()

    def record(self, step):
        with self:
            self.terms = step()
        self.is_fresh = True  # unlike a graph, it has run while recording

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, result in () if self.is_fresh else self.calls:
            again = function(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        self.is_fresh = False
        return self.terms
