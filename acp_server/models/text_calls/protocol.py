"""Describes tools and their calls in plain text, for a server that does not support tools.

An action is a line that starts with a keyword, and code follows it in fenced blocks, where nothing
needs escaping. The conversation keeps ordinary calls and results; they become text only on the way
out, so a session can move between models of both kinds.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from acp_server.core.messages import (
    AssistantMessage,
    Message,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from acp_server.core.model import Request, ToolSpec
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import fenced
from acp_server.models.text_calls.actions import read_run
from acp_server.models.text_calls.forms import WrittenCall
from acp_server.models.wire import json_object

_INTRODUCTION = "To use a tool, reply with one action, then stop and wait for its result:"
_TAUGHT = {
    "read_file": "READ path",
    "grep": "GREP regex",
    "shell": "RUN command",
    "edit_file": (
        "EDIT path, then a code block with the corrected function or a new file\n"
        "EDIT path, then two code blocks: the old lines, the new lines"
    ),
    "write_file": "",  # Told of it, small models write over files in place of editing them.
}
_ENDING = (
    "Read a file before you edit it or speak of it. When you are done, answer without an action."
)
# Small models ignore a format that is only described. They follow one that they seem to have used.
EXAMPLE_FILE = "hi.py"
_ASKING = (
    "Example, from another project: what does greet in hi.py return?",
    "READ hi.py",
    'Result of READ:\ndef greet():\n    return "Bye"',
    'It returns "Bye".',
)
_EDITING = (
    "Example, from another project: greet in hi.py says the wrong word. Fix it.",
    *_ASKING[1:3],
    'EDIT hi.py\n```\ndef greet():\n    return "Hello"\n```',
    "Result of EDIT:\nEdited hi.py.",
    "greet now says Hello.",
)
_LINE_NUMBER = lazy_pattern(r"^\d+\|", re.MULTILINE)
# Each tool's keyword, the argument on its line, and those in its blocks.
ACTIONS = {
    "read_file": ("READ", "path", ()),
    "grep": ("GREP", "pattern", ()),
    "shell": ("RUN", "command", ()),
    "edit_file": ("EDIT", "path", ("old_text", "new_text")),
    "write_file": ("WRITE", "path", ("content",)),
}


def as_text(request: Request) -> Request:
    """The same request, with no tools, calls or results in it."""
    messages = tuple(map(_message, request.messages))
    if not request.tools:
        return replace(request, messages=messages)
    system = f"{request.system}\n\n{_instructions(request.tools)}"
    return replace(request, system=system, messages=(*_example(request.tools), *messages), tools=())


def _instructions(tools: Sequence[ToolSpec]) -> str:
    names = {tool.name for tool in tools}
    lessons = (lesson for name, lesson in _TAUGHT.items() if name in names and lesson)
    others = (
        f"CALL {tool.name} {_shape(tool.parameters)} ({tool.description})"
        for tool in tools
        if tool.name not in _TAUGHT
    )
    return "\n".join([_INTRODUCTION, *lessons, *others, _ENDING])


def _example(tools: Sequence[ToolSpec]) -> Iterator[Message]:
    names = {tool.name for tool in tools}
    if "read_file" in names:
        for number, text in enumerate(_EDITING if "edit_file" in names else _ASKING):
            yield AssistantMessage(text) if number % 2 else UserMessage.from_runtime(text)
        yield UserMessage.from_runtime("The example is over. The real task:")


def _shape(schema: Any) -> str:
    """A schema in the form of an example, which is far shorter."""
    match schema:
        case {"enum": list(values)}:
            return "|".join(map(json.dumps, values))
        case {"properties": dict(fields)}:
            required = schema.get("required", ())
            pairs = (f'"{k}"{"" if k in required else "?"}: {_shape(v)}' for k, v in fields.items())
            return f"{{{', '.join(pairs)}}}"
        case {"items": item}:
            return f"[{_shape(item)}]"
        case {"type": str(kind)}:
            return kind
    return "any"


def _message(message: Message) -> Message:
    if isinstance(message, ToolResult):
        keyword = ACTIONS[message.name][0] if message.name in ACTIONS else message.name
        # Small models copy line numbers into their code.
        text = _LINE_NUMBER.sub("", message.text) if keyword == "READ" else message.text
        return UserMessage((Text(f"Result of {keyword}:\n{text}"), *message.images), "runtime")
    if isinstance(message, AssistantMessage) and message.calls:
        pieces = [message.text.strip(), *map(written, message.calls)]
        return AssistantMessage("\n\n".join(filter(None, pieces)))
    return message


def written(call: ToolCall) -> str:
    """A call as the model should have written it: in the plainest form that reads back the same."""
    arguments = json_object(call.arguments) or {}
    for form in _plain_forms(call.name, arguments):
        if read_run(form) == ([WrittenCall.of(call.name, arguments)], len(form)):
            return form
    return f"CALL {call.name} {json.dumps(arguments, ensure_ascii=False)}"


def _plain_forms(name: str, arguments: dict[str, Any]) -> Iterator[str]:
    if name in ACTIONS:
        keyword, first, blocks = ACTIONS[name]
        subject, *texts = (str(arguments.get(key)) for key in (first, *blocks))
        for shown in (texts[1:], texts):  # An edit with no old text has one block.
            yield "\n".join([f"{keyword} {subject}", *map(fenced, shown)])
        yield f"{keyword}\n{fenced(subject)}"
