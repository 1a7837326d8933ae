"""Fork servers that outlast a test, so that the tests in one process import torch only once."""

from sweeper.sandbox.process import ForkServer

READ_AT_START = ("PYTHONPATH", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
"""A run gets its other variables when it is forked."""
WITH_TORCH = ("torch._dynamo", "sklearn.cluster", "sklearn.linear_model", "hdbscan")
"""Trainers import these only as they train, and a worker with one job would never preload them."""


class WarmServer(ForkServer):
    idle = []
    heavy_imports = {}
    """What any heavy server was asked to import. Planning alone would ask for nothing."""

    @classmethod
    def taken(cls, environment, scratch, is_heavy):
        """In place of the constructor."""
        kind = [is_heavy, *map(environment.get, READ_AT_START)]
        if server := next((server for server in cls.idle if server.kind == kind), None):
            cls.idle.remove(server)
        else:
            # A test ends the processes that have its PROJECT, and the server outlasts the test.
            server = cls({n: own for n, own in environment.items() if n != "PROJECT"}, scratch)
        server.environment, server._scratch = environment, scratch
        server.kind, server.preloaded = kind, cls.heavy_imports if is_heavy else {}
        return server

    def start(self, main, folder, streams, handler, preload=()):
        self.preloaded |= dict.fromkeys(preload)
        self.preloaded |= dict.fromkeys(WITH_TORCH if "torch" in self.preloaded else ())
        return super().start(main, folder, streams, handler, self.preloaded)

    def close(self):
        self._control.send(("kill", False))
        while self._control.recv() is not None:
            pass
        self.idle.append(self)
        if len(self.idle) > 6:
            ForkServer.close(self.idle.pop(0))
