"""This translates a Weights & Biases sweep into a study, and names what it cannot translate."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweeper.commands.init_script import (
    SEED,
    Draft,
    defaults_in,
    guess_metric,
    own_python,
    project_with,
    sources_of,
)
from sweeper.errors import BadInput
from sweeper.study.load import plain
from sweeper.study.yaml_text import read_yaml

USUAL_COMMAND = ["${env}", "${interpreter}", "${program}", "${args}"]
UNUSED = ("name", "description", "project", "entity")
KNOWN = ("program", "command", "method", "metric", "parameters", "early_terminate", "run_cap")
TRIALS = 20


def translate(path: Path) -> Draft:
    sweep = plain(read_yaml(path))
    if not isinstance(sweep, dict) or not isinstance(sweep.get("parameters"), dict):
        raise BadInput(f"{path} is no W&B sweep: it has no parameters")
    notes = [f"Not translated: {key}." for key in sweep if key not in (*KNOWN, *UNUSED)]
    config, space = {}, {}
    for key, parameter in _parameters(sweep["parameters"], ""):
        if "value" in parameter:
            config[key] = parameter["value"]
        elif (dimension := _dimension(key, parameter, notes)) is not None:
            space[key] = dimension
    command = _command(sweep, [*config, *space], notes, path)
    words = [word for word in command if "{" not in word]
    is_here = all(Path(word).exists() for word in words if word.endswith(".py"))
    sources = sources_of(project_with(words), words) if is_here else []
    seed = min(filter(SEED.fullmatch, defaults_in(sources)), key=len, default=None)
    if seed and not any(map(SEED.fullmatch, [*config, *space])):
        command.append(f"--{seed}={{seed}}")
    study: dict[str, Any] = {"command": command, "env": {"WANDB_MODE": "offline"}}
    study |= {"config": config} if config else {}
    study |= _sweep_block(sweep, space, notes)
    if isinstance(metric := sweep.get("metric"), dict) and "name" in metric:
        mode = "max" if metric.get("goal") == "maximize" else "min"
        study["metric"] = {"name": metric["name"], "mode": mode}
        notes += [f"Not translated: metric.{key}." for key in metric.keys() - {"name", "goal"}]
    else:
        guessed, more = guess_metric(sources)
        study, notes = study | guessed, notes + more
    notes.append(
        "Settings reach the script as arguments, and not through wandb.config. Metrics are read "
        "from the summary that wandb prints at its end, so curves and pruning need patterns or "
        "metrics_from."
    )
    return study, notes


def _parameters(block: dict[str, Any], prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, parameter in block.items():
        if not isinstance(parameter, dict):
            raise BadInput(f"parameters.{prefix}{name} must have a value, values or a range")
        if isinstance(parameter.get("parameters"), dict):
            yield from _parameters(parameter["parameters"], f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", parameter


def _dimension(key: str, parameter: dict[str, Any], notes: list[str]) -> Any:
    if "values" in parameter:
        notes += [f"Not translated: the probabilities of {key}."] * ("probabilities" in parameter)
        return parameter["values"]
    low, high, step = parameter.get("min"), parameter.get("max"), parameter.get("q", 1)
    kind = parameter.get("distribution") or (
        "int_uniform" if type(low) is type(high) is int else "uniform"
    )
    if isinstance(low, int | float) and isinstance(high, int | float):
        match kind:
            case "int_uniform":
                return {"low": int(low), "high": int(high)}
            case "uniform":
                return {"low": float(low), "high": float(high)}
            case "q_uniform":
                ends = (round(round(end / step) * step, 12) for end in (low, high))
                return dict(zip(("low", "high"), ends, strict=True)) | {"step": step}
            case "log_uniform_values":
                return {"low": float(low), "high": float(high), "log": True}
            case "log_uniform":
                return {"low": math.exp(low), "high": math.exp(high), "log": True}
            case "q_log_uniform_values" if type(step) is int:
                notes += [f"Not translated: q of {key}, which takes any whole number."] * (step > 1)
                return {"low": int(low), "high": int(high), "log": True}
    notes.append(f"Not translated: {key}, whose distribution is {kind}. It keeps its default.")
    return None


def _command(sweep: dict[str, Any], keys: list[str], notes: list[str], path: Path) -> list[str]:
    macros: dict[str, list[Any]] = {
        "${env}": [],
        "${interpreter}": [own_python()],
        "${program}": [sweep.get("program")],
        "${args}": [f"--{key}={{{key}}}" for key in keys],
        "${args_no_boolean_flags}": ["{args}"],
        "${args_no_hyphens}": [f"{key}={{{key}}}" for key in keys],
    }
    words = [w for word in sweep.get("command") or USUAL_COMMAND for w in macros.get(word, [word])]
    if None in words:
        raise BadInput(f"{path} names no program; add the script to it, as program: train.py")
    for macro in (word for word in words if "${" in str(word)):
        notes.append(f"Not translated: {macro}. Use {{args}}, config_file or env in its place.")
    return [str(word) for word in words if "${" not in str(word)]


def _sweep_block(sweep: dict[str, Any], space: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    method, stopping = sweep.get("method", "grid"), sweep.get("early_terminate")
    if method == "grid" or not space:
        notes += [
            f"Not translated: {k}, in a grid." for k in ("early_terminate", "run_cap") if k in sweep
        ]
        grid: dict[str, Any] = {}
        for key, own in space.items():
            if isinstance(own, list):
                grid[key] = own
            elif "step" in own or type(own["low"]) is int:
                grid[key] = {"from": own["low"], "to": own["high"], "step": own.get("step", 1)}
            else:
                raise BadInput(f"parameters.{key} is a range of floats, which a grid cannot list")
        return {"grid": grid}
    search = {"space": space, "sampler": "random" if method == "random" else "tpe"}
    search["trials"] = sweep.get("run_cap", TRIALS)
    notes += [f"The sweep has no run_cap, so the search has {TRIALS} trials."] * (
        "run_cap" not in sweep
    )
    notes += ["bayes became Optuna's tpe; gp is closer, and slower."] * (method == "bayes")
    if stopping:
        search["pruner"] = "asha"
        notes.append("early_terminate became the asha pruner, which chooses its own rungs.")
    if "seed" in sweep["parameters"]:
        search["confirm"] = {"seeds": 0}
    return {"search": search}
