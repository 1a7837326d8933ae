"""The yardstick: a sweep under Ray Tune as it comes, with reused workers.

python -m benchmarks.stock_tune trivial --runs 1000
python -m benchmarks.stock_tune function --runs 50 --folder FOLDER_OF_TRAIN_PY
python -m benchmarks.stock_tune famcd --points '[[0.25, 0.5]]' [--tuned] [--optuna]
"""

import argparse
import json
import os
import tempfile
from importlib import import_module
from typing import Any

from sweeper.execution.machine import this_machine
from sweeper.execution.ray.session import private_ray

WEIGHTS = ("lambda_fa", "lambda_h")


def trivial(config: dict[str, Any]) -> dict[str, float]:
    return {"score": config["x"]}


def function(config: dict[str, Any]) -> dict[str, float]:
    return import_module("train").train(config)


def famcd(config: dict[str, Any]) -> dict[str, float]:
    from benchmarks.plain_famcd import train

    return {"score": train(**config)}


def famcd_sweep(args: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the space, and the settings under which Tune tries exactly the given points."""
    from ray import tune
    from ray.tune.search.basic_variant import BasicVariantGenerator

    from trainers.data.folders import data_folder

    points = [dict(zip(WEIGHTS, point, strict=True)) for point in args.points]
    space: dict[str, Any] = {name: tune.uniform(0, 1) for name in WEIGHTS}
    space |= {"seed": args.seed, "data_dir": str(data_folder())}
    space |= {"iterations": args.iterations, "tuned": args.tuned}
    if args.optuna:
        from ray.tune.search.optuna import OptunaSearch

        searcher = OptunaSearch(points_to_evaluate=points)
    else:
        searcher = BasicVariantGenerator(points_to_evaluate=points)
    return space, {"search_alg": searcher, "num_samples": len(points)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["trivial", "function", "famcd"])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--folder", default=os.getcwd())  # noqa: PTH109
    parser.add_argument("--points", type=json.loads, default=[[0.25, 0.5]])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--iterations", type=int, default=1874)
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--optuna", action="store_true")
    args = parser.parse_args()
    os.environ |= {"TUNE_DISABLE_AUTO_INIT": "1", "PYTHONPATH": args.folder}

    with private_ray(this_machine()), tempfile.TemporaryDirectory() as scratch:
        from ray import tune

        if args.work == "trivial":
            work, space, settings = trivial, {"x": tune.grid_search(range(args.runs))}, {}
        elif args.work == "function":
            work, space = function, {"lr": tune.loguniform(1e-4, 1e-1)}
            settings = {"num_samples": args.runs}
        else:
            work, (space, settings) = famcd, famcd_sweep(args)
        results = tune.Tuner(
            work,
            param_space=space,
            tune_config=tune.TuneConfig(mode="max", metric="score", reuse_actors=True, **settings),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0),
        ).fit()
        if results.errors:
            raise results.errors[0]


if __name__ == "__main__":
    main()
