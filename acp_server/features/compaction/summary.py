"""Asking a model to summarise a stretch of the conversation.

The stretch goes as one plain text, with no tools: that always fits, and a small model cannot take
it for a conversation to continue.
"""

from collections.abc import Sequence

from acp_server.core.messages import AssistantMessage, Message, ToolResult, UserMessage, part_text
from acp_server.core.model import Request
from acp_server.core.text import one_line
from acp_server.core.tokens import clip, first_that_fit, line_tokens, text_tokens

SYSTEM = "You write notes for an engineer who takes over a coding task in the middle."
TASK = """\
Write the notes now, in at most {words} words: the decisions made and their reasons, what was \
learned about the code, what was tried and failed, the open problems, and the next step. Keep what \
still matters from the earlier notes. The requests, todos, changed files and test results are \
passed on already."""
_CLIPS = (2000, 600, 200, 60)  # Tokens for one message; the largest with which all of them fit.


def summary_request(
    messages: Sequence[Message], earlier: str, asks: Sequence[str], length: int, room: int
) -> Request:
    """Build the request. `length` is the summary's size and `room` the request's, in tokens."""
    task = "\n".join([TASK.format(words=length // 2), *asks])
    notes = f"<earlier_notes>\n{clip(earlier, room // 4)}\n</earlier_notes>\n" if earlier else ""
    log = _transcript(messages, room - text_tokens(SYSTEM + task + notes) - 30)
    text = f"{notes}<log>\n{log}\n</log>\n\n{task}"
    return Request(SYSTEM, (UserMessage.from_runtime(text),), purpose="summary")


def step_lines(messages: Sequence[Message]) -> list[str]:
    """A line for each call, and how it ended."""
    results = {m.call_id: m for m in messages if isinstance(m, ToolResult)}
    calls = (call for m in messages if isinstance(m, AssistantMessage) for call in m.calls)
    return [
        f"- {call.name} {one_line(call.arguments, 90)}: {results[call.id].status}"
        for call in calls
        if call.id in results
    ]


def _transcript(messages: Sequence[Message], room: int) -> str:
    whole = [_words(message) for message in messages]
    for tokens in _CLIPS:
        lines = [clip(text, tokens) for text in whole]
        if sum(map(line_tokens, lines)) <= room:
            break
    return "\n".join(reversed(first_that_fit(lines[::-1], room)))


def _words(message: Message) -> str:
    if isinstance(message, UserMessage):
        return f"{message.author}: " + "\n".join(map(part_text, message.parts))
    if isinstance(message, ToolResult):
        return f"result ({message.status}): {message.text}"
    calls = (f"{call.name} {call.arguments}" for call in message.calls)
    return "engineer: " + "\n".join(filter(None, [message.text, *calls]))
