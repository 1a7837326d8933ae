"""This checks that each setting reaches the program: by a placeholder, `{args}` or a file."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from os.path import normpath
from typing import Any

from sweeper.dependencies.project import Project
from sweeper.dependencies.zones import Zone
from sweeper.errors import BadInput, BadSetting, suggestion
from sweeper.program.config_file import merged
from sweeper.program.program import Program
from sweeper.study.load import LoadedStudy
from sweeper.study.schema import FROM_TRIAL
from sweeper.study.settings import is_within


class Routing:
    def __init__(self, loaded: LoadedStudy, program: Program, project: Project) -> None:
        self._loaded, self._program, self._project = loaded, program, project
        self._checked: set[str] = set()
        study = loaded.study
        self._has_seeds = len(study.seeds) > 1 or bool(study.search and study.search.confirm.seeds)
        self._file = normpath(f"{project.workdir}/{program.config_file}")
        if program.config_file and project.zones.of(self._file) in (Zone.SHARED, Zone.EXEMPT):
            problem = "lies where all runs share their files; copy it into the project"
            raise loaded.problem("config_file", problem)

    def check(self, settings: Mapping[str, Any]) -> None:
        program, command = self._program, self._program.command
        special = ["args"] * bool(command) + ["config_file"] * bool(program.config_file)
        known = [*settings, *FROM_TRIAL, *special]
        for name in sorted(program.placeholders):
            if not any(is_within(key, name) for key in known):
                block = "command" if command and f"{{{name}}}" in str(command.arguments) else "env"
                raise self._loaded.problem(block, f"{{{name}}} is not set{suggestion(name, known)}")
        for key in filter(program.is_for_file, settings):
            self._check_file_key(key)
        if command is None:
            return
        if settings.get("seed", "{seed}") != "{seed}" and self._has_seeds:
            raise BadSetting("seed", 'is the same for all seeds; remove it, or write "{seed}"')
        for option, key in command.options_before():
            if settings.get(key, "") is None and option not in command.takes_value:
                problem = (
                    f"is null, and the script's --help does not say whether {option} takes it. "
                    f'If so, write "{option}={{{key}}}"; otherwise move {option} away from it'
                )
                raise BadSetting(key, problem)
        for key in settings:
            if program.is_placed(key) or program.is_for_file(key):
                continue
            if "args" in program.placeholders - settings.keys():
                self._check_option(key, command.takes_value)
            else:
                hint = suggestion(key, sorted(program.placeholders.difference(FROM_TRIAL)))
                raise BadSetting(key, f"never reaches the command, which has no {{{key}}}{hint}")

    def _check_option(self, key: str, options: Iterable[str]) -> None:
        """`--help` may leave options out, and argparse takes the start of one."""
        if key in self._checked:
            return
        names, own = [option.lstrip("-") for option in options], key.replace("_", "-")
        is_known = any(name.replace("_", "-").startswith(own) for name in names)
        if not is_known and (near := get_close_matches(key, names, cutoff=0.87)):
            problem = f"is no option of the script; did you mean {near[0]}? If not, write --{key}"
            raise BadSetting(key, f'{problem} "{{{key}}}" in the command')
        self._checked.add(key)

    def _check_file_key(self, key: str) -> None:
        """A new key may be meant, but hardly one that is nearly the same as the file's."""
        name, keys = str(self._program.config_file), self._program.file_keys
        if key in keys or key in self._checked:
            return
        section, _, last = key.rpartition(".")
        beside = {k.rpartition(".")[2]: k for k in keys if k.rpartition(".")[0] == section}
        near = [beside[own] for own in get_close_matches(last, beside, cutoff=0.8)]
        near += sorted(
            own for own in keys if own.rpartition(".")[2] == last and section not in keys
        )
        if near:
            raise BadSetting(key, f"is not in {name}; did you mean {near[0]}? If not, add it there")
        try:
            merged(self._project.content(self._file), name, {key: 0})
        except BadInput as error:
            raise BadSetting(key, str(error)) from None
        self._checked.add(key)
