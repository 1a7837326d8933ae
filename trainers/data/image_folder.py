"""Reads a folder of images, which has a subfolder for each class or else no labels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from trainers.data.dataset import Dataset, DatasetError, Decoded, Split
from trainers.data.folders import file_digest

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
CHUNK = 32


class ImageFolder(Dataset):
    def __init__(self, root: Path, title: str) -> None:
        self.root, self.title = root, title

    @cached_property
    def files(self) -> list[str]:
        """Returns the images' paths relative to the folder, in the data set's order."""
        try:
            files = list(_images_under(str(self.root)))
        except OSError as error:
            raise DatasetError(f"cannot list {self.root}: {error}") from error
        if not files:
            raise DatasetError(f"{self.root} holds no images ({', '.join(SUFFIXES)})")
        loose = [file for file in files if "/" not in file]
        if 0 < len(loose) < len(files):
            raise DatasetError(
                f"{self.root / loose[0]} lies beside the class folders, in none of them"
            )
        return files

    @cached_property
    def _sizes(self) -> Counter[str]:
        return Counter(file.partition("/")[0] for file in self.files if "/" in file)

    @property
    def classes(self) -> list[str]:
        return list(self._sizes)

    @property
    def class_sizes(self) -> list[int]:
        return list(self._sizes.values()) or [len(self.files)]

    def content(self, split: Split) -> object:
        try:
            return [[file, file_digest(f"{self.root}/{file}")] for file in self.files]
        except OSError as error:
            raise DatasetError(
                f"cannot read the image {error.filename}: {error.strerror}"
            ) from error

    def decode(self, split: Split, side: int, channels: int) -> Decoded:
        labels = torch.repeat_interleave(torch.tensor(self.class_sizes)) if self.classes else None
        chunks = read_images([self.root / file for file in self.files], side, channels)
        return Decoded(len(self.files), chunks, labels)


def read_images(paths: Sequence[Path], side: int, channels: int) -> Iterator[Tensor]:
    read = partial(_read_image, side=side, channels=channels)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in range(0, len(paths), CHUNK):
            yield torch.from_numpy(np.stack(list(pool.map(read, paths[start : start + CHUNK]))))


def _read_image(path: Path, side: int, channels: int) -> np.ndarray:
    try:
        with Image.open(path) as file:
            file.draft(None, (2 * side, 2 * side))  # a large JPEG decodes faster at a lower scale
            image = _opaque(_in_eight_bits(ImageOps.exif_transpose(file)))
            image = image.convert("RGB" if channels == 3 else "L")
    except Exception as error:  # each format's decoder has errors of its own
        raise DatasetError(f"cannot read the image {path} ({error})") from error
    return np.atleast_3d(np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)))


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Scales deeper pixels, which Pillow would clip. Floats beyond 0 to 1 fill the range."""
    if image.mode[0] not in "IF":
        return image
    pixels = np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)
    low, high = min(pixels.min(), 0), pixels.max()
    scales = [65535] if ";16" in image.mode else [255, 65535] if image.mode == "I" else [1, 255]
    top = next((scale for scale in scales if high <= scale and not low), high)
    return Image.fromarray(((pixels - low) * 255 / ((top - low) or 1)).round().astype(np.uint8))


def _opaque(image: Image.Image) -> Image.Image:
    """Puts a transparent picture on white, or on black if it is so light that it would vanish."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    seen = np.asarray(image.convert("L"))[np.asarray(image.getchannel("A")) > 0]
    background = "black" if seen.size and seen.min() > 200 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image)


def _images_under(folder: str, prefix: str = "") -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _images_under(entry.path, f"{prefix}{entry.name}/")
        elif entry.name.lower().endswith(SUFFIXES):
            yield prefix + entry.name
