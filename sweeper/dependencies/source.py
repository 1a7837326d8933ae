"""These functions digest source files without their comments, and find the names in them."""

import ast
import io
import re
import tokenize
import tomllib
import warnings
from collections.abc import Callable
from contextlib import suppress

import yaml

from sweeper.store.content import bytes_digest, digest_of

CODE = (".py", ".sh", ".bash", ".r", ".R", ".jl", ".js", ".mjs", ".pl", ".rb", ".lua", ".awk")
CONFIGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".gin", ".env", ".json", ".jsonnet")
HAS_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
DIRECTIVE = re.compile(rb"#\s*@.*\S|#.*\{[{%].*\S")
"""This matches a comment that has an effect, as Hydra's `# @package` or a template's does."""
LARGEST_CONFIG = 2**18
"""A larger one is data, and slow to parse."""


def digest_for(path: str) -> Callable[[bytes], str] | None:
    """Returns the digest function that ignores this kind of file's comments, if there is one."""
    digests = {"py": source_digest, "yaml": yaml_digest, "yml": yaml_digest, "toml": toml_digest}
    return digests.get(path.rpartition(".")[2])


def yaml_digest(source: bytes) -> str:
    """Digests the tokens and not the values, since readers differ on what `1e-4` is."""
    with suppress(yaml.YAMLError):
        if len(source) <= LARGEST_CONFIG:
            tokens = [
                [getattr(token, name, None) for name in ("id", "value", "plain")]
                for token in yaml.scan(source, yaml.SafeLoader)
            ]
            return digest_of([tokens, repr(DIRECTIVE.findall(source))])
    return bytes_digest(source)


def toml_digest(source: bytes) -> str:
    with suppress(ValueError):
        if len(source) <= LARGEST_CONFIG:
            return digest_of(repr(tomllib.loads(source.decode())))
    return bytes_digest(source)


def source_digest(source: bytes) -> str:
    """The digest is the same under every release of Python, so an upgrade retrains nothing."""
    if tree := _parsed(source):
        return digest_of(_structure(tree))
    with suppress(SyntaxError, ValueError, tokenize.TokenError):  # a later Python's syntax
        tokens = tokenize.tokenize(io.BytesIO(source).readline)
        ignored = (tokenize.COMMENT, tokenize.NL)
        return digest_of([(t.type, t.string.strip()) for t in tokens if t.type not in ignored])
    return bytes_digest(source)


def words_in(content: bytes) -> set[str]:
    return set(WORD.findall(content.decode("latin-1")))


def words_in_code(source: bytes) -> set[str]:
    """Returns the words of a Python file, less its comments and docstrings."""
    tree = _parsed(source)
    return words_in(ast.unparse(tree).encode(errors="replace") if tree else source)


def _parsed(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError, ValueError, RecursionError:
        return None
    if b"docopt" not in source:  # which takes a script's defaults from its docstring
        for node in ast.walk(tree):
            if isinstance(node, HAS_DOCSTRING):
                node.body = [statement for statement in node.body if not _is_text(statement)]
    return tree


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _structure(node: object) -> object:
    """Unlike `ast.dump`, this leaves out empty fields, which each release of Python adds to."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _structure(v) for name, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, fields]
    return [_structure(item) for item in node] if isinstance(node, list) else node
