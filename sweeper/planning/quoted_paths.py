"""The tables that a trainer's source names, and the folders that it may join them to."""

import re
from collections.abc import Iterator
from pathlib import Path

from sweeper.loading.snapshot import Snapshot

TABLES = "csv|tsv|jsonl|txt|np[yz]|parquet|arrow|h5|hdf5|mat|xlsx"
TABLE = re.compile(rf"""(?i)(?:["']|\}}/)([^"'*?{{}}\n]+\.(?:{TABLES}))["']""")
"""A whole string, or the end of an f-string."""
FOLDER = re.compile(r"""["']([\w.~/][\w ./-]{0,100})["']""")
WRITING = re.compile(
    r"""(?i)^\s*#|save|write|dump|\.to_|["'][wax]b?\+?["']|(?<![a-z])(out|output|result|pred\w*|log|"""
    r"metric|history|cache|submission|dest)s?(?![a-z])"
)


def quoted(pattern: re.Pattern[str], snapshot: Snapshot) -> Iterator[tuple[str, Path]]:
    """Each text, with its module's folder, that stands on no line that looks like writing."""
    read, written = {}, set()
    for module in snapshot.modules.values():
        for line in module.source.splitlines():
            for text in pattern.findall(line):
                read[text] = module.path.parent
                written |= {text} if WRITING.search(line) else set()
    return ((text, folder) for text, folder in read.items() if text not in written)
