"""Finds the passage that an edit names, and replaces it.

Invariant: pure, and forgiving of form alone. Indentation, trailing spaces, the style of quotes and
copied line numbers may differ; a passage that differs in substance, or occurs twice, is never
guessed at.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.source.indentation import indent_of, reindent, width
from acp_server.source.typography import flattened, with_typography

_LINE_NUMBER = lazy_pattern(r"^ *\d+[|\t]", re.MULTILINE)
_CLOSER = lazy_pattern(r"\s*([)\]}]|</|(else|elif|except|finally|end|fi|done|case)\b)")
_LIKENESS = 0.5  # Below this, a passage is too unlike to be worth showing.


class Passage(Data):
    """Lines `start` up to `end`, counted from 0."""

    start: int
    end: int


class Replaced(Data):
    """The passage was found: `text` is the whole text after the replacement."""

    text: str
    count: int = 1
    reindented: bool = False


class Ambiguous(Data):
    """The passage occurs more than once, so nothing was replaced."""

    passages: tuple[Passage, ...]


class Missing(Data):
    """The passage was not found. `nearest` is the most similar one, if any."""

    nearest: Passage | None


Outcome = Replaced | Ambiguous | Missing


def replace_passage(text: str, old: str, new: str, *, everywhere: bool = False) -> Outcome:
    """Put `new` in the place of `old`, which must not be empty."""
    outcome = _replace(text, old, new, everywhere)
    if not outcome and (flattened(text), flattened(old)) != (text, old):
        outcome = _replace(flattened(text), flattened(old), new, everywhere)
        if isinstance(outcome, Replaced):
            outcome = replace(outcome, text=with_typography(text, outcome.text))
    return outcome or Missing(nearest(text.split("\n"), old.strip("\n").split("\n")))


def _replace(text: str, old: str, new: str, everywhere: bool) -> Outcome | None:
    for strategy in (_exactly, _by_lines, _within_lines):
        if outcome := strategy(text, old, new, everywhere):
            return outcome
    if all(_LINE_NUMBER.match(line) for line in old.strip("\n").split("\n")):
        return _by_lines(text, _LINE_NUMBER.sub("", old), _LINE_NUMBER.sub("", new), everywhere)
    return None


def _exactly(text: str, old: str, new: str, everywhere: bool) -> Outcome | None:
    # A lookahead finds overlapping occurrences too, which are just as ambiguous.
    starts = [match.start() for match in re.finditer(f"(?={re.escape(old)})", text)]
    if not starts:
        return None
    if len(starts) > 1 and not everywhere:
        return Ambiguous(_passages(text, starts, old))
    indents = (text[text.rfind("\n", 0, start) + 1 : start] for start in starts)
    if "\n" in new.strip("\n") and all(_lost_indent(x, old, new) for x in indents):
        by_lines = _by_lines(text, old, new, everywhere)
        if isinstance(by_lines, Replaced) and by_lines.count == len(starts):
            return by_lines
    return Replaced(text.replace(old, new), text.count(old))


def _lost_indent(before: str, old: str, new: str) -> bool:
    """Whether the model wrote both texts without the indentation that stands `before` the match.

    Then the match is exact by luck, and only the first new line would land at the right depth.
    """
    if not before or before.strip() or "\n" in old.strip("\n"):
        return False
    if indent_of(old):
        return True
    first, second = new.strip("\n").split("\n")[:2]
    if not second.strip() or _CLOSER.match(second):
        return False
    if indent_of(second) and indent_of(second)[0] != before[0]:
        return True
    opens_block = first.rstrip().endswith((":", "{"))
    return width(second) < width(before) + opens_block


def _passages(text: str, starts: Sequence[int], old: str) -> tuple[Passage, ...]:
    height = old.rstrip("\n").count("\n") + 1
    passages = []
    line = counted = 0
    for start in starts:
        line, counted = line + text.count("\n", counted, start), start
        passages.append(Passage(line, line + height))
    return tuple(passages)


def _by_lines(text: str, old: str, new: str, everywhere: bool) -> Outcome | None:
    if not old.strip():
        return None
    lines = text.split("\n")
    old_lines, new_lines = _without_margins(old, new)
    height, first = len(old_lines), old_lines[0].split()
    starts = [
        start
        for start in range(len(lines) - height + 1)
        if lines[start].split() == first
        and all(map(_same_line, lines[start : start + height], old_lines))
    ]
    if not starts:
        return None
    if len(starts) > 1 and not everywhere:
        return Ambiguous(tuple(Passage(start, start + height) for start in starts))
    result: list[str] = []
    done = count = 0
    for start in starts:
        if start >= done:
            found = lines[start : start + height]
            surroundings = lines[max(0, start - 200) : start + height + 200]
            result += lines[done:start] + reindent(old_lines, new_lines, found, surroundings)
            done, count = start + height, count + 1
    return Replaced("\n".join(result + lines[done:]), count, reindented=True)


def _within_lines(text: str, old: str, new: str, everywhere: bool) -> Outcome | None:
    """Match a passage of several lines that starts or ends in the middle of a line."""
    old_lines, new_lines = old.split("\n"), new.split("\n")
    if len(old_lines) < 2 or not old_lines[0].strip() or not "".join(old_lines[1:]).strip():
        return None
    pattern = r"[ \t]*\n[ \t]*".join(re.escape(line.strip()) for line in old_lines[:-1])
    pattern += r"[ \t]*\n" + (r"[ \t]*" + re.escape(x) if (x := old_lines[-1].lstrip()) else "")
    starts = [match.start() for match in re.finditer(f"(?={pattern})", text)]
    if not starts:
        return None
    if len(starts) > 1 and not everywhere:
        return Ambiguous(_passages(text, starts, old))
    lines = text.split("\n")

    def replacement(match: re.Match[str]) -> str:
        rest = reindent(old_lines[1:], new_lines[1:], match[0].split("\n")[1:], lines)
        return "\n".join([new_lines[0].lstrip() if indent_of(old) else new_lines[0], *rest])

    return Replaced(*re.subn(pattern, replacement, text), reindented=True)


def _without_margins(old: str, new: str) -> tuple[list[str], list[str]]:
    """Split both into lines, dropping the blank lines around `old` and as many around `new`."""
    old_lines, new_lines = old.split("\n"), new.split("\n")
    for edge in (-1, 0):
        while not old_lines[edge].strip():
            del old_lines[edge]
            if new_lines and not new_lines[edge].strip():
                del new_lines[edge]
    return old_lines, new_lines


def _same_line(line: str, given: str) -> bool:
    line, given = line.strip(), given.strip()
    if line == given or "\t" not in line:
        return line == given
    # Spaces may stand for a tab. Other spacing counts: it may be inside a string.
    pieces = (re.escape(piece.strip(" ")) for piece in line.split("\t") if piece.strip(" "))
    return re.fullmatch(r"[ \t]+".join(pieces), given) is not None


def nearest(lines: Sequence[str], old: Sequence[str]) -> Passage | None:
    """The passage most like `old`. Each line that resembles one of its lines votes for a start."""
    places: dict[str, list[int]] = {}
    for index, line in enumerate(lines):
        places.setdefault(line.strip()[:200], []).append(index)
    wanted = [(offset, line.strip()[:200]) for offset, line in enumerate(old) if line.strip()]
    pairs = [(offset, line) for offset, line in wanted if line in places]
    for offset, line in sorted(wanted, key=lambda pair: -len(pair[1]))[:2]:
        words = set(re.findall(r"\w+", line))
        akin = sorted(places, key=lambda x: -len(words.intersection(re.findall(r"\w+", x))))
        pairs += [(offset, x) for x in get_close_matches(line, akin[:200], 2, _LIKENESS)]
    votes: dict[int, float] = defaultdict(float)
    for offset, line in pairs:
        for index in places[line]:
            votes[max(0, index - offset)] += 1 / len(places[line])

    def likeness(start: int) -> float:
        texts = (" ".join("\n".join(x).split())[:1000] for x in (old, lines[start:][: len(old)]))
        return SequenceMatcher(None, next(texts), next(texts), autojunk=False).ratio()

    best = max(sorted(votes, key=lambda start: -votes[start])[:5], key=likeness, default=None)
    return None if best is None else Passage(best, min(best + len(old), len(lines)))
