"""Chooses which function or line to ask the model for next. These are pure functions.

A small model that is asked for a whole function mostly copies it, bug and all. So it is also asked
for single lines of the function: that takes a tenth of the time, and it knows what must change.
"""

from collections.abc import Iterator, Sequence
from itertools import count, cycle

from acp_server.core.messages import Data
from acp_server.features.fix.ranking import Suspect
from acp_server.source.functions import Function, SourceLine

VISITS = (18, 8, 4, 3, 3)  # Samples in a row for each suspect, before the next has its turn.
OPENING = 3  # First there is one request for each of so many suspects.
SHORT = 25  # Lines. A longer function is asked for whole only after some of its lines.
LINES = 8


class SampleTarget(Data):
    """The function or line that one sample rewrites."""

    function: Function
    line: SourceLine | None  # None: the whole function.
    repeats: int  # How often the same was asked before.


def visits(suspects: int, at_once: int = 1) -> Iterator[int]:
    """Yield the rank of the suspect for each request, without end. Each gets `at_once` samples."""
    yield from range(min(suspects, OPENING))
    for rank, samples in cycle(enumerate(VISITS[:suspects])):
        yield from [rank] * max(samples // at_once, 1)


def asks(suspects: Sequence[Suspect], longest: int) -> Iterator[SampleTarget]:
    """Yield sample targets without end, if there are any. A reply holds `longest` characters."""
    askable = [s for s in suspects if s.lines or len(s.function.code) <= longest]
    targets = [_about(suspect, longest) for suspect in askable[: len(VISITS)]]
    return (next(targets[rank]) for rank in visits(len(targets)))


def _about(suspect: Suspect, longest: int) -> Iterator[SampleTarget]:
    """Yield one suspect's targets, each at its own interval: the likeliest line most often."""
    function = suspect.function
    intervals: dict[SourceLine | None, float] = {}
    due: dict[SourceLine | None, float] = {}
    if len(function.code) <= longest:
        intervals[None], due[None] = 6, 0 if function.code.count("\n") < SHORT else 5
    for rank, line in enumerate(suspect.lines[:LINES], 1):
        intervals[line] = due[line] = rank
    repeats = {line: count() for line in due}
    while True:
        next_up = min(due, key=due.__getitem__)
        due[next_up] += intervals[next_up]
        yield SampleTarget(function, next_up, next(repeats[next_up]))
