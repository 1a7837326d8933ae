"""An environment variable counts for a run if the run's own files name it."""

import re
from collections.abc import Iterable, Mapping

from sweeper.dependencies.source import words_in, words_in_code
from sweeper.store.content import digest_of
from sweeper.study.secrets import is_credential

NEVER_COUNTED = re.compile(
    # The login session's
    r"_|PATH|PYTHON(PATH|UNBUFFERED)|LD_LIBRARY_PATH|HOME|USER|LOGNAME|HOSTNAME|MAIL|SHELL|SHLVL|"
    r"(OLD)?PWD|TMP(DIR)?|TEMP|TERM\w*|COLORTERM|COLUMNS|LINES|DISPLAY|LS_COLORS|VIRTUAL_ENV|"
    r"(SSH|XDG|DBUS|TMUX|VSCODE|CONDA|PYTEST|SWEEPER)(_\w+)?|"
    # The scheduler's
    r"(SLURM|SLURMD|PBS|LSB|SGE|OMPI|PMIX?|RAY|KUBERNETES)_\w+|\w+_VISIBLE_DEVICES|\w+_NUM_THREADS|"
    r"(LOCAL_|NODE_)?RANK|WORLD_SIZE|(PET_)?MASTER_(ADDR|PORT)"
)
CHANGES_CASE = {"upper", "BaseSettings"}
"""With these, code may read EPOCHS for a field named epochs."""


def variable_digests(environment: Mapping[str, str]) -> dict[str, str]:
    """Digests the variables that may count. A credential never does."""
    return {
        name: digest_of([name, value])[:16]
        for name, value in environment.items()
        if not is_of_machine(name) and not is_credential(name, value)
    }


def is_of_machine(name: str) -> bool:
    return bool(NEVER_COUNTED.fullmatch(name))


def named_in(content: bytes, is_python: bool, variables: Iterable[str]) -> set[str]:
    found = _among(words_in(content), variables)
    return _among(words_in_code(content), found) if found and is_python else found


def _among(words: set[str], variables: Iterable[str]) -> set[str]:
    if words & CHANGES_CASE:
        words |= {word.upper() for word in words}
    # A word such as APP_ is the start of a name that the code computes.
    starts = tuple(word for word in words if word.endswith("_") and word[0] != "_" and word[2:])
    return {name for name in variables if name in words or name.startswith(starts)}
