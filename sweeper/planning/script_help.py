"""This asks a script for its `--help`, in a sandbox, and learns which options take a value."""

import json
import os
import re
import time
from dataclasses import replace
from functools import partial
from itertools import takewhile
from multiprocessing.connection import wait
from tempfile import TemporaryFile

from platformdirs import user_cache_path

from sweeper.dependencies.project import Project
from sweeper.dependencies.source import CODE
from sweeper.planning.project_files import values_of
from sweeper.planning.trainer_process import scratch_folder
from sweeper.program.command import OPTION, Command
from sweeper.program.options import options_in
from sweeper.sandbox.server import execute
from sweeper.store.content import bytes_digest, digest_of
from sweeper.store.files import atomic_write
from sweeper.study.schema import PLACEHOLDER, Study
from sweeper.text import as_displayed, decode

PARSERS = re.compile(rb"argparse|ArgumentParser|Lightning|click|typer|tyro|docopt|hydra|--help")
"""A script without one of these would train, and not answer."""
SECONDS_TO_ANSWER = 120
LONGEST_ANSWER = 2**20


def with_known_options(command: Command, study: Study, project: Project) -> Command:
    """Asks only where the arguments depend on it: for a null after an option, or for `{args}`."""
    values, takes_value = list(values_of(study)), dict[str, bool]()
    must_ask = "{args}" in command.arguments and all(key != "args" for key, _ in values)
    for option, key in command.options_before():
        own = [value for name, value in values if name == key]
        firsts = (value[0] if isinstance(value, list) and value else value for value in own)
        if any(isinstance(first, str) and OPTION.match(first) for first in firsts):
            takes_value[option] = False  # The key holds options itself.
        elif None in own:
            must_ask = True
    if must_ask:
        words = list(takewhile(lambda word: not PLACEHOLDER.search(word), command.arguments))
        words = words[:-1] if words and OPTION.fullmatch(words[-1]) else words
        takes_value |= _known_options(words, project, study.isolation == "trace")
    return replace(command, takes_value=takes_value)


def _known_options(words: list[str], project: Project, may_trace: bool) -> dict[str, bool]:
    """An answer is kept until the project's code changes."""
    code = {path: bytes_digest(content) for path, content in _code(project).items()}
    if (kept := user_cache_path("sweeper") / "options" / digest_of([words, code])[:32]).exists():
        return dict(json.loads(kept.read_bytes()))
    options = options_in(script_help(words, project, may_trace))
    found = {name: option.takes_value for option in options for name in option.names}
    if found:
        with atomic_write(kept, durable=False) as file:
            file.write(json.dumps(found).encode())
    return found


def _code(project: Project) -> dict[str, bytes]:
    return {p: file.content for p, file in project.snapshot.files.items() if p.endswith(CODE)}


def script_help(words: list[str], project: Project, may_trace: bool = True) -> str:
    """Returns what the command prints when it is asked for help."""
    if not words or not ("-m" in words or any(map(PARSERS.search, _code(project).values()))):
        return ""
    with (
        scratch_folder(project, [], may_trace, project.folders, {"COLUMNS": "200"}) as (
            box,
            folder,
        ),
        TemporaryFile() as printed,
        open(os.devnull) as nothing,  # noqa: PTH123
    ):
        streams = (nothing.fileno(), printed.fileno(), printed.fileno())
        process = box.start(partial(execute, [*words, "--help"], {}), folder, streams)
        deadline = time.monotonic() + SECONDS_TO_ANSWER
        while time.monotonic() < deadline and os.fstat(printed.fileno()).st_size < LONGEST_ANSWER:
            if wait([process.control], 0.2):
                process.wait()
                break
        process.kill()
        printed.seek(0)
        return "\n".join(map(as_displayed, decode(printed.read(LONGEST_ANSWER)).splitlines()))
