"""Reads what type checkers and linters print, and tells which of it a change added.

Invariant: pure functions. A finding that the old code had too is never new, wherever it has moved.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from acp_server.core.messages import Data

_PATH = r"(?P<path>[^\s:(][^:(]*?\.\w+)"
_PLACED = (
    re.compile(rf"(?:vet: )?{_PATH}:(?P<line>\d+)(?::\d+){{0,3}}(?::| -)? +(?P<text>\S.*)"),
    re.compile(rf"{_PATH}\((?P<line>\d+),\d+\): (?P<text>.*)"),  # tsc
)
_UNDER_FILE = re.compile(r"\W*(?P<line>\d+):\d+ +(?P<text>\S.*)")  # eslint and xo
_FILE_HEADING = re.compile(r"(?P<path>[\w./][^:]*\.[a-z]+)(:\d+:\d+)?")
_UNFORMATTED = re.compile(r"\[warn\] (?P<path>\S+\.\w+)")  # prettier
# Missing stubs are a fault of the environment, not of the change.
_NO_FINDING = re.compile(r"(note|information|help)\b|.*\[import-untyped\]$")
_DECORATION = re.compile(r"^error\b:? *|FIXABLE|\N{BOX DRAWINGS HEAVY HORIZONTAL}")
_LONGEST = 1000  # Characters of a line that are read.


class Diagnostic(Data):
    """One finding of an analyser."""

    path: str  # As it was printed.
    line: int
    message: str
    code: str = ""  # The text of that line.

    @property
    def is_warning(self) -> bool:
        return self.message.startswith("warning")


def diagnostics_in(output: str) -> Iterator[Diagnostic]:
    heading = ""
    for whole in output.splitlines():
        line = whole.strip()[:_LONGEST]
        if found := next(filter(None, (pattern.fullmatch(line) for pattern in _PLACED)), None):
            if not _NO_FINDING.match(found["text"]):
                yield Diagnostic(found["path"], int(found["line"]), _tidy(found["text"]))
        elif heading and (found := _UNDER_FILE.fullmatch(line)):
            yield Diagnostic(heading, int(found["line"]), _tidy(found["text"]))
        elif found := _UNFORMATTED.fullmatch(line):
            yield Diagnostic(found["path"], 1, "it is not formatted")
        elif found := _FILE_HEADING.fullmatch(line):
            heading = found["path"]


def added(before: Sequence[Diagnostic], after: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The findings with no counterpart in the old code.

    A counterpart is on a line of the same text, in any file, or else in the same file.
    """
    keys: tuple[Callable[[Diagnostic], Hashable], ...] = (
        lambda each: (_gist(each), each.path, each.code),
        lambda each: (_gist(each), each.code),
        lambda each: (_gist(each), each.path),
    )
    for key in keys:
        before, after = _unmatched(before, after, key), _unmatched(after, before, key)
    return list(after)


def _unmatched(
    own: Sequence[Diagnostic], others: Sequence[Diagnostic], key: Callable[[Diagnostic], Hashable]
) -> list[Diagnostic]:
    spare, left = Counter(map(key, others)), []
    for each in own:
        spare[key(each)] -= 1
        left += [each] if spare[key(each)] < 0 else []
    return left


def _gist(diagnostic: Diagnostic) -> str:
    """The message without its numbers, which name other lines or measure this one."""
    return re.sub(r"\b\d+\b", "", diagnostic.message)


def _tidy(text: str) -> str:
    return " ".join(_DECORATION.sub("", text).split())
