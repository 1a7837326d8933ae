"""Image folders, Office-31, searches and the Python API, small and large, from cold commands.

    python -m benchmarks.interfaces

Office-31 is left out unless it is in SWEEPER_DATA.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from benchmarks.timing import SWEEPER, timed
from trainers.data.folders import data_folder

FOLDERS = """
trainer: uda
config:
  method.name: source_only
  model: {name: famcd, width: 4}
  data: {source: ./source, target: ./target, image_size: 24}
  train: {iterations: 20, batch_size: 16}
metric: {name: target_accuracy, mode: max}
"""
OFFICE = """
trainer: uda
config:
  method.name: dann
  model: {name: timm, freeze_backbone: true}
  data: {source: dslr, target: webcam}
  train: {iterations: 200, batch_size: 48}
metric: {name: target_accuracy, mode: max}
"""
SEARCH = """
trainer: train.py:train
search: {space: {x: {low: -1.0, high: 1.0}, y: {low: 1, high: 9}, z: [a, b, c]}, trials: %d}
metric: {name: score, mode: max}
"""
TRAINER = """
def train(config, trial):
    return {"score": len(config["z"]) - config["x"] ** 2 / config["y"]}
"""
LOAD = "import sys, sweeper; sweeper.load(sys.argv[1], results=sys.argv[2]).summary"


def write_photos(folder: Path, count: int) -> None:
    noise = np.random.default_rng(0)
    for number in range(count):
        file = folder / ("source", "target")[number % 2] / f"class{number % 5}" / f"{number}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise.integers(256, size=(6, 8, 3), dtype="u1")).resize((320, 240)).save(
            file
        )


def studies(scratch: Path) -> Iterator[tuple[str, Path, str]]:
    for count in (300, 12_000):
        write_photos(folder := scratch / f"photos{count}", count)
        yield f"Image folders, {count:,} JPEG files", folder, FOLDERS
    if (office := data_folder() / "office31").exists():
        (scratch / "data" / "office31").symlink_to(office)
        yield "Office-31, D → W, frozen ResNet-18", scratch / "office", OFFICE
    for trials in (30, 600):
        yield f"A TPE search of {trials} trials", scratch / f"search{trials}", SEARCH % trials


def main() -> None:
    print("| Seconds | `run` | `run` again | `plan` | `report`, drawn anew | `sweeper.load` |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "data").mkdir()
        for name, folder, text in studies(Path(scratch)):
            folder.mkdir(exist_ok=True)
            (folder / "train.py").write_text(TRAINER)
            (study := folder / "study.yaml").write_text(text)
            where = (study, "--results", results := folder / "results")
            with patch.dict(os.environ, SWEEPER_DATA=f"{scratch}/data"):
                times = [timed(*SWEEPER, command, *where) for command in ("run", "run", "plan")]
                (results / "study" / ".contents").unlink()
                times.append(timed(*SWEEPER, "report", *where))
                times.append(timed(sys.executable, "-c", LOAD, study, results))
            print(f"| {name} | {' | '.join(f'{one.seconds:.1f}' for one in times)} |", flush=True)


if __name__ == "__main__":
    main()
