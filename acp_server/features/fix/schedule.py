"""Chooses which function or line to ask the model for next. These are pure functions.

A small model that is asked for a whole function mostly copies it, bug and all. So it is also asked
for single lines of the function: that takes a tenth of the time, and it knows what must change.
"""

from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice

from acp_server.core.messages import Data
from acp_server.features.fix.ranking import Suspect
from acp_server.source.functions import Function, SourceLine

VISITS = (18, 8, 4, 3, 3)  # Samples in a row for each suspect, before the next has its turn.
# First there is one request for each of the first few suspects that score nearly as the best does.
OPENING, CLOSE = 3, 0.8
SHORT = 25  # Lines. A longer function is asked for whole only after some of its lines.
LINES = 8


class SampleTarget(Data):
    """The function or line that one sample rewrites."""

    function: Function
    line: SourceLine | None  # None: the whole function.
    repeats: int  # How often the same was asked before.


def asks(suspects: Sequence[Suspect], longest: int, at_once: int = 1) -> Iterator[SampleTarget]:
    """Yield sample targets without end, if there are any.

    The model can write `longest` characters in a reply, and `at_once` samples for each target.
    """
    askable = [s for s in suspects if s.lines or len(s.function.code) <= longest]
    turns = [(_about(suspect, longest), n) for suspect, n in zip(askable, VISITS, strict=False)]
    close = [s for s in askable[:OPENING] if s.score >= CLOSE * askable[0].score]
    yield from (next(about_one) for about_one, _ in turns[: len(close)])
    for about_one, samples in cycle(turns):
        yield from islice(about_one, max(samples // at_once**2, 1))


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
