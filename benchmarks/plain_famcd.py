"""FAMCD as the paper's steps read, in plain PyTorch: the yardstick for speed and for gradients.

It shares no code with `trainers`. Every update has a forward and a backward pass of its own
through all the networks. `tuned` adds the usual switches: channels-last, fused Adam, and bf16
autocast where the device computes that natively.
"""

import gzip
import math
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

CLASSES = 10
WIDTH, SIDE, BATCH, RATE, WARMUP_SHARE = 8, 16, 64, 2e-3, 300 / 1874  # the `cpu` profile


def make_encoder(width: int) -> nn.Sequential:
    encoder, previous = nn.Sequential(), 3
    for position, multiple in enumerate((1, 1, 2, 2, 4, 4, 8)):
        layer = nn.Conv2d(previous, multiple * width, 3, padding=1)
        weight = nn.init.kaiming_normal_(layer.weight.data, nonlinearity="relu")
        if position:
            weight.mul_(0.5).add_(nn.init.dirac_(torch.empty_like(weight)))
        layer.bias = nn.Parameter(torch.zeros(multiple * width))
        encoder.append(layer).append(nn.ReLU())
        if position % 2:
            encoder.append(nn.MaxPool2d(2))
        previous = multiple * width
    return encoder.append(nn.BatchNorm2d(previous)).append(nn.Flatten())


def make_head(width: int, side: int) -> nn.Sequential:
    features, first, second = 8 * width * (side // 8) ** 2, 32 * width, 16 * width
    return nn.Sequential(
        nn.Dropout(0.5),
        nn.Linear(features, first),
        nn.ReLU(),
        nn.BatchNorm1d(first),
        nn.Linear(first, second),
        nn.ReLU(),
        nn.Linear(second, CLASSES),
    )


class PlainFamcd(nn.Module):
    def __init__(
        self,
        lambda_fa: float,
        lambda_h: float,
        *,
        width: int = WIDTH,
        side: int = SIDE,
        generator_steps: int = 4,
        tuned: bool = False,
        device: str = "cpu",
    ) -> None:
        super().__init__()
        self.lambda_fa, self.lambda_h, self.generator_steps = lambda_fa, lambda_h, generator_steps
        self.tuned, self.device = tuned, device
        native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
        self.autocasts = tuned and (native or device != "cpu")
        self.encoder = make_encoder(width)
        self.heads = nn.ModuleList([make_head(width, side), make_head(width, side)])
        layout = torch.channels_last if tuned else torch.contiguous_format
        self.to(device, memory_format=layout)  # type: ignore[call-overload]
        self.encoder_optimizer = self._adam(self.encoder)
        self.head_optimizer = self._adam(self.heads)

    def _adam(self, part: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(part.parameters(), RATE, (0.5, 0.999), fused=self.tuned or None)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features, and each head's logits."""
        with torch.autocast(self.device, dtype=torch.bfloat16, enabled=self.autocasts):
            features = self.encoder(images)
            one, other = (head(features) for head in self.heads)
        return features.float(), one.float(), other.float()

    def step(self, source: Tensor, labels: Tensor, target: Tensor, warmup: bool = False) -> None:
        # Step 1 (Eq. 1)
        source_features, *source_logits = self(source)
        target_features, *target_logits = self(target)
        self.descend(
            classification(source_logits, labels)
            + self.lambda_fa * F.l1_loss(source_features, target_features)
            - self.lambda_h * (entropy(target_logits[0]) + entropy(target_logits[1])) / 2,
            [self.encoder_optimizer, self.head_optimizer],
        )
        if warmup:
            return
        # Step 2 (Eq. 6)
        self.descend(
            classification(self(source)[1:], labels) - discrepancy(*self(target)[1:]),
            [self.head_optimizer],
        )
        # Step 3 (Eq. 9)
        for _ in range(self.generator_steps):
            self.descend(discrepancy(*self(target)[1:]), [self.encoder_optimizer])

    def descend(self, loss: Tensor, optimizers: list[torch.optim.Optimizer]) -> None:
        self.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        _, one, other = self(images)
        return (one.softmax(1) + other.softmax(1)).argmax(1)


def classification(logits: list[Tensor], labels: Tensor) -> Tensor:
    return F.cross_entropy(logits[0], labels) + F.cross_entropy(logits[1], labels)


def entropy(logits: Tensor) -> Tensor:
    shares = logits.softmax(1).mean(0)
    return -(shares * (shares + 1e-20).log()).sum() / math.log(CLASSES)


def discrepancy(one: Tensor, other: Tensor) -> Tensor:
    return F.l1_loss(one.softmax(1), other.softmax(1))


def _scaled(pixels: np.ndarray) -> Tensor:
    images = torch.from_numpy(np.ascontiguousarray(pixels, np.float32))
    images = F.interpolate(images, SIDE, mode="bilinear", antialias=True)
    return (images / 127.5 - 1).expand(-1, 3, -1, -1)


@cache
def read_svhn(folder: Path) -> tuple[Tensor, Tensor]:
    from scipy.io import loadmat

    arrays = loadmat(folder / "train_32x32.mat")
    digits = arrays["y"][:, 0].astype(np.int64) % 10
    return _scaled(arrays["X"].transpose(3, 2, 0, 1)), torch.from_numpy(digits)


@cache
def read_mnist(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    pixels, digits = (
        np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8)
        for kind in ("images-idx3", "labels-idx1")
        for path in [folder / "MNIST" / "raw" / f"{split}-{kind}-ubyte.gz"]
    )
    return _scaled(pixels[16:].reshape(-1, 1, 28, 28)), torch.tensor(digits[8:].astype(np.int64))


def train(
    lambda_fa: float,
    lambda_h: float,
    seed: int,
    data_dir: str | Path,
    iterations: int,
    tuned: bool = False,
) -> float:
    """One run of the `cpu` profile on SVHN → MNIST, and its accuracy in percent.

    The data is decoded once a process.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    source, labels = (part.to(device) for part in read_svhn(Path(data_dir)))
    target = read_mnist(Path(data_dir), "train")[0].to(device)
    torch.manual_seed(seed)
    model = PlainFamcd(lambda_fa, lambda_h, tuned=tuned, device=device)
    per_epoch = min(len(source), len(target)) // BATCH
    for iteration in range(iterations):
        if not (start := iteration % per_epoch * BATCH):
            source_order, target_order = torch.randperm(len(source)), torch.randperm(len(target))
        for optimizer in (model.encoder_optimizer, model.head_optimizer):
            optimizer.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - iteration / iterations))
        rows, others = source_order[start : start + BATCH], target_order[start : start + BATCH]
        is_warmup = iteration < round(WARMUP_SHARE * iterations)
        model.step(source[rows], labels[rows], target[others], is_warmup)
    model.eval()
    images, truth = read_mnist(Path(data_dir), "t10k")
    predictions = torch.cat([model.predict(part.to(device)).cpu() for part in images.split(256)])
    return 100 * float((predictions == truth).double().mean())
