"""The prompts that `/fix` sends to the model.

A small machine reads a prompt slowly, so these are short, and all that are about one function
begin alike: the server then reads only the last sentence of each.
"""

from msgspec.structs import replace

from acp_server.core.messages import AssistantMessage, Data, Message, Text, UserMessage
from acp_server.core.model import Request
from acp_server.core.text import fenced
from acp_server.source.functions import Function, SourceLine

SYSTEM = "You fix bugs. Answer with one block of code, and no explanation."
PURPOSE = "fix"
TEST_LINES = 12
NEARBY = 16  # Lines.
DOCSTRING = 240  # Characters.
FAILURE = 300


class FailureShown(Data):
    """What the model is told of the failing test."""

    test: str  # Its code, as far as the line that fails.
    failure: str
    values: tuple[tuple[str, int, str], ...] = ()  # As `Trace.values`.


def excerpt(lines: list[str], failing: int | None) -> str:
    """A test's first line, and those that lead up to the failing one, counted from 0."""
    end = len(lines) if failing is None else failing + 1
    while end < len(lines) and _is_open("".join(lines[failing:end])):
        end += 1
    kept = [line[:200] for line in lines[:end] if line.strip()]
    if len(kept) > TEST_LINES:
        kept[1 : 2 - TEST_LINES] = ["    ..."]
    return "\n".join(kept)


def for_function(evidence: FailureShown, function: Function) -> Request:
    ask = f"Find the bug, and write the corrected function `{function.name}`."
    return _request(_user(f"{_case(evidence, function, function.code)}\n{ask}"))


def for_rest(evidence: FailureShown, function: Function, line: SourceLine | None) -> Request:
    """The request for a whole function, for a server that lets us begin the reply.

    The reply is begun with the code before the suspect line and a comment that announces a fix. So
    the model cannot just copy the function, and it may insert lines as well as change them.
    """
    shown = function.shown
    body = next(
        (x for x in shown[1:] if x.text[:1].isspace() and _may_precede(shown, x)), shown[-1]
    )
    at = shown.index(line) if line in shown and line.number > body.number else shown.index(body)
    while at > 1 and not _may_precede(shown, shown[at]):
        at -= 1
    margin = shown[at].text[: len(shown[at].text) - len(shown[at].text.lstrip())]
    mark = "#" if function.language == "python" else "//"
    begun = [*(each.text for each in shown[:at]), f"{margin}{mark} Fix:"] if line and at else []
    start = "\n".join([f"```{function.language}", *begun]) + "\n" * (not begun)
    limit = len(function.code) // 3 + 120
    return replace(for_function(evidence, function), start=start, max_output=limit)


def _may_precede(shown: list[SourceLine], line: SourceLine) -> bool:
    """Whether a statement could be put before this line."""
    before = "".join(
        token for each in shown[: shown.index(line)] for token in each.tokens if token in "()[]"
    )
    return not line.in_string and not _is_open(before)


def for_line(evidence: FailureShown, function: Function, line: SourceLine) -> Request:
    """The request to correct one line.

    Without the example, a small model gives the line back as it was.
    """
    ask = "I will name a wrong line. Answer with only that line, changed a little."
    example = "if count {} limit:" if function.language == "python" else "if (count {} limit) {{"
    return _request(
        _user(f"{_case(evidence, function, _around(function, line))}\n{ask}"),
        AssistantMessage("OK."),
        _user(f"Wrong: `{example.format('>')}`"),
        AssistantMessage(f"`{example.format('>=')}`"),
        _user(f"Wrong: `{line.text.strip()}`"),
    )


def _around(function: Function, line: SourceLine) -> str:
    """A part of a long function. Lines that are near each other get the same part."""
    shown = function.shown
    if len(shown) <= 2 * NEARBY:
        return function.code
    start = shown.index(line) // NEARBY * NEARBY
    first, end = max(start - NEARBY // 2, 1), start + NEARBY + NEARBY // 2
    gap = ["    ..."]
    middle = [each.text for each in shown[first:end]]
    return "\n".join([shown[0].text, *gap * (first > 1), *middle, *gap * (end < len(shown))])


def _case(evidence: FailureShown, function: Function, code: str) -> str:
    purpose = " ".join(function.docstring.split())[:DOCSTRING]
    paragraphs = (
        f"This test fails:\n{fenced(evidence.test, function.language)}",
        evidence.failure.strip()[:FAILURE],
        f"The bug is in this function:\n{fenced(code, function.language)}",
        purpose and f"Its documentation: {purpose}",
        _values(evidence, function),
    )
    return "\n".join(filter(None, paragraphs))


def _values(evidence: FailureShown, function: Function) -> str:
    lines = {(function.path, line.number): line.text.strip() for line in function.lines}
    for path, number, told in reversed(evidence.values):
        if told and (path, number) in lines:
            return f"Its last call ended at `{lines[path, number]}`, with {told[:FAILURE]}"
    return ""


def _request(*messages: Message) -> Request:
    return Request(SYSTEM, messages, purpose=PURPOSE)


def _user(text: str) -> UserMessage:
    return UserMessage((Text(text),))


def _is_open(code: str) -> bool:
    return sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))
