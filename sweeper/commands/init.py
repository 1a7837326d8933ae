"""`sweeper init` copies a shipped study, or a starter with its trainer, into a folder."""

import shutil
from pathlib import Path

from sweeper.errors import BadInput, suggestion
from sweeper.study.yaml_text import read_yaml

PACKAGE = Path(__file__).parents[1]


def copy_study(name: str | None, folder: Path) -> list[Path]:
    """Returns the copies, the study first. It overwrites nothing."""
    sources = (
        _shipped(name) if name else [PACKAGE / "starter" / f for f in ("study.yaml", "train.py")]
    )
    for source in sources:
        if (copy := folder / source.name).exists() and copy.read_bytes() != source.read_bytes():
            raise BadInput(f"{copy} exists already; move it, or use another folder")
    return [Path(shutil.copyfile(source, folder / source.name)) for source in sources]


def _shipped(name: str) -> list[Path]:
    # Inside the package in a wheel, and beside it in a checkout.
    folder = next(
        path for path in (PACKAGE / "studies", PACKAGE.parent / "studies") if path.is_dir()
    )
    studies, name = {path.stem: path for path in sorted(folder.glob("*.yaml"))}, Path(name).stem
    if name not in studies:
        raise BadInput(f"No shipped study is called {name}{suggestion(name, studies)}")
    base = read_yaml(studies[name]).get("extends")
    return [studies[name], *(_shipped(base) if base else [])]
