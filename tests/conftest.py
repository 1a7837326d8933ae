import pytest

from tests.project import Project
from tests.warm_servers import WarmServer


@pytest.fixture(autouse=True)
def warm_servers(request, monkeypatch):
    if not request.node.get_closest_marker("cold"):
        monkeypatch.setattr("sweeper.sandbox.sandbox.ForkServer", WarmServer.taken)


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my projéct"
    folder.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("SWEEPER_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("NOTES", str(folder / "notes"))
    made = Project(folder)
    yield made
    for process in made.processes():
        process.kill()
