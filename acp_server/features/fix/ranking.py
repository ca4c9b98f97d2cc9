"""Which functions to suspect, and which of their lines. These are pure functions."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from acp_server.core.messages import Data
from acp_server.source.functions import Function, SourceLine, holding

Place = tuple[str, int]  # A path within the project, and a line.

# Tuned on benchmarks/fix's tuning projects. Coverage counts from 0 to 1.
TRACEBACK = 0.15
NAMES = 0.2
PLAIN = 0.6  # What is left of the score of a line that decides and computes nothing.

_DECIDES = re.compile(
    r"[-+*/%<>&|^?]+=?|[=!]==?|if|elif|while|not|and|or|in|is|!|\d+|[Tt]rue|[Ff]alse"
)
_INERT = {"else", "try", "finally", ":", "(", ")", "[", "]", "{", "}", ",", ";"}


class Trace(Data):
    """One test's run. Without coverage it has no `lines`."""

    test: str
    lines: tuple[Place, ...] = ()  # The one that ran last comes last.
    frames: tuple[Place, ...] = ()  # The innermost comes last.
    failure: str | None = None
    # The variables at each place where a function ended. The latest comes last.
    values: tuple[tuple[str, int, str], ...] = ()
    partial: bool = False  # Whether the tracing stopped before the test did.


class Suspect(Data):
    """A function that may hold the bug, with its score."""

    function: Function
    score: float
    lines: tuple[SourceLine, ...]  # The most suspect first.


def rank(
    target: Trace, test_code: str, others: Iterable[Trace], files: Mapping[str, list[Function]]
) -> list[Suspect]:
    """Rank the functions, most suspect first.

    `files` holds the functions that may be changed. With coverage, only those that ran count.
    """
    coverage = _coverage(target, others)
    ran: dict[Function, dict[int, float]] = {}
    for (path, number), score in coverage.items():
        if function := holding(files.get(path, []), number):
            ran.setdefault(function, {})[number] = score
    if not ran:
        ran = _by_calls(test_code, [each for found in files.values() for each in found])
    raised = [(holding(files.get(path, []), line), line) for path, line in reversed(target.frames)]
    depths = {place: depth for depth, place in reversed(list(enumerate(p for p in raised if p[0])))}
    suspects = []
    for function in dict.fromkeys([*ran, *(f for f, _ in depths if f)]):
        lines = [x for x in function.lines if set(x.tokens) - _INERT and not x.in_string]
        weights = {x: ran.get(function, {}).get(x.number, 0) * _weight(x) for x in lines}
        for line in lines:
            if (function, line.number) in depths:
                weights[line] += TRACEBACK / (1 + depths[function, line.number])
        score = max(weights.values(), default=0) + NAMES * _named(function, target, test_code)
        # The first line holds the defaults, and coverage does not see it run.
        likely = [x for x in lines if weights[x] or (x is lines[0] and "=" in x.tokens)]
        suspects.append(Suspect(function, score, tuple(sorted(likely, key=lambda x: -weights[x]))))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _coverage(target: Trace, others: Iterable[Trace]) -> dict[Place, float]:
    """Ochiai's measure: high for a line that the failing tests run and the passing ones do not."""
    failing, passing, failures = Counter(target.lines), Counter[Place](), 1
    for trace in others:
        shared = [place for place in trace.lines if place in failing]
        if trace.failure is None:
            passing.update(shared)
        elif shared:
            failing.update(shared)
            failures += 1
    ochiai = {p: failing[p] / math.sqrt(failures * (failing[p] + passing[p])) for p in target.lines}
    best = max(ochiai.values(), default=1)
    return {
        place: ochiai[place] / best for place in reversed(target.lines)
    }  # Ties: the latest first.


def _by_calls(test_code: str, functions: Sequence[Function]) -> dict[Function, dict[int, float]]:
    """Estimate coverage by names: the functions that the test names, those they name, and so on."""
    reached: dict[Function, dict[int, float]] = {}
    names = set(re.findall(r"[\w$]+", test_code))
    for score in (0.6, 0.45, 0.3, 0.2):
        new = [f for f in functions if f not in reached and _called_as(f) in names]
        reached |= {f: {line.number: score for line in f.lines[len(f.lines) > 1 :]} for f in new}
        names = {token for f in new for line in f.lines for token in line.tokens}
    return reached


def _called_as(function: Function) -> str:
    return function.owner if function.name in ("__init__", "constructor") else function.name


def _weight(line: SourceLine) -> float:
    return 1 if any(map(_DECIDES.fullmatch, line.tokens)) else PLAIN


def _named(function: Function, target: Trace, test_code: str) -> float:
    """From 0 to 1: how plainly the test is about this function."""
    title = _words(re.split(r"::|\.| > ", target.test.partition("[")[0])[-1])
    own = _words(_called_as(function))
    in_title = len(own & title) / len(own) if own else 0
    in_code = bool(re.search(rf"(?<![\w$]){re.escape(_called_as(function))}\b", test_code))
    home = _words(f"{PurePosixPath(function.path).stem} {function.owner}")
    in_home = len(home & _words(target.test)) / len(home) if home else 0
    return 0.5 * in_title + 0.3 * in_code + 0.2 * in_home


def _words(name: str) -> set[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return {word.lower().removesuffix("s") for word in words} - {"test", ""}
