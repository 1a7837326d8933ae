import inspect
import re
from functools import partial

import pytest

from tests.project import Project
from tests.warm_servers import WarmServer

HEAVY = re.compile(r"torch|uda|trial\.steps|trainers/|test_(shipped|manual|worker|groups)|example")
"""Other tests get fork servers without PyTorch, which fork several times as fast."""


QUICK = re.compile(
    r"tests/(study|report|planning|program|store|execution/test_|sandbox/test_by_hand|"
    r"trainers/(data|losses|models|validators|engine/test_(fused|gradients)))"
)
SLOW = re.compile(
    r"imports|page|everywhere|compiled|intervals_cover|"
    r"test_(groups|seed_rounds|search|gpus|identity|figures|backbones|format1|paper)"
)


def pytest_collection_modifyitems(items):
    for item in items:
        if QUICK.match(item.nodeid) and not SLOW.search(item.nodeid):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def warm_servers(request, monkeypatch):
    if not request.node.get_closest_marker("cold"):
        is_heavy = bool(HEAVY.search(inspect.getsource(request.function) + request.node.nodeid))
        taken = partial(WarmServer.taken, is_heavy=is_heavy)
        monkeypatch.setattr("sweeper.sandbox.sandbox.ForkServer", taken)


@pytest.fixture
def project(tmp_path, monkeypatch, request):
    folder = tmp_path / "my projéct"
    folder.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("SWEEPER_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("NOTES", str(folder / "notes"))
    made = Project(folder, real_ray=bool(request.node.get_closest_marker("real_ray")))
    yield made
    for process in made.processes():
        process.kill()
