"""A report imports only what it needs: most of a short command's time goes on imports."""

import subprocess
import sys


def imported(script):
    script = f"import sys\nfrom tests.report.studies import make\n{script}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    return set(done.stdout.decode().splitlines()[-1].split())


NEVER = {"sklearn", "optuna", "torch", "ray"}


def test_the_terminal_imports_nothing_slow():
    script = """
import rich
from sweeper.report.terminal import print_results
search = {"space": {"x": [1, 2]}, "trials": 2}
variants = {"a": {}, "b": {"v": 1}}
results = make(lambda c, s: c["x"] * s, [{"x": 1}, {"x": 2}], search=search, variants=variants)
print_results(results, rich.get_console())"""
    assert not imported(script) & {*NEVER, "matplotlib", "pandas", "scipy.stats", "statsmodels"}


def test_the_report_of_a_grid_imports_nothing_needless(tmp_path):
    script = f"""
from pathlib import Path
from sweeper.report.write import write_report
results = make(lambda c, s: c["x"] * s, grid={{"x": [1, 2], "y": [1, 2]}}, seeds=2)
write_report(results, Path({str(tmp_path)!r}))"""
    assert not imported(script) & NEVER
