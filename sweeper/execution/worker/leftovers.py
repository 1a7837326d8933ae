"""This tells a checkpoint that an earlier training left in the project from a pretrained model.

A run reads both in the same way, and may write nothing afterwards. So a run that has read something
like a checkpoint is started once more without it. It fails without an input, or never writes one,
and it makes a download alike every time. Only its own output does it write with other content.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from sweeper.dependencies.journal import Journal
from sweeper.dependencies.project import shown
from sweeper.dependencies.recorder import is_within_any
from sweeper.dependencies.source import CODE
from sweeper.execution.job import Launch
from sweeper.planning.run import Run
from sweeper.sandbox.folder import Folder
from sweeper.sandbox.suspects import Suspect, is_named_as_state, suspects_in
from sweeper.store.content import digest_of, file_digest
from sweeper.study.settings import flatten

LEFTOVER = (
    "it reads {name}, and without that it writes {written} itself, so every run would resume from "
    "an earlier training. Your files are as they were. Move {top} away, or list it under inputs "
    "if every run is meant to start from it"
)

type TrainWithout = Callable[[Suspect], Folder | None]
"""It trains without the suspect and returns the folder, or None if that run failed at once."""


def leftover_in(
    folder: Folder, launch: Launch, run: Run, verdicts: Path, train: TrainWithout
) -> str | None:
    """Says what to do if the run resumed from a leftover. `verdicts` keeps what is found out."""
    recorder, cleared = folder.recorder, set[str]()
    code = sorted(own for name, own in recorder.journal["files"].items() if name.endswith(CODE))
    command = launch.program.command and launch.program.command.arguments
    for suspect in suspects_in(folder, f"{command} {run.resolved.config}"):
        if is_within_any(suspect.path, cleared):
            continue
        names = [recorder.paths_read[path] for path in suspect.read]
        read = {name: recorder.journal["files"][name] for name in names}
        key = digest_of([launch.study, command, code, _name(folder, suspect.path), read])[:32]
        verdicts.mkdir(parents=True, exist_ok=True)
        known = Journal(verdicts / f"{key}.jsonl")
        if not (known["verdict"] or _is_download_for(run, known)):
            _find_out(suspect, train(suspect), folder, run, known)
            known.start_writing()
        if problem := known["verdict"].get("leftover"):
            return problem
        if "needed" not in known["verdict"]:  # otherwise it may hold an input and a leftover
            cleared.add(suspect.path)
    return None


def _find_out(
    suspect: Suspect, without: Folder | None, folder: Folder, run: Run, known: Journal
) -> None:
    if without is None or not (made := suspect.made_again(without.path)):
        known.add("verdict", "needed" if without is None else "optional")
        return
    is_download = any(map(without.has_read_back, made.values()))
    for path, written in made.items():
        digest = file_digest(without.path + written)
        if Path(path).is_file() and digest == file_digest(path):
            continue
        # The user may have corrected a download, which the script still makes alike in every run.
        is_alike = known["written"].get(written, digest) == digest
        if not (is_download and is_alike) or is_named_as_state(path, suspect.path):
            name, like, top = (_name(folder, own) for own in (path, written, suspect.path))
            known.add("verdict", "leftover", LEFTOVER.format(name=name, written=like, top=top))
            return
        known.add("written", written, digest)
    for setting, value in _settings(run):
        known.add(setting, value)


def _is_download_for(run: Run, known: Journal) -> bool:
    """The same bytes may be those of a training by hand with this config.

    So they vouch for another run only if each setting in which it differs has had no effect.
    """
    return all(value in known[key] or len(known[key]) > 1 for key, value in _settings(run))


def _settings(run: Run) -> Iterator[tuple[str, str]]:
    for key, value in flatten({"config": run.resolved.config, "seed": run.seed}).items():
        yield key, digest_of(value)[:16]


def _name(folder: Folder, path: str) -> str:
    return shown(folder.project.name_of(path, from_workdir=False))
