"""Finds the modules that cannot affect a run, so that editing them trains nothing again."""

import ast
import inspect
import sys
from functools import cache

from trainers import methods
from trainers.config import Config
from trainers.planning import labels


def unused_modules(config: Config) -> set[str]:
    """Returns the labels, and the methods' modules that the config's method does not import."""
    used = _with_imports(methods.METHODS[config.method.name].__module__)
    every = set().union(*(_with_imports(one.__module__) for one in methods.METHODS.values()))
    return every - used | {labels.__name__}


@cache
def _with_imports(module: str) -> frozenset[str]:
    """Returns a module, and the modules of `methods` that it imports, directly or not."""
    names = set()
    for node in ast.walk(ast.parse(inspect.getsource(sys.modules[module]))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    own = [
        name for name in names if name.startswith(f"{methods.__name__}.") and name in sys.modules
    ]
    return frozenset([module]).union(*map(_with_imports, own))
