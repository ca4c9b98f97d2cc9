"""Splits a file change into diff hunks, so that the user can accept only some."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from acp_server.core.effects import Change, split_lines

CONTEXT = 2


class DiffRow(NamedTuple):
    """One line of a diff."""

    sign: str  # "+", "-" or " ".
    number: int
    text: str


class DiffHunk(NamedTuple):
    """A group of changed lines, with their context."""

    start: int  # The lines that it covers in the text before, from 0.
    end: int
    rows: tuple[DiffRow, ...]


@lru_cache(maxsize=32)
def hunks_of(change: Change) -> tuple[DiffHunk, ...]:
    old, new = split_lines(change.before or ""), split_lines(change.after or "")

    def rows(group: Sequence[tuple[str, int, int, int, int]]) -> Iterator[DiffRow]:
        for kind, old_start, old_end, new_start, new_end in group:
            if kind != "equal":
                yield from (DiffRow("-", n + 1, old[n]) for n in range(old_start, old_end))
            sign = " " if kind == "equal" else "+"
            yield from (DiffRow(sign, n + 1, new[n]) for n in range(new_start, new_end))

    groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT)
    return tuple(DiffHunk(group[0][1], group[-1][2], tuple(rows(group))) for group in groups)


def with_hunks(change: Change, taken: Collection[int]) -> str:
    lines = split_lines(change.before or "")
    for index, hunk in reversed(list(enumerate(hunks_of(change)))):
        if index in taken:
            lines[hunk.start : hunk.end] = [row.text for row in hunk.rows if row.sign != "-"]
    return "".join(lines)
