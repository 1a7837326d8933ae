"""Static checks of the files in deploy/."""

import re
import shlex

import yaml
from typer.main import get_command

from sweeper.cli import app
from tests.project import REPOSITORY


def test_the_slurm_script_uses_options_that_ray_has():
    from ray.scripts.scripts import start

    known = {option for parameter in start.params for option in parameter.opts}
    script = (REPOSITORY / "deploy/slurm.sh").read_text()
    starts = re.findall(r'(?:ray start|"\$\{start\[@\]\}"|\n +(?=--))(.*)', script)
    used = set(re.findall(r"--[a-z-]+", " ".join(starts)))
    assert {"--head", "--address", "--min-worker-port"} <= used <= known


def test_the_ray_job_has_the_pinned_ray_and_a_command_that_parses():
    from ray import __version__

    job = yaml.safe_load((REPOSITORY / "deploy/rayjob.yaml").read_text())["spec"]
    assert job["rayClusterSpec"]["rayVersion"] == __version__
    _, name, *arguments = shlex.split(job["entrypoint"])
    assert get_command(app).commands[name].make_context(name, arguments).params["address"] == "auto"
