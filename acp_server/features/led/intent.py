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
_KINDS |= {"edit": "change", "file": "function", "module": "function"}
_KINDS |= {"fix": "change", "add": "change"}  # A model may repeat the request's own verb.
ADDITIONS = ("function", "method", "property")
_GOES_ON = ("to", "add", "with", "in", "edit")
MOST_STEPS = 3
PURPOSE = "plan"

# Under the word "change" a small model files additions too. Under "edit" it seldom does.
_SYSTEM = """\
Label each request to a programmer. Copy the names from the request.
new function, new method, new property: it does not exist yet
edit: fix or extend a function that exists, or alter a table or constant
rename, test, pass, question
other: no code is to be written"""
_EXAMPLES = (
    ("Add a helper is_even(n) beside is_odd.", "new function is_even"),
    ("load_user crashes on an empty file.", "edit load_user"),
    ("I can't empty a Cart. cart.clear() should do that.", "new method Cart.clear"),
    ("Add yen to the currencies.", "edit"),
    ("Add a `strict` option to read and read_all.", "edit read read_all"),
    ("getUsr is a poor name, so call it fetchUser.", "rename getUsr fetchUser"),
    ("Que fait retry en cas d'erreur ?", "question retry"),
    ("Give Box a read-only area, and use it in describe.", "new property Box.area; edit describe"),
    ("Write a test for wrap.", "test wrap"),
    ("Add size() to the store, and as a shortcut.", "new method Store.size; new function size"),
    ("Commit this and run the linter.", "other"),
    ("We have pack but no unpack. unpack('1,2') gives [1, 2].", "new function unpack"),
    ("Get test_wrap to pass.", "pass test_wrap"),
)


class LedStep(Data):
    """One piece of work, and the names of the code that it is about."""

    kind: Kind
    names: tuple[str, ...] = ()
    hint: str = ""  # The label's other words, which say in English where the model would look.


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
    found = re.findall(r"[\w$]+", words) + re.findall(r"[\w$]+", words, re.ASCII)
    # The model may leave out the underscores around a name.
    said = {word.strip("_"): word for word in found} | {word: word for word in found}
    steps: list[LedStep] = []
    for part in reply.strip().partition("\n")[0].split(";")[:MOST_STEPS]:
        # "edit Box add method area" is an addition, however the label began.
        part = re.sub(rf"^.*\b(?:add|new) (?={'|'.join(ADDITIONS)})|^\W*new ", "", part)
        label, *rest = re.findall(r"[\w$]+", re.sub(r"\([^)]*\)?|\S+/\S+\.\w+", "", part)) or [""]
        is_name = label and label.lower() not in _KINDS and f"{label}(" in words
        if is_name and "?" not in words:
            label, *rest = "edit", label, *rest
        kind = _KINDS.get(label.lower(), "other")
        if kind != "rename":  # "edit load to handle empty files", "edit run add tag argument"
            rest[1:] = takewhile(lambda word: word not in _GOES_ON, rest[1:])
        names = tuple(dict.fromkeys(said[name] for name in rest if name in said))
        hint = " ".join(word for word in rest if word not in said and kind != "other")
        is_code = names and set(names) != {"export"}  # Additions are exported anyway.
        if not steps or (is_code and kind in (*ADDITIONS, "change", "test", "rename")):
            steps.append(LedStep(kind, names, hint))
    return tuple(dict.fromkeys(steps))
