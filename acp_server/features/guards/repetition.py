"""Detects a reply that keeps repeating itself, without flagging regular text such as tables.

The stream is cut into units: the words of prose, and the whole lines of code and tables. A run of
four units that has come three times already is stale. Stale text adds to a score and fresh text
takes much more away, so the score only grows while next to nothing is new. A second score does the
same with all numbers made alike. It hardly counts in tables, whose rows differ in just that way.
"""

import re
from collections import Counter, deque
from typing import Literal

from acp_server.core.patterns import lazy_pattern

LIMIT = 3000.0  # Characters of stale prose.
_RUN = 4
_SEEN = 3
_FRESH_WEIGHT = 8
_LONG_LINE = 400
_PIECES = 3  # A reply that arrives in fewer pieces has ended by itself.
_WORD = lazy_pattern(r"[\u3000-\u9fff]|\w{1,40}|\S")
_NUMBER = lazy_pattern(r"\b[^\W\d]*\d\w*")
_PLAIN_WORD = lazy_pattern(r"[\u3000-\u9fff]|\b[^\W\d_]+\b")

Kind = Literal["text", "reasoning", "arguments"]


class _Score:
    def __init__(self) -> None:
        self.value = 0.0
        self._run: deque[str] = deque(maxlen=_RUN)
        self._seen: Counter[int] = Counter()

    def add(self, unit: str, weight: float) -> None:
        self._run.append(unit)
        key = hash(tuple(self._run))
        self._seen[key] += 1
        direction = 1 if self._seen[key] > _SEEN else -_FRESH_WEIGHT
        self.value = max(0, self.value + direction * weight * (len(unit) + 1))


class Repetition:
    """Watches one kind of text in one reply, in time linear in its length."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._pending = ""
        self._fenced = False
        self._exact, self._blurred = _Score(), _Score()
        self._pieces_over = 0

    @property
    def score(self) -> float:
        return max(self._exact.value, self._blurred.value)

    def feed(self, text: str) -> bool:
        """Add text, and return whether the stream is now repeating itself."""
        text = self._pending + text
        if self._kind == "arguments":
            text = text.replace("\\n", "\n")
        *lines, self._pending = text.split("\n")
        if len(self._pending) > _LONG_LINE:
            head, space, tail = self._pending.rpartition(" ")
            whole_words = space and len(tail) < _LONG_LINE // 4
            line, self._pending = (head + space, tail) if whole_words else (self._pending, "")
            lines.append(line)
        for line in lines:
            self._add(line)
        self._pieces_over = self._pieces_over + 1 if self.score > LIMIT else 0
        return self._pieces_over >= _PIECES

    def _add(self, line: str) -> None:
        self._fenced ^= line.lstrip().startswith("```")
        is_code = self._fenced or self._kind == "arguments"
        is_prose = not is_code and _is_prose(line)
        # A reply is stopped after LIMIT / weight stale characters: 3,000 of prose, 6,000 of rows,
        # 18,000 of code, and 300,000 where only the numbers in rows or code change.
        exact = 1 if is_prose else 1 / 6 if is_code else 1 / 2
        blurred = 1 / 100 if not is_prose else 1 / 2 if self._kind == "reasoning" else 1 / 4
        by_words = is_prose or len(line) > _LONG_LINE // 2
        for unit in (by_words and _WORD.findall(line)) or [line]:
            self._exact.add(unit, exact)
            self._blurred.add(_NUMBER.sub("0", unit), blurred)


def _is_prose(line: str) -> bool:
    if "|" in line or "\t" in line:
        return False
    return len(_PLAIN_WORD.findall(line)) >= 4 * max(1, len(re.findall(r"\d+", line)))
