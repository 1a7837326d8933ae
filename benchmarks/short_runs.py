"""Short runs of a user's torch function, under sweeper, Optuna and Tune, from a cold command.

python -m benchmarks.short_runs
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.timing import SWEEPER, timed
from sweeper.execution.machine import this_machine

RUNS = 50
TRAINER = """
import torch

def train(config, trial=None):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = torch.randn(256, 32)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.parameters(), config["lr"])
    for _ in range(200):
        optimizer.zero_grad()
        loss = (model(rows).squeeze() - rows.sum(1)).square().mean()
        loss.backward()
        optimizer.step()
    return {"score": loss.item()}
"""
STUDY = f"""
trainer: train.py:train
metric: {{name: score, mode: min}}
search:
  space: {{lr: {{low: 1e-4, high: 1e-1, log: true}}}}
  sampler: random
  trials: {RUNS}
  confirm: {{seeds: 0}}
"""
OPTUNA = """
import optuna, subprocess, sys

def objective(trial):
    lr = trial.suggest_float("lr", 1e-4, 1e-1, log=True)
    code = f"from train import train; print(train({{'lr': {lr}}})['score'])"
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=sys.path[0]))

study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
study.optimize(objective, int(sys.argv[1]), n_jobs=int(sys.argv[2]))
"""


def seconds(folder: Path) -> dict[str, float]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {"train.py": TRAINER, "study.yaml": STUDY, "search.py": OPTUNA}.items():
        (folder / name).write_text(text)
    study = [*SWEEPER, "run", folder / "study.yaml", "--results"]
    stock = [sys.executable, "-m", "benchmarks.stock_tune"]
    commands = {
        "sweeper": [*study, folder / "results"],
        "Optuna": [sys.executable, folder / "search.py", RUNS, this_machine().cpus],
        "reuse_modules": [*study, folder / "reused", "--set=reuse_modules=true"],
        "Tune": [*stock, "function", "--runs", RUNS, "--folder", folder],
    }
    return {name: timed(*command).seconds for name, command in commands.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, taken in seconds(Path(scratch)).items():
            print(f"{name}: {taken:.1f} s")
