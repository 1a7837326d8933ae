"""Hosts on one machine: each has its own network, processes and /tmp, and no way out."""

import secrets
import subprocess
import sys
from pathlib import Path

import psutil

from tests.project import wait_for

HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
NODE = [sys.executable, str(Path(__file__).with_name("ray_node.py")), "start", "--block"]
NODE += ["--object-store-memory=100000000", "--disable-usage-stats"]
AWAIT_NODES = """
import ray, sys, time
ray.init(address=sys.argv[1], logging_level="critical")
while len(ray.nodes()) < int(sys.argv[2]):
    time.sleep(0.1)
"""


class Host:
    def __init__(self, environment, hidden=()):
        """`hidden` are folders that it sees as empty."""
        self.environment = environment
        mounts = "".join(f"mount -t tmpfs tmpfs '{folder}' && " for folder in hidden)
        setup = f"{mounts}ip link set lo up && echo ready && exec sleep infinity"
        apart = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        self._holder = subprocess.Popen([*apart, "sh", "-c", setup], stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.pid = psutil.Process(self._holder.pid).children()[0].pid
        self.enter = ["nsenter", "--target", str(self.pid), "--net", "--mount", "--pid"]

    def run(self, *command):
        subprocess.run([*self.enter, *command], env=self.environment, check=True)

    def start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.Popen([*self.enter, *command], env=self.environment, **quiet)

    def listens_on(self, port):
        found = subprocess.check_output([*self.enter, "ss", "-Hltn", f"sport = :{port}"])
        return bool(found)

    def kill(self):
        """As a power cut does."""
        self._holder.kill()
        self._holder.wait()
        self._holder.stdout.close()


class Cluster:
    def __init__(self, project):
        project.environment |= {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "3000",
            "RAY_health_check_failure_threshold": "3",
        }
        self.project, self.workers = project, []
        self.head = Host(project.environment)
        self.head.run("ip", "link", "add", "switch", "type", "bridge")
        self.head.run("ip", "address", "add", f"{HEAD}/24", "dev", "switch")
        self.head.run("ip", "link", "set", "switch", "up")
        temp = f"--temp-dir=/dev/shm/ray{secrets.token_hex(3)}"
        self.head.run("mount", "-t", "tmpfs", "tmpfs", "/dev/shm")
        options = ["--num-cpus=0", "--num-gpus=0", "--include-dashboard=false", temp]
        self.head.start(*NODE, "--head", f"--node-ip-address={HEAD}", *options)
        wait_for(lambda: self.head.listens_on(6379))

    def add_worker(self, name, cpus=1, gpus=0):
        """It sees neither the project nor any other host's files."""
        number = len(self.workers) + 2
        hidden = ["/dev/shm", self.project.folder.parent]
        host = Host(self.project.environment | {"NODE": name}, hidden)
        self.workers.append(host)
        link = [
            "link",
            "add",
            f"to{number}",
            "type",
            "veth",
            "peer",
            "eth0",
            "netns",
            str(host.pid),
        ]
        subprocess.run(
            ["nsenter", "--target", str(self.head.pid), "--net", "ip", *link], check=True
        )
        self.head.run("ip", "link", "set", f"to{number}", "master", "switch", "up")
        host.run("ip", "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        own = [f"--node-ip-address=10.77.0.{number}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"]
        host.start(*NODE, f"--address={ADDRESS}", *own)
        # Its port opens before the head knows of it, so ask the head.
        self.head.run("timeout", "200", sys.executable, "-c", AWAIT_NODES, ADDRESS, str(number))
        return host

    def sweeper(self, *arguments):
        inside = [*self.head.enter, f"--wdns={self.project.folder}"]
        return self.project.start(*arguments, "--address", ADDRESS, before=inside)

    def shut_down(self):
        for host in (*self.workers, self.head):
            host.kill()
