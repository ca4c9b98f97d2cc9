"""Writes the brief: the message that replaces everything that a compaction removes.

Invariant: everything in it but the summary comes from the journal, so a model that summarises
badly loses none of it. Each part is whole unless together they outgrow their room.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

from acp_server.core.messages import Data, Message, Todo, UserMessage
from acp_server.core.patterns import lazy_pattern
from acp_server.core.tokens import clip, first_that_fit, line_tokens, shares

HEADING = (
    "[The earlier conversation was compacted; search_history searches all of it. "
    "Go on with the work.]"
)
_EVERYTHING = 10**9
_LEFT_OUT = 12  # Tokens for the line that counts what is left out.
_A_LITTLE = 50
_QUOTES = 8
_SENTENCE = lazy_pattern(r"(?<=[.!?])\s+|\n+")
_CONSTRAINT = lazy_pattern(
    r"\b(never|always|must|only|not|no|avoid|keep|without)\b|n['\u2019]t\b", re.I
)


class BriefContents(Data):
    """The facts that go into a brief."""

    requests: tuple[str, ...] = ()  # Oldest first.
    goal: str = ""  # The request that began the present turn.
    todos: tuple[Todo, ...] = ()
    changed: tuple[str, ...] = ()  # Latest first.
    tests: str = ""
    carried: tuple[str, ...] = ()  # From features, such as the running tasks.
    summary: str = ""
    steps: tuple[str, ...] = ()  # The last ones that were removed, oldest first.


def brief(facts: BriefContents, tokens: int) -> UserMessage:
    parts: list[tuple[str, int, Callable[[int], str]]] = [
        ("The user's requests, word for word:\n", 12, partial(_requests, facts)),
        ("Summary so far:\n", 3, partial(clip, facts.summary)),
        ("Todos:\n", 4, partial(_todos, facts.todos)),
        ("Files changed: ", 3, partial(_listed, facts.changed, ", ")),
        ("Latest test results:\n", 2, partial(clip, facts.tests)),
        *(("", 2, partial(clip, text)) for text in facts.carried),
        ("Last steps before those below:\n", 1, partial(_steps, facts.steps)),
    ]
    parts = [part for part in parts if part[2](_EVERYTHING)]
    tokens -= line_tokens(HEADING) + sum(line_tokens(title) for title, _, _ in parts)
    wants = [line_tokens(write(_EVERYTHING)) for _, _, write in parts]
    given = shares(tokens, wants, [weight for _, weight, _ in parts])
    paragraphs = [
        title + write(_EVERYTHING if share == want else share)
        for (title, _, write), want, share in zip(parts, wants, given, strict=True)
    ]
    return UserMessage.from_runtime("\n\n".join([HEADING, *paragraphs]))


def is_brief(message: Message) -> bool:
    if not isinstance(message, UserMessage):
        return False
    return message.author == "runtime" and message.text.startswith(HEADING)


def _requests(facts: BriefContents, tokens: int) -> str:
    """Quote the user's requests. The goal, the first and the latest get most of the room.

    Each other request gets a little, or is left out.
    """
    requests = list(dict.fromkeys(reversed(facts.requests)))[::-1]
    wants = {request: line_tokens(_quoted(request)) for request in requests}
    if sum(wants.values()) <= tokens:
        return "\n".join(map(_quoted, requests))
    main = {facts.goal, facts.requests[0], requests[-1]} & wants.keys()
    spare = tokens = tokens - _LEFT_OUT
    spare -= min(sum(wants[request] for request in main), tokens * 3 // 4)
    least = dict.fromkeys(main, 0)
    newest_first = requests[::-1]
    for request in sorted(newest_first, key=lambda text: not _CONSTRAINT.search(text)):
        if request not in main and (little := min(wants[request], _A_LITTLE)) <= spare:
            least[request] = little
            spare -= little
    kept = [request for request in requests if request in least]
    weights = [1000 if r == facts.goal else 100 if r in main else 1 for r in kept]
    more = shares(tokens - sum(least.values()), [wants[r] - least[r] for r in kept], weights)
    lines = [
        _quoted(r if least[r] + extra == wants[r] else _abridged(r, least[r] + extra - _QUOTES))
        for r, extra in zip(kept, more, strict=True)
    ]
    missing = len(requests) - len(kept)
    return "\n".join([*lines, f"({missing} more are in the history)"] if missing else lines)


def _quoted(request: str) -> str:
    return f"<request>{request}</request>"


def _abridged(request: str, tokens: int) -> str:
    """Shorten a request to its start, its end, and the sentences that read like constraints."""
    ends = clip(request, tokens // 2)
    rules = [s for s in _SENTENCE.split(request) if _CONSTRAINT.search(s) and s not in ends]
    kept = first_that_fit(sorted(dict.fromkeys(rules), key=len), tokens // 2 - 4)
    return clip(request, tokens, " […] ".join(["", *sorted(kept, key=rules.index), ""]))


def _todos(todos: Sequence[Todo], tokens: int) -> str:
    lines = [f"- [{todo.status}] {todo.text}" for todo in todos]
    if sum(map(line_tokens, lines)) > tokens:
        lines.sort(key=lambda line: line.startswith("- [completed]"))
    return _listed(lines, "\n", tokens)


def _listed(items: Sequence[str], separator: str, tokens: int) -> str:
    kept = first_that_fit(items, tokens - _LEFT_OUT // 2)
    missing = len(items) - len(kept)
    return separator.join([*kept, f"and {missing} more"] if missing else kept)


def _steps(steps: Sequence[str], tokens: int) -> str:
    return "\n".join(reversed(first_that_fit(steps[::-1], tokens)))
