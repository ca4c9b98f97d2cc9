"""The prompts that `/fix` sends to the model.

A small machine reads a prompt slowly, so these are short, and all that are about one function
begin alike: the server then reads only the last sentence of each.
"""

from itertools import takewhile
from string import ascii_lowercase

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
CAUSE = "The test fails because"
# Whatever begins at the margin comes after the statement that was asked for.
_AT_MARGIN = tuple(f"\n{first}" for first in f"{ascii_lowercase}_#@")


class FailureShown(Data):
    """What the model is told of the failing test."""

    test: str  # Its code, as far as the line that fails.
    failure: str
    values: tuple[tuple[str, int, str], ...] = ()  # As `Trace.values`.


def excerpt(lines: list[str], failing: int | None) -> str:
    """A test's first line, and those that lead up to the failing one, counted from 0."""
    end = len(lines) if failing is None else failing + 1
    while end < len(lines) and is_open("".join(lines[failing:end])):
        end += 1
    kept = [line[:200] for line in lines[:end] if line.strip()]
    if len(kept) > TEST_LINES:
        kept[1 : 2 - TEST_LINES] = ["    ..."]
    return "\n".join(kept)


def for_function(evidence: FailureShown, function: Function) -> Request:
    ask = f"Find the bug, and write the corrected function `{function.name}`."
    return _request(_user(f"{_case(evidence, function, function.code)}\n{ask}"))


def for_cause(evidence: FailureShown, function: Function) -> Request:
    """The request for one sentence on why the test fails. The server must let us begin it."""
    case = _case(evidence, function, _code(function))
    asked = _user(f"{case}\nSay why, and fix the function.")
    return Request("You fix bugs.", (asked,), (), PURPOSE, 50, start=CAUSE, stop=("\n", ". "))


def for_wrong_line(evidence: FailureShown, function: Function, cause: str) -> Request:
    start = f"{cause}. The line to change in `{function.name}` is `"
    asked = for_cause(evidence, function)
    return replace(asked, start=start, stop=("\n", "`"), max_output=30, temperature=0)


def for_form(
    evidence: FailureShown, function: Function, cause: str, form: str, line: SourceLine | None
) -> Request:
    """The request for a line's replacement, a check before a line, or else the whole function."""
    asked, language = for_cause(evidence, function), function.language
    if not line:
        body = statement_lines(function)
        header = takewhile(lambda each: each not in body, function.shown if body else ())
        begun = "".join(f"{each.text}\n" for each in header if each.tokens)
        start = f"{cause}. The corrected function, without comments:\n```{language}\n{begun}"
        limit = len(_code(function)) // 3 + 70
        return replace(asked, start=start, stop=_AT_MARGIN if begun else (), max_output=limit)
    old = line.text.strip()
    if form == "insert":
        start = f"{cause}. Add this check before `{old}`:\n```{language}\nif"
        return replace(asked, start=start, stop=("\n\n", *_AT_MARGIN), max_output=70)
    start = f"{cause}. Change this line:\n```diff\n- {old}\n+"
    return replace(asked, start=start, stop=("\n",), max_output=len(old) // 2 + 40)


def statement_lines(function: Function) -> list[SourceLine]:
    """The lines of the function's body on which a statement, or a clause of one, begins."""
    # Outside Python, a brace opens a block, even within a call's brackets.
    blocks = [] if function.language == "python" else ["{"]
    lines: list[SourceLine] = []
    opened: list[str] = []
    for line in function.lines:
        inside = line.in_string or (opened and opened[-1] not in blocks)
        if set(line.tokens) - set("{}()[];,") and not inside and line is not function.lines[0]:
            lines.append(line)
        for token in line.tokens:
            if token in ("(", "[", "{", "${"):
                opened.append(token)
            elif token in (")", "]", "}"):
                del opened[-1:]
    return lines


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
    purpose = " ".join(function.docstring.partition("\n\n")[0].split())[:DOCSTRING]
    paragraphs = (
        f"This test fails:\n{fenced(evidence.test, function.language)}",
        _gist(evidence.failure),
        f"The bug is in this function:\n{fenced(code, function.language)}",
        purpose and f"Its documentation: {purpose}",
        _values(evidence, function),
    )
    return "\n".join(filter(None, paragraphs))


def _code(function: Function) -> str:
    """The function without its comments, which can take longer to read than all the rest."""
    return "\n".join(line.text for line in function.shown if line.tokens or line.in_string)


def _gist(failure: str) -> str:
    """The failure without the diff of two values, if its first line shows both of them whole."""
    first = failure.strip().partition("\n")[0]
    shows_both = " == " in first or " != " in first
    return (first if shows_both and "..." not in first else failure.strip())[:FAILURE]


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


def is_open(code: str) -> bool:
    """Whether the code opens more brackets than it closes."""
    return sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))
