"""`sweeper init` writes a study for a script or a W&B sweep, or copies a shipped one."""

import re
import shutil
import textwrap
from pathlib import Path

from sweeper.errors import BadInput, suggestion
from sweeper.program.command import SCRIPT
from sweeper.study.resolved import study_yaml
from sweeper.study.yaml_text import read_yaml
from sweeper.text import printable

PACKAGE = Path(__file__).parents[1]


def write_study(words: list[str], sweep: Path | None) -> tuple[list[Path], list[str]]:
    """Returns the files that it wrote, the study first, and what the user should know."""
    if not sweep and len(words) < 2 and not re.fullmatch(SCRIPT, "".join(words)):
        return copy_study(next(iter(words), None), Path()), []
    if (path := Path("study.yaml")).exists():
        raise BadInput(f"{path} exists already; move it, or use another folder")
    if sweep:
        from sweeper.commands.init_wandb import translate

        study, notes = translate(sweep)
    else:
        from sweeper.commands.init_script import study_for

        study, notes = study_for(words)
    comments = (f"# {line}\n" for note in notes for line in textwrap.wrap(printable(note), 98))
    path.write_text("".join(comments) + study_yaml(study, flow=None), encoding="utf-8")
    return [path], notes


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
