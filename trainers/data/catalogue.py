"""Finds the data set that `data.source` or `data.target` names."""

from pathlib import Path

from sweeper.errors import suggestion
from trainers.data.dataset import Dataset, DatasetError
from trainers.data.digits import DIGITS
from trainers.data.folders import data_folder
from trainers.data.image_folder import ImageFolder

OFFICE31 = {"amazon": "Amazon", "dslr": "DSLR", "webcam": "Webcam"}
NAMES = [*DIGITS, *OFFICE31]


def find_dataset(name: str) -> Dataset:
    if name in DIGITS:
        return DIGITS[name]
    if name in OFFICE31:
        return _office31(name)
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        guess = suggestion(name, NAMES)
        raise DatasetError(f"there is no folder {folder}, and no data set named {name}{guess}")
    return ImageFolder(folder, folder.name)


def _office31(domain: str) -> Dataset:
    folder = data_folder() / "office31" / domain / "images"
    if not folder.is_dir():
        raise DatasetError(
            "Office-31 (Saenko et al., 2010) is not downloaded automatically. Unpack it so that "
            f"{folder} holds a folder for each class, or set SWEEPER_DATA to where office31/ is."
        )
    return ImageFolder(folder, OFFICE31[domain])
