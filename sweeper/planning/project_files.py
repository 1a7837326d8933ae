"""These functions build the `Project` that a study's runs see."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweeper.dependencies.project import Project
from sweeper.dependencies.variables import variable_digests
from sweeper.errors import suggestion
from sweeper.program.program import Program
from sweeper.store.runs import Store
from sweeper.study.load import LoadedStudy
from sweeper.study.schema import Study
from sweeper.study.settings import flatten, is_within


def project_of(loaded: LoadedStudy, program: Program, store: Store) -> Project:
    study, workdir = loaded.study, loaded.workdir
    repository = next((p for p in (workdir, *workdir.parents) if (p / ".git").exists()), None)
    files = {origin.source for origin in loaded.origins.values() if origin.line}
    variables = variable_digests(os.environ)
    return Project(
        workdir=str(workdir),
        root=str(program.root),
        folders=tuple(dict.fromkeys(map(str, (program.source, workdir)))),
        repository=str(repository) if repository not in (None, Path.home(), Path("/")) else None,
        results=str(store.root),
        study_files=tuple(map(os.path.realpath, files)),
        shared=tuple(path for text in study.shared for path in _spellings(workdir, text)),
        untracked=tuple(path for text in _untracked(study) for path in _spellings(workdir, text)),
        absolute=tuple(
            str(path_from(workdir, text))
            for text in (*study.inputs, *_untracked(study))
            if text.startswith(("/", "~"))
        ),
        variables={n: own for n, own in variables.items() if n not in {*study.secrets, *study.env}},
        study_text=" ".join(text for text in texts_of(study) if "$" in text or "env" in text),
    )


def declared_inputs(loaded: LoadedStudy, store: Store) -> dict[str, Path]:
    """Returns the study's inputs, by the names under which a record lists them."""
    found = {}
    for text in loaded.study.inputs:
        if not (path := path_from(loaded.workdir, text)).exists():
            beside = [file.name for file in path.parent.glob(f"*{path.suffix}")]
            raise loaded.problem(
                "inputs", f"there is no file {path}{suggestion(path.name, beside)}"
            )
        if any(own.is_relative_to(path.resolve()) for own in (loaded.workdir, store.root)):
            problem = f"{text} holds the study or its results; name the data in it"
            raise loaded.problem("inputs", problem)
        found[f"inputs ({text})"] = path
    return found


def values_of(study: Study) -> Iterator[tuple[str, Any]]:
    """Yields each config key with every value that the study lists for it."""
    blocks = [study.config, *study.all_variants.values()]
    for axis, values in study.grid.items():
        blocks += values.values() if isinstance(values, dict) else [{axis: v} for v in values]
    for key, own in (study.search.space if study.search else {}).items():
        blocks += [{key: choice} for choice in own.choices or [own.low]]
    return (item for block in blocks for item in flatten(block).items())


def texts_of(study: Study, within: str | None = None) -> Iterator[str]:
    """Yields the command's arguments and the config's text values, of all keys or of some."""
    for key, value in values_of(study):
        if within is None or is_within(key, within):
            yield from texts_in(value)
    words = study.command or []
    for before, word in zip(["", *words], words, strict=False):
        option, _, value = word.rpartition("=")
        if within is None:
            yield from dict.fromkeys((word, value))
        elif (option or before).lstrip("-") == within:
            yield value


def path_from(workdir: Path, text: str) -> Path:
    return Path(os.path.normpath(workdir / os.path.expanduser(text)))  # noqa: PTH111


def _untracked(study: Study) -> Iterator[str]:
    for entry in study.untracked:
        yield from (entry, *texts_of(study, within=entry))


def _spellings(workdir: Path, text: str) -> set[str]:
    """Returns a path with and without its symbolic links resolved."""
    path = path_from(workdir, text)
    return {str(path), os.path.realpath(path)}


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str) and value and "\0" not in value:
        yield value
