"""Has the model say what kind of work a request asks for. All of this is pure.

The model judges the language, whichever it is. Only names that the request really holds are taken
from its answer.
"""

import re
from itertools import takewhile
from typing import Literal, get_args

from acp_server.core.messages import AssistantMessage, Data, Message, Text, UserMessage
from acp_server.core.model import Request

Kind = Literal[
    "function", "method", "property", "change", "rename", "test", "pass", "question", "other"
]
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_KINDS |= {"fix": "change", "add": "change"}  # A model may repeat the request's own verb.
ADDITIONS = ("function", "method", "property")
MOST_STEPS = 3
PURPOSE = "plan"

_SYSTEM = """\
Label each request to a programmer. Copy the names of the code that it is about.
function, method, property: add a new one
change: fix or alter code that exists, or a table or constant
rename: give code another name
test: write a test
question: explain code
other: anything else"""
_EXAMPLES = (
    ("Add a helper is_even(n) beside is_odd.", "function is_even"),
    ("load_user crashes on an empty file.", "change load_user"),
    ("Cart needs a clear() that empties it.", "method clear"),
    ("Add yen to the currencies.", "change"),
    ("Add a `strict` option to read and read_all.", "change read read_all"),
    ("Call getUsr fetchUser instead.", "rename getUsr fetchUser"),
    ("Que fait retry en cas d'erreur ?", "question retry"),
    ("Give Box a read-only area, and use it in describe.", "property area; change describe"),
    ("Write a test for wrap.", "test wrap"),
    ("Commit this and run the linter.", "other"),
    ("Orders need a total property, the sum of their lines.", "property total"),
    ("Get test_wrap to pass.", "pass test_wrap"),
)


class LedStep(Data):
    """One piece of work, and the names of the code that it is about."""

    kind: Kind
    names: tuple[str, ...] = ()


def request_for(words: str) -> Request:
    """All but its last message is always the same, so a server reads it only once."""
    messages: list[Message] = []
    for asked, label in _EXAMPLES:
        messages += UserMessage((Text(asked),)), AssistantMessage(label)
    messages.append(UserMessage((Text(words[:600]),)))
    return short_request(_SYSTEM, *messages, limit=24)


def short_request(system: str, *messages: Message, limit: int) -> Request:
    """A request for the model's one best guess, on one line."""
    return Request(
        system, messages, (), PURPOSE, limit, temperature=0, reasoning="none", stop=("\n",)
    )


def steps_in(reply: str, words: str) -> tuple[LedStep, ...]:
    found = re.findall(r"[\w$]+", words)
    # The model may leave out the underscores around a name.
    said = {word.strip("_"): word for word in found} | {word: word for word in found}
    steps: list[LedStep] = []
    for part in reply.strip().partition("\n")[0].split(";")[:MOST_STEPS]:
        # "change Box add method area" is an addition, however the label began.
        part = re.sub(rf"^\W*change\b.*\badd (?={'|'.join(ADDITIONS)})", "", part)
        label, *rest = re.findall(r"[\w$]+", re.sub(r"\([^)]*\)?", "", part)) or [""]
        kind = _KINDS.get(label.lower(), "other")
        if kind != "rename":  # "change load to handle empty files", "change run add tag argument"
            rest[1:] = takewhile(lambda word: word not in ("to", "add"), rest[1:])
        names = tuple(dict.fromkeys(said[name] for name in rest if name in said))
        if not steps or (names and kind in (*ADDITIONS, "change", "test", "rename")):
            steps.append(LedStep(kind, names))
    return tuple(dict.fromkeys(steps))
