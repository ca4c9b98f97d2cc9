"""Splits a file change into diff hunks, so that the user can accept only some."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from acp_server.core.diffs import DiffLine, passages
from acp_server.core.effects import Change, split_lines

CONTEXT = 2


class DiffHunk(NamedTuple):
    """A group of changed lines, with their context."""

    start: int  # The lines that it covers in the text before, from 0.
    end: int
    rows: tuple[DiffLine, ...]


@lru_cache(maxsize=32)
def hunks_of(change: Change) -> tuple[DiffHunk, ...]:
    old, new = split_lines(change.before or ""), split_lines(change.after or "")
    found = passages(old, new, CONTEXT)
    return tuple(DiffHunk(span.start, span.end, rows) for span, rows in found)


def with_hunks(change: Change, taken: Collection[int]) -> str:
    lines = split_lines(change.before or "")
    for index, hunk in reversed(list(enumerate(hunks_of(change)))):
        if index in taken:
            lines[hunk.start : hunk.end] = [row.text for row in hunk.rows if row.sign != "-"]
    return "".join(lines)
