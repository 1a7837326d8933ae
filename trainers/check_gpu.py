"""Checks the shipped networks on random images, for `sweeper check-gpu`."""

from collections.abc import Iterator
from functools import partial

import torch

from trainers.config import Config
from trainers.data.batches import random_data
from trainers.fast_paths.choice import among, device_name, kept_verdicts
from trainers.planning.groups import group_limit

NETWORKS = {
    "FAMCD, paper size": {},
    "FAMCD, width 8": {
        "model": {"width": 8, "init": "identity"},
        "data": {"image_size": 16},
        "train": {"batch_size": 64},
    },
    "MPFAN's LeNet": {"method": {"name": "mpfan"}},
}


def check_gpu(device_type: str = "cuda") -> Iterator[str]:
    """Yields the lines of a Markdown table, and replaces the verdicts that were kept."""
    device = torch.device(device_type)
    libraries = f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
    yield f"{device_name(device)}, PyTorch {torch.__version__}, {libraries}\n"
    yield "| Network | Path | ms a step and run | Relative error | Verdict |\n|---|---|---|---|---|"
    for name, settings in NETWORKS.items():
        config = Config.model_validate(settings)
        size = config.data.channels, config.data.image_size, 20 * config.train.batch_size
        runs, data = group_limit(config, "cuda"), partial(random_data, *size)
        verdicts = kept_verdicts(config, runs, data, device, again=True)
        chosen, _ = among(verdicts, config, None)
        for own in verdicts:
            figures = ["" if f is None else f"{f:.3g}" for f in (own.milliseconds, own.error)]
            verdict = own.problem or ("agrees, and is used" if own.path == chosen else "agrees")
            yield f"| {' | '.join([name, str(own.path), *figures, verdict])} |"
