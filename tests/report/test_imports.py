"""A report imports only what it needs: most of a short command's time goes on imports."""

import subprocess
import sys

from sweeper.report.terminal import Overview
from tests.report.studies import make, noise


def imported(script):
    script = f"import sys\n{script}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    return set(done.stdout.decode().splitlines()[-1].split())


NEVER = {"sklearn", "optuna", "torch", "ray"}


def test_a_stored_overview_prints_the_same_without_pandas():
    variants = {"a": {}, "b": {"v": 1}}
    overview = make(lambda c, seed: noise(c, seed), variants=variants, seeds=3).overview
    assert Overview.model_validate_json(overview.model_dump_json()) == overview
    script = f"""
import rich
from sweeper.commands.report import Overview, print_overview
print_overview(Overview.model_validate_json({overview.model_dump_json()!r}), rich.get_console())"""
    assert not imported(script) & {*NEVER, "matplotlib", "pandas", "scipy", "statsmodels"}


def test_the_report_of_a_grid_imports_nothing_needless(tmp_path):
    script = f"""
from pathlib import Path
from sweeper.report.write import write_report
from tests.report.studies import make
results = make(lambda c, s: c["x"] * s, grid={{"x": [1, 2], "y": [1, 2]}}, seeds=2)
write_report(results, Path({str(tmp_path)!r}))"""
    assert not imported(script) & NEVER
