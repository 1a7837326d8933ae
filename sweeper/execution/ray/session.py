"""These functions start a private Ray on this machine, or join a cluster."""

import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from sweeper.errors import BadInput
from sweeper.execution.machine import Node

# One a process: Ray's native code reads it once.
TOKEN = secrets.token_hex(32)
COMMON = {
    "RAY_COLOR_PREFIX": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
}
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on Linux too
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": TOKEN,
}
LONGEST_TEMP_PATH = 23
"""Ray's sockets lie some 80 characters below it, and a socket's path may have 107."""


@contextmanager
def private_ray(machine: Node) -> Iterator[None]:
    """Starts a Ray that listens on loopback only and connects nowhere else."""
    with ExitStack() as context:
        context.enter_context(patch.dict(os.environ, COMMON | PRIVATE))
        import ray

        from sweeper.execution.ray.private_api import isolated_start, temp_folder_option

        if ray.is_initialized():
            raise BadInput('Ray is already running in this process; pass address="auto" to use it')
        context.enter_context(isolated_start())
        short = len(tempfile.gettempdir()) <= LONGEST_TEMP_PATH
        temp = tempfile.TemporaryDirectory(
            prefix="ray", dir=None if short else "/tmp", ignore_cleanup_errors=True
        )
        with (
            temp,
            _connected(
                address="local",
                num_cpus=machine.cpus,
                num_gpus=machine.gpus,
                include_dashboard=False,
                object_store_memory=256 * 2**20,
                **temp_folder_option(f"{temp.name}/r"),  # Ray lets everyone into its own folder.
            ),
        ):
            yield


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    if address == "local" or address.startswith("ray://"):
        raise BadInput(f"--address {address}: give the head's HOST:PORT, or auto, on a node of it")
    with patch.dict(os.environ, COMMON), ExitStack() as context:
        import ray

        try:
            if not ray.is_initialized():
                _check_reachable(address)
                context.enter_context(_connected(address=address))
        except Exception as error:  # Ray has an error of its own for each way to be refused
            raise BadInput(f"--address {address}: cannot join a Ray cluster: {error}") from None
        yield


def cluster_nodes() -> list[Node]:
    import ray

    alive = (node["Resources"] for node in ray.nodes() if node["Alive"])
    return [Node(int(own.get("CPU", 0)), int(own.get("GPU", 0))) for own in alive]


def dead_nodes() -> int:
    import ray

    return sum(not node["Alive"] for node in ray.nodes())


def _check_reachable(address: str) -> None:
    """Fails quickly, where Ray itself would keep trying for many minutes."""
    if address != "auto":
        host, _, port = address.rpartition(":")
        if not port.isdigit():
            raise ValueError("an address is HOST:PORT, or auto")
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()


@contextmanager
def _connected(**options: Any) -> Iterator[None]:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        with warnings.catch_warnings(action="ignore"):
            ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray has put in its own
        yield
    finally:
        ray.shutdown()
