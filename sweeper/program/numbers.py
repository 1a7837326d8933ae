"""A printed number is read whole or refused, and never in part."""

import re
from functools import cache

SEPARATORS = ",_'’\xa0\u2009\u202f"
_DIGITS = (
    rf"[1-9]\d{{0,2}}(?:[{SEPARATORS}]\d{{3}})+(?![{SEPARATORS}]?\d)(?:\.\d++)?+"
    r"|\d++(?:\.\d++)?+|\.\d++"
)
NUMBER = (
    # It does not start inside another number, nor after that number's sign.
    r"(?<![\d.])(?<!\d[eE])(?<!\d[eE][-+])(?<!^[-−])(?<![\s:=(\[,|│'\"][-−])"
    rf"[-+−]?(?:(?:{_DIGITS})(?:\.?[eE][-+]?\d++)?+|(?i:nan|inf(?:inity)?)\b)"
)
OPENING = r"(?:(?:[\w.]*(?:[Tt]ensor|[Aa]rray|float\d*|int\d*))\(\[*|['\"\[])?"
CLOSING = r"(?:\.?\]*(?:, \w+=[^()]*(?:\([^()]*\))?)*\)|['\"\]])??"
"""These wrap a number in `tensor(0.91, device='cuda:0')`, `np.float32(0.91)` or quotes."""
NAMED_GROUP = re.compile(r"\(\?P<(\w+)>(?:\\.|\[(?:\\.|[^\]\\])*\]|\([^()]*\)|[^()\\[])*\)")
GOES_ON = re.compile(rf"[{SEPARATORS}]\d++(?!\.\d)|\.\d|:\d\d\b|[kKMBGT]\b|x[\da-fA-F]")
"""After a number, this shows that more belongs to it: 0,91 and 1.2k and 01:30."""
WHOLE = re.compile(rf"\s*{OPENING}({NUMBER}){CLOSING}\s*%?\s*")
_PLAIN = str.maketrans("−", "-", SEPARATORS)


def number_in(text: str) -> float | None:
    """Returns the number that the whole text is, if it is one."""
    found = WHOLE.fullmatch(text)
    return _value(found[1]) if found else None


def numbers_in(line: str, pattern: str) -> dict[str, float | str]:
    """Returns what a pattern's groups read. One that would read part of a number gives its text."""
    found: dict[str, float | str] = {}
    if not (match := compiled(pattern).search(line)):
        return found
    for name in (name for name, text in match.groupdict().items() if text):
        start, end = match.span(name)
        is_cut = match.end() <= end + 1 and (rest := GOES_ON.match(line, end))
        if is_cut and rest and not (rest[0].isalpha() and match.end() > end):
            is_list = "." in match[name] and rest[0][0] == "," and len(rest[0]) > 1
            if not is_list or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", match[name]):
                found[name] = line[start:].split()[0].rstrip(",")
                continue
        is_end = start > 1 and line[start - 1] in SEPARATORS and line[start - 2].isdigit()
        if is_end and line[start - 1] not in NAMED_GROUP.sub("", pattern):
            found[name] = line[:end].split()[-1]
        else:
            found[name] = _value(match[name])
    return found


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Each group reads a whole number: `[0-9.]+` would take 1.7e+38 for 1.7, and pass over nan."""
    if not re.compile(pattern).groupindex:
        raise re.error(r"it needs a named group, such as (?P<accuracy>\S+)")
    whole = NAMED_GROUP.sub(lambda own: f"(?:{OPENING}(?P<{own[1]}>{NUMBER}){CLOSING})", pattern)
    return re.compile(whole)


def _value(text: str) -> float:
    return float(text.translate(_PLAIN))
