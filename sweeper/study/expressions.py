"""simpleeval evaluates the expressions of `require` and `derived`, which never reach `eval`."""

import ast
import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

FUNCTIONS = {
    **{function.__name__: function for function in (abs, min, max, round, len)},
    **{name: getattr(math, name) for name in ("exp", "log", "log2", "log10", "sqrt")},
}
WORDS = {"true": True, "false": False, "null": None}
ALLOWED = (
    *(ast.Constant, ast.Name, ast.Call, ast.List, ast.Tuple, ast.IfExp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
)
NAME = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|(?<![\w.])([^\W\d]\w*(?:\.\w+)*)(?!\w|\s*\()""")
KEYWORDS = ("and", "or", "not", "in", "is", "if", "else", "True", "False", "None")


class Expression:
    """A name may be dotted, and one with other characters stands in backticks."""

    def __init__(self, text: str) -> None:
        """Raises ValueError for anything but arithmetic, comparisons and a few functions."""
        self.text, self._variables = text, dict[str, str]()
        try:
            self._tree = ast.parse(
                NAME.sub(self._variable, " ".join(text.split())), mode="eval"
            ).body
        except SyntaxError, RecursionError, MemoryError:
            raise ValueError(f"{text!r:.80} is no expression, such as a / b or a < b") from None
        for node in ast.walk(self._tree):
            if isinstance(node, ast.expr) and not isinstance(node, ALLOWED):
                raise ValueError(f"{text!r:.80} may hold only arithmetic and comparisons")
            if isinstance(node, ast.Call) and ast.unparse(node.func) not in FUNCTIONS:
                raise ValueError(f"{text!r:.80} may call only {', '.join(FUNCTIONS)}")
        self.names = frozenset(self._variables)
        self._evaluator = SimpleEval(functions=FUNCTIONS)
        listed = {ast.List: self._items, ast.Tuple: self._items}
        self._evaluator.nodes |= listed

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Raises ValueError where the values do not allow it, as in a division by zero."""
        self._evaluator.names = {own: values[name] for name, own in self._variables.items()}
        try:
            return self._evaluator.eval(self.text, self._tree)
        except (ArithmeticError, TypeError, InvalidExpression) as error:
            raise ValueError(str(error)) from None

    def _items(self, node: ast.List) -> list[Any]:
        return [self._evaluator.eval(self.text, item) for item in node.elts]

    def _variable(self, found: re.Match[str]) -> str:
        if found[1] or found[3] in KEYWORDS:
            return found[0]
        if found[3] in WORDS:
            return repr(WORDS[found[3]])
        return self._variables.setdefault(found[2] or found[3], f"v{len(self._variables)}")


expression = cache(Expression)


def checked(text: str) -> str:
    return expression(text).text
