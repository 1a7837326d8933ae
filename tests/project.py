"""A user's folder, and the real command line run in it."""

import csv
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from sweeper.commands.sweeps import open_sweep
from sweeper.store.runs import Store
from sweeper.study.load import load_study

REPOSITORY = Path(__file__).parents[1]
SWEEPER = str(Path(sys.executable).with_name("sweeper"))
HEAD = "trainer: train.py:train\nmetric: {name: score, mode: max}\n"
NOTING = """
import json, os, time
from pathlib import Path

def note(*what):
    with open(os.environ["NOTES"], "a") as notes:
        notes.write(json.dumps(what) + "\\n")

def flag(name):
    return os.path.exists(os.path.join(os.environ["XDG_CACHE_HOME"], name))
"""
SQUARE = """
def train(config, trial):
    note(config["x"], trial.seed)
    return {"score": config["x"] ** 2 + trial.seed}
"""


class Project:
    def __init__(self, folder, real_ray=False):
        """With `real_ray`, every command is a process of its own, as at a terminal."""
        self.folder, self.real_ray = folder, real_ray
        self.store = Store(folder / "results")
        self.notes_file = folder / "notes"
        self.environment = os.environ | {"NOTES": str(folder / "notes"), "PROJECT": str(folder)}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def flag(self, name):
        """A trainer sees it with `flag(name)`. It lies in a cache, so no run depends on it."""
        path = Path(self.environment["XDG_CACHE_HOME"], name)
        path.parent.mkdir(exist_ok=True)
        path.touch()
        return path

    def trainer(self, text=SQUARE):
        """It can call `note(...)`, to tell the test what really ran."""
        return self.write("train.py", NOTING + textwrap.dedent(text))

    def study(self, text, head=HEAD):
        return self.write("study.yaml", head + textwrap.dedent(text))

    def start(self, *arguments, before=()):
        return subprocess.Popen(
            [*before, SWEEPER, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def sweeper(self, *arguments, code=0, before=()):
        if self.real_ray or before:
            return finish(self.start(*arguments, before=before), code)
        from tests.without_ray import command_line

        exit_code, output = command_line(self, list(map(str, arguments)))
        assert exit_code == code, output
        return output

    def run(self, *arguments, code=0):
        return self.sweeper("run", "study.yaml", *arguments, code=code)

    def counts(self, command, *arguments):
        return json.loads(
            self.sweeper(command, "study.yaml", "--json", *arguments).splitlines()[-1]
        )

    def sweep(self, *overrides, profile=None, accept_code=False):
        loaded = load_study(self.folder / "study.yaml", profile, overrides)
        return open_sweep(loaded, self.store, lambda _: False, accept_code)

    def run_ids(self, *overrides):
        with self.sweep(*overrides) as sweep:
            return sweep.plan().run_ids

    def keys(self, *overrides):
        with self.sweep(*overrides) as sweep:
            return list(sweep.source.runs)

    def reasons(self, *overrides):
        """Why runs are missing, as `sweeper plan` says."""
        return self.counts("plan", *(f"--set={one}" for one in overrides))["reasons"]

    def scores(self, report="results/study"):
        return [float(row["score"]) for row in self.table(report=report)]

    def table(self, name="trials", report="results/study"):
        with (self.folder / report / f"{name}.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def notes(self, clear=False):
        path = self.notes_file
        lines = path.read_text().splitlines() if path.exists() else []
        if clear:
            path.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]

    def results(self, plan):
        from sweeper.report.results import Results

        return Results(plan, self.store.records_of(plan), self.store.files)

    def records(self):
        return list(self.store.records(self.store.run_ids()).values())

    def processes(self):
        """All that a command started here has left, found by the variable that they inherit."""
        found = psutil.process_iter(["environ", "status"])
        return [
            process
            for process in found
            if (process.info["environ"] or {}).get("PROJECT") == str(self.folder)
            and process.info["status"] != psutil.STATUS_ZOMBIE
        ]


def tree_of(folder):
    """The content of each file, and the target of each link."""
    paths = (above / name for above, _, names in folder.walk() for name in names)
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in paths
    }


def finish(process, code):
    output, _ = process.communicate(timeout=400)
    assert process.returncode == code, output
    return output


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
