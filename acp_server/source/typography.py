"""Treats curly quotes and non-breaking spaces as the plain characters that models type for them."""

import re

from acp_server.core.diffs import gaps
from acp_server.core.effects import split_lines
from acp_server.core.patterns import lazy_pattern

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u00a0\u2007\u202f", " ")
)
_TOKEN = lazy_pattern(r"\w+|.", re.DOTALL)


def flattened(text: str) -> str:
    """The text with straight quotes and ordinary spaces. Its length stays the same."""
    return text if text.isascii() else text.translate(_PLAIN)


def with_typography(original: str, edited: str) -> str:
    """`edited`, with the original's own quotes and spaces wherever the edit left them standing."""
    lines, new_lines = split_lines(original), split_lines(edited)
    for start, end, first, last in reversed(_gaps(lines, new_lines)):
        old = _TOKEN.findall("".join(lines[start:end]))
        new = _TOKEN.findall("".join(new_lines[first:last]))
        for left, right, new_left, new_right in reversed(_gaps(old, new)):
            old[left:right] = new[new_left:new_right]
        lines[start:end] = old
    return "".join(lines)


def _gaps(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    return list(gaps(list(map(flattened, old)), list(map(flattened, new))))
