"""This reads a script's options from its `--help`, as argparse, click and their like print it."""

import re
from dataclasses import dataclass

ENTRY = re.compile(r"(?m)^[ │*]{1,8}(?=--?[A-Za-z])(.*(?:\n(?![ │*]{1,8}--?[A-Za-z])[ │]{9}.*)*)")
NAME = re.compile(r"(?<![\w-])--?[A-Za-z][\w.+-]*")
VALUE_TYPE = re.compile(r"(TEXT|INTEGER|FLOAT|PATH|FILE|DIRECTORY|<\w+>|\[\w+\|[\w|]+\])(\s|$)")
DEFAULT = re.compile(r"[(\[,]\s*default:?\s+([^\s)\];,]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Option:
    names: tuple[str, ...]
    takes_value: bool
    default: str | None
    is_required: bool


def options_in(text: str) -> list[Option]:
    usage = re.search(r"(?ims)^\s*usage:.*?(?=\n\s*\n|\Z)", text)
    required = usage[0] if usage else ""
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", required)) != required:
        required = shorter
    options = []
    for entry in ENTRY.findall(text.replace(usage[0], "") if usage else text):
        first = entry.partition("\n")[0]
        # Typer puts two spaces between an option's names, and before its type.
        spec, rest = [*re.split(r"\s{2,}(?!\s|--?[A-Za-z])", first.strip(" │"), maxsplit=1), ""][:2]
        names = tuple(NAME.findall(spec))
        if spec.startswith(f"{names[0]}:"):  # Abseil does not show whether there is a value.
            continue
        takes_value = bool(NAME.sub("", spec).strip(" ,/") or VALUE_TYPE.match(rest))
        default = DEFAULT.search(" ".join(entry.replace("│", " ").split()))
        is_required = "[required]" in entry or bool({*names} & {*NAME.findall(required)})
        options.append(Option(names, takes_value, default and default[1], is_required))
    return options
