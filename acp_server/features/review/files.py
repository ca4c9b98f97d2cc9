"""Describes a changed file as hunks, and works out what taking one of them back leaves."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby

from acp_server.core.effects import split_lines
from acp_server.core.review import ReviewFile, ReviewHunk
from acp_server.snapshots.changes import FileChange
from acp_server.source.merge import hunks


def describe(change: FileChange, path: str, name: str) -> ReviewFile:
    sides = (change.before, change.after)
    before, after = texts = [side.text if side else None for side in sides]
    if any(side and text is None for side, text in zip(sides, texts, strict=True)):
        before = after = None
    found = tuple(_hunks(split_lines(before or ""), split_lines(after or "")))
    return ReviewFile(
        path=path,
        name=name,
        status="created" if not change.before else "changed" if change.after else "deleted",
        added=sum(hunk.new_lines for hunk in found),
        removed=sum(hunk.old_lines for hunk in found),
        before=before,
        after=after,
        hunks=found,
    )


def without(file: ReviewFile, hunk: ReviewHunk) -> str:
    """The file's present text, with this hunk taken back."""
    old, new = split_lines(file.before or ""), split_lines(file.after or "")
    restored = old[hunk.old_start - 1 :][: hunk.old_lines]
    new[hunk.new_start - 1 : hunk.new_start - 1 + hunk.new_lines] = restored
    return "".join(new)


def moved_lines(then: str, now: str) -> dict[int, int]:
    """Where each line of `then` is in `now`. Lines that have changed are left out."""
    old = split_lines(then)
    places: dict[int, int] = {}
    done = shift = 0
    for start, end, lines in [*hunks(old, split_lines(now)), (len(old), len(old), ())]:
        places.update((line, line + shift) for line in range(done + 1, start + 1))
        done, shift = end, shift + len(lines) - (end - start)
    return places


def spans(lines: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and last line of each run of consecutive lines."""
    for _, run in groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0]):
        numbers = [line for _, line in run]
        yield numbers[0], numbers[-1]


def _hunks(old: list[str], new: list[str]) -> Iterator[ReviewHunk]:
    shift = 0
    for start, end, lines in hunks(old, new):
        # The id names the content, so that an old review cannot take back lines it never showed.
        digest = hashlib.sha256(ascii((start, old[start:end], lines)).encode()).hexdigest()
        yield ReviewHunk(digest[:12], start + 1, end - start, start + shift + 1, len(lines))
        shift += len(lines) - (end - start)
