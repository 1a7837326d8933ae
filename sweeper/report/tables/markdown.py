"""This writes a table as GitHub-flavoured Markdown."""

import re

from sweeper.report.tables.table import Table

# An underscore inside a word is plain text already, and a lone < opens no tag.
_SPECIAL = re.compile(r"[\\`*|\[\]$~&]|<(?![\d ])|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: "&lt;" if match[0] == "<" else "\\" + match[0], text)


def markdown(table: Table, stamp: list[str], captions: bool = True) -> str:
    rows = table.formatted(escape, "**{}**".format, "<ins>{}</ins>".format)
    header = [escape(heading.replace("\n", " ")) for heading in table.header]
    rule = [":--"] * len(table.labels) + ["--:"] * len(table.values)
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    paragraphs = [
        f"Table: {escape(table.title)}" * captions,
        "\n".join(lines),
        escape(" ".join(table.notes)) * captions,
        ("Study: " + escape(". ".join(line.rstrip(".") for line in stamp) + ".")) * bool(stamp),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
