"""The yardstick: a grid under Ray Tune as it comes, with reused workers.

python -m benchmarks.stock_tune trivial --runs 1000
python -m benchmarks.stock_tune famcd --iterations 1874 [--tuned]
"""

import argparse
import json
import os
import tempfile
from typing import Any

from sweeper.execution.machine import this_machine
from sweeper.execution.ray.session import private_ray

LAMBDAS = [0, 0.25, 0.5, 0.75, 1]


def trivial(config: dict[str, Any]) -> dict[str, float]:
    return {"score": config["x"]}


def famcd(config: dict[str, Any]) -> dict[str, float]:
    from benchmarks.plain_famcd import train

    return {"score": train(**config)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["trivial", "famcd"])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--iterations", type=int, default=1874)
    parser.add_argument("--tuned", action="store_true")
    args = parser.parse_args()
    os.environ |= {"TUNE_DISABLE_AUTO_INIT": "1", "PYTHONPATH": os.getcwd()}  # noqa: PTH109

    with private_ray(this_machine()), tempfile.TemporaryDirectory() as scratch:
        from ray import tune

        if args.work == "trivial":
            space = {"x": tune.grid_search(range(args.runs))}
        else:
            from trainers.data.folders import data_folder

            space = {name: tune.grid_search(LAMBDAS) for name in ("lambda_fa", "lambda_h")}
            space |= {"seed": 0, "data_dir": str(data_folder())}
            space |= {"iterations": args.iterations, "tuned": args.tuned}
        results = tune.Tuner(
            trivial if args.work == "trivial" else famcd,
            param_space=space,
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0),
        ).fit()
        if results.errors:
            raise results.errors[0]
        if args.work == "famcd":
            cells = [
                (r.config["lambda_fa"], r.config["lambda_h"], r.metrics["score"]) for r in results
            ]
            print(json.dumps(cells))


if __name__ == "__main__":
    main()
