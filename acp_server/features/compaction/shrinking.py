"""Making a conversation smaller without a model.

Invariant: a call and its result stay or go together, and the newest exchange is cut last.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from acp_server.core.messages import (
    AssistantMessage,
    Attachment,
    Image,
    Message,
    Part,
    Text,
    ToolResult,
    UserMessage,
    part_text,
)
from acp_server.core.tokens import (
    IMAGE_TOKENS,
    MESSAGE_OVERHEAD,
    clip,
    message_tokens,
    shares,
    text_tokens,
)

WORTH_MASKING = 80  # Tokens.
# These results are instructions, or work that would be costly to do again.
NEVER_MASKED = frozenset({"skill", "subagent", "ask_user"})
GAP = "\n[… cut to fit the context window; search_history has it all …]\n"


def size(messages: Sequence[Message]) -> int:
    return sum(map(message_tokens, messages))


def tail_start(messages: Sequence[Message], tokens: int) -> int:
    """Where the newest messages that fit in `tokens` begin. The latest reply is always included."""
    replies = [at for at, message in enumerate(messages) if isinstance(message, AssistantMessage)]
    start = replies[-1] if replies else 0
    tokens -= size(messages[start:])
    for at in reversed(range(start)):
        tokens -= message_tokens(messages[at])
        if tokens < 0:
            break
        if not isinstance(messages[at], ToolResult):
            start = at
    return start


def masked(messages: Sequence[Message], end: int, spared: Collection[str] = ()) -> list[Message]:
    """Replace the long results before `end`, except those of the `spared` calls."""

    def mask(message: Message) -> Message:
        if not isinstance(message, ToolResult) or message_tokens(message) < WORTH_MASKING:
            return message
        if message.name in NEVER_MASKED or message.call_id in spared:
            return message
        if message.status in ("rejected", "denied"):
            return message
        text = f"[Old output removed. search_history finds it by {message.call_id}]"
        return replace(message, text=text, images=())

    return [*map(mask, messages[:end]), *messages[end:]]


def squeezed(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Cut the largest messages down. A call's arguments cannot be cut, so this may not suffice."""
    fixed = [message_tokens(_cut(message, 0)) for message in messages]
    wants = [max(message_tokens(m) - least, 0) for m, least in zip(messages, fixed, strict=True)]
    weights = [8 if isinstance(m, UserMessage) and m.author == "user" else 1 for m in messages]
    given = shares(tokens - sum(fixed), wants, weights)
    return [
        message if share == want else _cut(message, least + share - MESSAGE_OVERHEAD)
        for message, least, want, share in zip(messages, fixed, wants, given, strict=True)
    ]


def _cut(message: Message, tokens: int) -> Message:
    if isinstance(message, ToolResult):
        return replace(message, text=clip(message.text, tokens, GAP), images=())
    if isinstance(message, AssistantMessage):
        bare = replace(message, text="", reasoning="", opaque={})
        return replace(bare, text=clip(message.text, tokens - message_tokens(bare)))
    wants = [message_tokens(UserMessage((part,))) - MESSAGE_OVERHEAD for part in message.parts]
    given = shares(tokens, wants, [8 if isinstance(part, Text) else 1 for part in message.parts])
    return replace(message, parts=tuple(map(_cut_part, message.parts, given)))


def _cut_part(part: Part, tokens: int) -> Part:
    if isinstance(part, Image):
        return part if tokens >= IMAGE_TOKENS else Text("[An image was left out to save room.]")
    if isinstance(part, Attachment):
        wrapping = text_tokens(part_text(replace(part, text="")))
        return replace(part, text=part.text and clip(part.text, tokens - wrapping, GAP))
    return Text(clip(part.text, tokens, GAP))
