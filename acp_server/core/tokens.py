"""Token estimates, for when no server has counted. Code runs near 3.5 bytes a token."""

import json
from collections.abc import Sequence

from acp_server.core.messages import AssistantMessage, Image, Message, UserMessage, part_text
from acp_server.core.model import Request

BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 1200
MESSAGE_OVERHEAD = 6


def text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return round(size / BYTES_PER_TOKEN)


def message_tokens(message: Message) -> int:
    if isinstance(message, UserMessage):
        size = sum(
            IMAGE_TOKENS if isinstance(part, Image) else text_tokens(part_text(part))
            for part in message.parts
        )
    elif isinstance(message, AssistantMessage):
        size = text_tokens(message.text + message.reasoning)
        size += sum(text_tokens(c.name + c.arguments) + MESSAGE_OVERHEAD for c in message.calls)
    else:
        size = text_tokens(message.text) + IMAGE_TOKENS * len(message.images)
    return size + MESSAGE_OVERHEAD


def request_tokens(request: Request) -> int:
    tools = json.dumps([(t.name, t.description, t.parameters) for t in request.tools])
    return text_tokens(request.system + tools) + sum(map(message_tokens, request.messages))


def shares(total: int, wants: Sequence[int], weights: Sequence[int]) -> list[int]:
    """Divide `total` by weight. What one party does not need is shared among the others."""
    given = [0] * len(wants)
    left, weight = max(total, 0), sum(weights)
    for index in sorted(range(len(wants)), key=lambda each: wants[each] / weights[each]):
        given[index] = min(wants[index], left * weights[index] // weight)
        left, weight = left - given[index], weight - weights[index]
    return given


def clip(text: str, tokens: int, gap: str = " […] ") -> str:
    """Shorten a text to `tokens`, keeping its start and its end."""
    size = text_tokens(text)
    if size <= max(tokens, 0):
        return text
    half = len(text) * max(tokens - text_tokens(gap), 0) // size // 2
    while half and text_tokens(text[:half] + gap + text[-half:]) > tokens:
        half = half * 9 // 10  # Some scripts take more bytes than others.
    return text[:half] + gap + text[len(text) - half :]


def first_that_fit(lines: Sequence[str], tokens: int) -> list[str]:
    kept = []
    for line in lines:
        tokens -= line_tokens(line)
        if tokens < 0:
            break
        kept.append(line)
    return kept


def line_tokens(line: str) -> int:
    return text_tokens(line) + 1
