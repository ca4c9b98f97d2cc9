"""Compares two lists of lines. Every diff and merge in the program is built on this.

Invariant: time and memory grow about as fast as the texts. The library finds a shortest diff, but
its cost is the product of the lengths, so long texts are cut into pieces first. A diff is always
correct; across a cut it may be longer than it need be.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

LARGEST_TABLE = 4096**2  # Pairs of lines that are compared at once, at one bit each.
_LONGEST_SLIDE = 16  # Lines.


class Gap(NamedTuple):
    """One difference: the old lines from `start` up to `end` became these new ones."""

    start: int
    end: int
    new_start: int
    new_end: int


class DiffLine(NamedTuple):
    """One line of a diff."""

    sign: str  # "+", "-" or " ".
    number: int
    text: str


class DiffSection(NamedTuple):
    """A group of changed lines with their context, and the lines that it spans."""

    span: Gap
    rows: tuple[DiffLine, ...]


def gaps(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Gap]:
    """The differences, in order. Equal lines lie between any two."""
    head = _shared_prefix(old, new)
    tail = _shared_prefix(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    # A line that only one side has cannot match. Without those, most edits leave nothing to do.
    shared = set(old[head:old_end]) & set(new[head:new_end])
    numbers = {line: number for number, line in enumerate(shared)}
    old_at = [at for at in range(head, old_end) if old[at] in numbers]
    new_at = [at for at in range(head, new_end) if new[at] in numbers]
    pairs = _matches([numbers[old[at]] for at in old_at], [numbers[new[at]] for at in new_at])
    found, start, new_start = [], head, head
    for end, stop in [*((old_at[i], new_at[j]) for i, j in pairs), (old_end, new_end)]:
        if start < end or new_start < stop:
            found.append(Gap(start, end, new_start, stop))
        start, new_start = end + 1, stop + 1
    return _joined(found, old, new)


def passages(old: Sequence[str], new: Sequence[str], context: int) -> Iterator[DiffSection]:
    """The differences as a person reads them: near ones together, among unchanged lines."""
    groups: list[list[Gap]] = []
    for gap in gaps(old, new):
        if groups and gap.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(gap)
        else:
            groups.append([gap])
    for group in groups:
        first, last = group[0], group[-1]
        before, after = min(context, first.start), min(context, len(old) - last.end)
        span = Gap(
            first.start - before, last.end + after, first.new_start - before, last.new_end + after
        )
        shown: list[DiffLine] = []
        at = span.new_start
        for gap in group:
            shown += (DiffLine(" ", n + 1, new[n]) for n in range(at, gap.new_start))
            shown += (DiffLine("-", n + 1, old[n]) for n in range(gap.start, gap.end))
            shown += (DiffLine("+", n + 1, new[n]) for n in range(gap.new_start, gap.new_end))
            at = gap.new_end
        shown += (DiffLine(" ", n + 1, new[n]) for n in range(at, span.new_end))
        yield DiffSection(span, tuple(shown))


def unified(old: Sequence[str], new: Sequence[str], old_name: str, new_name: str) -> str:
    """A diff in the format of `diff -u`. The lines keep their line ends."""
    lines = []
    for (start, end, new_start, new_end), shown in passages(old, new, context=3):
        lines.append(f"@@ -{_range(start, end)} +{_range(new_start, new_end)} @@\n")
        lines += (row.sign + row.text for row in shown)
    no_newline = "\n\\ No newline at end of file\n"
    body = "".join(line if line.endswith("\n") else line + no_newline for line in lines)
    return body and f"--- {old_name}\n+++ {new_name}\n{body}"


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (start < end)},{end - start}"


def _matches(old: list[int], new: list[int]) -> Iterator[tuple[int, int]]:
    """The positions of the lines that stay."""
    i = j = 0
    for a, b in _anchors(old, new) if len(old) * len(new) > LARGEST_TABLE else ():
        yield from _compared(old[i:a], new[j:b], i, j)
        yield a, b
        i, j = a + 1, b + 1
    yield from _compared(old[i:], new[j:], i, j)


def _compared(old: list[int], new: list[int], i: int, j: int) -> Iterator[tuple[int, int]]:
    """The matches in one piece, which starts at `i` and `j`. One that is too long is halved."""
    if old == new:
        yield from ((i + n, j + n) for n in range(len(old)))
    elif len(old) * len(new) > LARGEST_TABLE:
        a, b = len(old) // 2, len(new) // 2
        yield from _compared(old[:a], new[:b], i, j)
        yield from _compared(old[a:], new[b:], i + a, j + b)
    elif old and new:
        from rapidfuzz.distance import LCSseq

        for block in LCSseq.editops(old, new).as_matching_blocks():
            yield from ((i + block.a + n, j + block.b + n) for n in range(block.size))


def _anchors(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """Where to cut: the longest series of lines that both sides have once, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(old) if in_old[line] == 1 == in_new[line]}
    ends: list[int] = []  # For each length, the earliest old line at which such a series ends.
    ranked = []
    for b, line in enumerate(new):
        if (a := places.get(line)) is not None:
            rank = bisect_left(ends, a)
            ends[rank : rank + 1] = [a]
            ranked.append((rank, a, b))
    series: list[tuple[int, int]] = []
    for rank, a, b in reversed(ranked):
        if rank == len(ends) - len(series) - 1:
            series.append((a, b))
    return series[::-1]


def _joined(found: list[Gap], old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Gap]:
    """Join an insertion or deletion to the gap before it, where sliding it there means the same.

    A shortest diff may match a blank line in the middle of an added block, and so split the block.
    """
    joined: list[Gap] = []
    for gap in found:
        one_sided = gap.start == gap.end or gap.new_start == gap.new_end
        if joined and one_sided and (between := gap.start - joined[-1].end) <= _LONGEST_SLIDE:
            last = joined[-1]
            end, new_end = gap.end - between, gap.new_end - between
            if old[end : gap.end] == new[new_end : gap.new_end]:
                joined[-1] = Gap(last.start, end, last.new_start, new_end)
                continue
        joined.append(gap)
    return joined


def _shared_prefix(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
