"""./dev on a small checkout, with a pip that installs nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import REPOSITORY

VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def dev(tmp_path):
    shutil.copy(REPOSITORY / "dev", tmp_path)
    for name in ("requirements.lock", "pyproject.toml", "pip.py"):
        (tmp_path / name).touch()
    (tmp_path / ".python-version").write_text(f"{VERSION}\r\n")
    tools = tmp_path / "bin"
    tools.mkdir()
    for tool in ("dirname", "tr", "cat", "cksum"):
        (tools / tool).symlink_to(shutil.which(tool))
    another_python(tools / "python3")

    def run():
        command = ["./dev", "python", "-c", "import sys; print(sys.prefix)"]
        environment = {"PATH": str(tools), "HOME": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def another_python(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\necho 3.11\n")
    path.chmod(0o755)


def test_a_missing_python_is_named_with_a_way_to_get_it(dev, tmp_path):
    ended = dev()
    assert ended.returncode == 2
    assert f"uv python install {VERSION}" in ended.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    "place", [f"bin/python{VERSION}", f".pyenv/versions/{VERSION}.2/bin/python3"]
)
def test_an_environment_of_another_version_is_rebuilt(dev, tmp_path, place):
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / place).symlink_to(os.path.realpath(sys.executable))
    another_python(tmp_path / ".venv/bin/python")
    another_python(tmp_path / ".venv/bin/pip")
    assert Path(dev().stdout.strip()) == tmp_path / ".venv"
    assert dev().stderr == ""
