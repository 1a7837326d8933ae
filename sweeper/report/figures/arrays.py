"""These functions read the arrays that runs kept, and trust nothing about the files."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sweeper.text import printable

DAMAGED = (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error)


class Unusable(Exception):
    """This says why a figure cannot be drawn from a run's file."""


def load(path: Path, dimensions: dict[str, int]) -> dict[str, np.ndarray]:
    """Reads these numeric arrays, each with a row a sample, and `classes` if the file has them."""
    try:
        # Without pickle, opening someone's results cannot run their code.
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = {name: stored[name] for name in dimensions}
            names = {"classes": stored["classes"].ravel()} if "classes" in stored else {}
    except DAMAGED as error:
        raise Unusable(f"{path.name} cannot be read: {printable(str(error))}") from None
    for name, array in arrays.items():
        if array.ndim != dimensions[name] or array.dtype.kind not in "biuf":
            raise Unusable(f"{path.name}: {name} must be numbers in {dimensions[name]} dimensions")
    if len({len(array) for array in arrays.values()}) > 1:
        raise Unusable(f"{path.name}: its arrays differ in length")
    return arrays | names


def class_names(arrays: dict[str, np.ndarray], classes: Sequence[int]) -> list[str]:
    names = arrays.get("classes", np.empty(0))
    return [printable(str(names[c] if 0 <= c < len(names) else c)) for c in classes]
