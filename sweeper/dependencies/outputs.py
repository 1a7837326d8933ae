"""These functions recognise the names that a script gives to its own output."""

import re
from collections.abc import Iterable
from datetime import date

NUMBER = re.compile(r"\d+(?:[-_.:eT]+\d+)*")
COUNTED = re.compile(r"(version|run|exp|experiment|trial)[-_]?(\d+)")
TIMESTAMP = re.compile(r"(\d{4})[-_.]?(\d\d)[-_.]?(\d\d)\D?\d\d[-_.:]?\d\d[-_.:]?(?:\d\d)?[^/]*$")


def pattern_of(path: str) -> str:
    """Masks the numbers in a path, so that a series of checkpoints has one pattern."""
    return NUMBER.sub("#", path)


def is_log_folder(path: str, beside: Iterable[str], since: date) -> bool:
    """Tells whether a new folder has a unique name: the next number, or the time.

    `beside` are the other names in its parent, and `since` is the day on which the run began.
    """
    name = path.rpartition("/")[2]
    if counted := COUNTED.fullmatch(name):
        is_first = int(counted[2]) <= (counted[1] != "version")
        return is_first or pattern_of(name) in map(pattern_of, beside)
    stamp = TIMESTAMP.search(path)
    return bool(stamp and f"{since:%Y%m%d}" <= "".join(stamp.groups()) <= f"{date.today():%Y%m%d}")
