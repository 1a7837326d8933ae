"""These tests fail when a new release of Ray moves a private name that sweeper uses."""

import inspect
import re

import ray
from ray._private import node, ray_constants
from ray.tune.execution.tune_controller import TuneController

from sweeper.execution.ray import private_api
from tests.project import REPOSITORY


def test_the_start_that_is_patched_still_goes_through_those_names():
    source = inspect.getsource(node.Node)
    assert all(f"self.{name}(" in source for name in private_api.UNWANTED_SERVICES)
    with private_api.isolated_start():
        assert ray_constants.ENABLE_RAY_CLUSTER is False
        assert node.Node.start_api_server(None) is None
    (option,) = private_api.temp_folder_option("")
    assert f'"{option}"' in inspect.getsource(ray.init)


def test_the_controller_still_has_the_attributes_that_are_used():
    used = set(re.findall(r"controller\.(_\w+)", inspect.getsource(private_api)))
    made = re.findall(r"self\.(_\w+)(?::.*)? = ", inspect.getsource(TuneController.__init__))
    assert len(used) == 4 and used <= set(made)


def test_no_other_file_uses_a_private_name_of_ray_or_optuna():
    private = re.compile(r"\b(ray|tune|optuna|\w*controller)(\.\w+)*\._[a-z]|\b_temp_dir")
    files = (REPOSITORY / "sweeper").rglob("*.py")
    assert [path.name for path in files if private.search(path.read_text())] == ["private_api.py"]
