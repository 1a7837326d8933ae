"""This times a script's study through each command, on few runs, many runs and a long file.

python -m benchmarks.scripts [RUNS ...]      # default: 10 3000
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import SWEEPER, timed

# A shell script starts in a millisecond, so that the times are sweeper's.
SCRIPT = """
echo epoch,val_acc,test_acc > log.csv
awk -v rows="$ROWS" -v x="$2$4" 'BEGIN {
    srand(x); for (e = 1; e <= rows; e++) print e "," rand() "," rand() }' >> log.csv
cat config.yaml > /dev/null
"""
STUDY = """
command: [sh, train.sh, "{{args}}"]
config_file: config.yaml
env: {{ROWS: "{rows}"}}
metrics_from: log.csv
grid: {{x: {{from: 1, to: {values}}}, {axes}}}
require: [x > 0]
step: epoch
derived: {{gap: val_acc - test_acc}}
metric: {{name: test_acc, mode: max, at: {{name: val_acc, mode: max}}}}
keep_best: 1
"""


def row(name: str, values: int, axes: str, rows: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.sh").write_text(SCRIPT)
        Path(folder, "config.yaml").write_text("dataset: a\n")
        (study := Path(folder, "study.yaml")).write_text(
            STUDY.format(values=values, axes=axes, rows=rows)
        )
        where, times = (study, "--results", Path(folder, "results")), []
        for command in ("run", "run", "plan", "status", "best", "report"):
            if command == "report":
                Path(folder, "results/study/.contents").unlink()  # so that it is drawn again
            times.append(timed(*SWEEPER, command, *where))
    cells = [name, *(f"{own.seconds:.1f}" for own in times), f"{times[0].driver_megabytes:.0f} MB"]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="*", default=[10, 3000])
    print("| Study | `run` | `run` again | `plan` | `status` | `best` | `report` | Driver |")
    print("|---" * 8 + "|")
    for runs in parser.parse_args().runs:
        axes = "dataset: [a, b], fold: [0, 1, 2, 3, 4]"
        print(row(f"{runs:,} runs of 20 rows", runs // 10, axes, 20), flush=True)
    print(row("One run of a million rows", 1, "", 10**6))
