"""Merges two sets of changes to one text.

Invariant: a merge holds every change of both sides, or it fails. It never writes conflict markers.
Unlike diff3, it accepts changes to neighbouring lines: people type right beside an edit.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acp_server.core.diffs import gaps


class Hunk(NamedTuple):
    """One change in a diff: `lines` replace the old lines from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]


def hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    return [Hunk(start, end, tuple(new[a:b])) for start, end, a, b in gaps(old, new)]


def patched(old: Sequence[str], changes: Iterable[Hunk]) -> list[str]:
    """The lines with the changes made, which must be in order."""
    lines: list[str] = []
    at = 0
    for start, end, added in changes:
        lines += (*old[at:start], *added)
        at = end
    return [*lines, *old[at:]]


def merge(base: str, ours: str, theirs: str) -> str | None:
    """The text with both sides' changes to `base`, or None if they collide."""
    if base == ours:
        return theirs
    if theirs in (base, ours):
        return ours
    lines = base.split("\n")
    mine, yours = (set(hunks(lines, text.split("\n"))) for text in (ours, theirs))
    # A save or a reload that we did not see leaves the same change on both sides.
    mine, yours = _pieces(mine, unless_in=yours - mine), _pieces(yours, unless_in=mine - yours)
    changes = sorted(mine | yours)
    for pair in itertools.pairwise(changes):
        if not mine.issuperset(pair) and not yours.issuperset(pair) and _collide(*pair):
            return None
    return "\n".join(patched(lines, changes))


def _pieces(changes: set[Hunk], unless_in: set[Hunk]) -> set[Hunk]:
    """The changes that the other side has not made too, line by line where that is possible."""
    by_start = {hunk.start: hunk for hunk in unless_in}
    by_end = {hunk.end: hunk for hunk in unless_in}
    pieces = set()
    for hunk in changes:
        start, end, lines = hunk
        if _part_of(hunk, by_start.get(start)) or _part_of(hunk, by_end.get(end)):
            continue
        if len(lines) == end - start:
            pieces |= {Hunk(at, at + 1, (line,)) for at, line in enumerate(lines, start)}
        else:
            pieces.add(hunk)
    return pieces


def _part_of(part: Hunk, whole: Hunk | None) -> bool:
    """Whether `whole` begins or ends with `part`, and brings further lines."""
    size = len(part.lines)
    if whole is None or not 0 < size < len(whole.lines):
        return False
    if part.start == whole.start and part.end <= whole.end and whole.lines[:size] == part.lines:
        return True
    return part.end == whole.end and part.start >= whole.start and whole.lines[-size:] == part.lines


def _collide(first: Hunk, second: Hunk) -> bool:
    if first.end != second.start:
        return first.end > second.start
    if first.start == second.end:
        return True  # Two insertions at one place have no right order.
    # Neighbours that bring the same line are one change seen twice, and would double it.
    return any(line.strip() for line in set(first.lines) & set(second.lines))
