"""This reads an unquoted YAML scalar. Spellings that people use for two things are refused."""

import re
from typing import Any

CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*(_[0-9]+)*)")
FLOAT = re.compile(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?\.inf")
AMBIGUOUS = {
    r"(?i)yes|no|on|off": "write true or false",
    r"None": "write null",
    r"[-+]?0[0-9]+": "write a number without leading zeros or thousands separators",
    r"[-+]?[0-9][0-9.]*([,'’ \xa0\u202f][0-9][0-9.]*)+([eE][-+]?[0-9]+)?": (
        "write a number like 1000 or 0.5, or a list like [1, 2]"
    ),
    r"[“”‘’„].*": "use straight quotes",
}


def plain_value(text: str) -> Any:
    """Raises ValueError, with the remedy, for an ambiguous spelling."""
    text = text.strip()
    if text.lower() in CONSTANTS:
        return CONSTANTS[text.lower()]
    number = text.replace("−", "-").replace("–", "-")
    if INTEGER.fullmatch(number):
        return int(number)
    for pattern, remedy in AMBIGUOUS.items():
        if re.fullmatch(pattern, text):
            raise ValueError(f"{text} can be read in two ways: {remedy}, or quote it if it is text")
    if FLOAT.fullmatch(number):
        return float(number.replace(".inf", "inf")) + 0.0  # which turns -0.0 into 0.0
    return text
