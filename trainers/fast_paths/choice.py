"""Chooses a run's path. On a GPU that rests on a check, whose verdicts are kept."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import torch
from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import TypeAdapter, ValidationError

from sweeper.store.content import digest_of
from trainers.config import Config
from trainers.engine.hardware import cpu_precision
from trainers.fast_paths.check import UNTRIED, Data, Verdict, check, fastest
from trainers.fast_paths.paths import FastPath, paths_for

VERDICTS = TypeAdapter(list[Verdict], config={"ser_json_inf_nan": "constants"})


def choose_path(
    config: Config, runs: int, data: Data, device: torch.device, earlier: str | None
) -> tuple[FastPath, str | None]:
    """Returns the path, and what to tell the user of it.

    `earlier` is the precision of the study's finished runs, which `auto` keeps where it can.
    """
    if device.type == "cuda":
        return among(kept_verdicts(config, runs, data, device), config, earlier)
    if (precision := config.train.precision) == "auto":
        return FastPath("fp32" if earlier == "fp32" else cpu_precision(), fused=True), None
    return FastPath(precision, fused=True), None


def among(verdicts: list[Verdict], config: Config, earlier: str | None) -> tuple[FastPath, str]:
    """A setting that is not `auto` holds, even on a path that failed."""
    train = config.train
    allowed = [
        verdict
        for verdict in verdicts
        if train.precision in ("auto", verdict.path.precision)
        and train.cuda_graph in ("auto", verdict.path.graph)
    ]
    alike = [verdict for verdict in allowed if verdict.path.precision == earlier]
    path = fastest(alike) or fastest(allowed) or allowed[0].path
    failed = [
        f" Its check failed in {verdict.path}: {verdict.problem}."
        for verdict in allowed
        if verdict.problem not in (None, UNTRIED)
    ]
    return path, f"The GPU trains in {path}.{''.join(failed)}"


def kept_verdicts(
    config: Config, runs: int, data: Data, device: torch.device, again: bool = False
) -> list[Verdict]:
    file = _file(config, runs, device)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):  # so that workers agree, and check once
            if not again:
                with suppress(FileNotFoundError, ValidationError):
                    return VERDICTS.validate_json(file.read_bytes())
            verdicts = check(config, runs, data, device)
            # Where even plain steps fail, the fault is the config's or the moment's.
            if not (verdicts[0].problem or any(own.is_passing for own in verdicts)):
                file.write_bytes(VERDICTS.dump_json(verdicts))
            return verdicts
    except OSError:  # A cluster's home folder may be read-only.
        return check(config, runs, data, device)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def _file(config: Config, runs: int, device: torch.device) -> Path:
    software = [version("sweeper"), torch.__version__, torch.backends.cudnn.version()]
    images = config.data.model_dump(include={"image_size", "channels"})
    network = [config.method.name, config.model.model_dump(mode="json"), images]
    paths = list(map(str, paths_for(config, runs)))
    key = digest_of([device_name(device), software, network, paths])[:16]
    return user_cache_path("sweeper") / "checks" / f"{key}.json"
