"""Stores the edits of a large file as differences, so that a journal grows with what changed.

Invariant: this is only how a line lies on the disk. Readers get the whole `Edited` entry back, or
a damaged line: a checksum keeps a difference from being applied to the wrong text.
"""

import zlib
from bisect import bisect_left
from itertools import accumulate

from msgspec.structs import replace

from acp_server.core.diffs import gaps
from acp_server.core.effects import split_lines
from acp_server.journal.entries import Edited, Entry, PackedEdit, Splice

SMALLEST = 8000  # Characters. Smaller files are stored whole, where a person can read them.
MOST_LINES = 30_000  # That are compared, since appending blocks. More are stored as one splice.


class Texts:
    """The text that each large file was last stored with, at one point in a journal."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def pack(self, entry: Entry) -> Entry:
        """The entry as it is to be stored. Once it is, pass it to `unpack`."""
        if not isinstance(entry, Edited):
            return entry
        before, after = entry.change.before, entry.change.after
        if max(len(before or ""), len(after or "")) < SMALLEST:
            return entry
        base = self._last.get(entry.change.path, "")
        first = None if before is None else _splices(base, before)
        second = None if after is None else _splices(base if before is None else before, after)
        blank = replace(entry, change=replace(entry.change, before=None, after=None))
        return PackedEdit(blank, _checksum(base), first, second)

    def unpack(self, entry: Entry) -> Entry:
        """The entry as it was given. Raises `ValueError` if a line that it builds on is lost."""
        if not isinstance(entry, PackedEdit):
            return entry
        change = entry.edit.change
        text = self._last.get(change.path, "")
        if _checksum(text) != entry.base:
            raise ValueError("the edit before this one is damaged")
        before = after = None
        if entry.before is not None:
            before = text = _spliced(text, entry.before)
        if entry.after is not None:
            after = text = _spliced(text, entry.after)
        self._last[change.path] = text
        return replace(entry.edit, change=replace(change, before=before, after=after))


def _splices(old: str, new: str) -> tuple[Splice, ...]:
    start, end, text = whole = _narrowed(old, 0, len(old), new)
    if start == end and not text:
        return ()
    if start == end or max(old.count("\n", start, end), text.count("\n")) > MOST_LINES:
        return (whole,)
    before, after = split_lines(old[start:end]), split_lines(text)
    at = list(accumulate(map(len, before), initial=start))
    return tuple(
        _narrowed(old, at[first], at[last], "".join(after[a:b]))
        for first, last, a, b in gaps(before, after)
    )


def _narrowed(old: str, start: int, end: int, text: str) -> Splice:
    """The splice without the ends that stay the same: one line can be a whole file."""
    was = old[start:end]
    sizes = range(1, min(len(was), len(text)) + 1)
    head = bisect_left(sizes, True, key=lambda size: not was.startswith(text[:size]))
    rest = sizes[: len(sizes) - head]
    tail = bisect_left(rest, True, key=lambda size: not was.endswith(text[-size:]))
    return start + head, end - tail, text[head : len(text) - tail]


def _spliced(old: str, splices: tuple[Splice, ...]) -> str:
    pieces, at = [], 0
    for start, end, text in splices:
        pieces += [old[at:start], text]
        at = end
    return "".join([*pieces, old[at:]]) if splices else old


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))
