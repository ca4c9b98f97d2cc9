"""Asks a model for samples of code, several at once if its server supports that."""

import math
from collections.abc import Awaitable, Callable

import anyio
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.events import Notice
from acp_server.core.model import Delta, Request, Restart
from acp_server.features.budget import keep_budget
from acp_server.source.splicing import finished_blocks

Say = Callable[[str], Awaitable[None]]
FENCE = "```"


class _Enough(Exception):
    """The rest of the reply is not worth waiting for."""


async def draw(
    turn: Turn, request: Request, say: Say, partial: bool = False, deadline: float = math.inf
) -> list[str | None]:
    """Make one request, for as many of `request.choices` as the server writes at once.

    Each sample is the reply's closed code blocks, or all of a reply that has none. It is None if
    it was cut off, unless a `partial` one will do. `request.start` must open a block. At the
    `deadline`, those that are finished are returned.
    """
    info = turn.model.info
    choices = min(request.choices, info.slots)
    request = replace(request, choices=choices, stop=(FENCE, *request.stop), reasoning="none")
    texts, ends = [""] * choices, [""] * choices
    said: set[str] = set()

    async def listen(piece: Delta | Restart | Notice) -> None:
        match piece:
            case Delta("text", more, choice) if choice < choices:
                texts[choice] += more
                # Small models explain at length after their code, whatever they were told.
                if not info.steerable and "\n" in more and _goes_on_after_code(texts[0]):
                    raise _Enough
            case Delta("finish", how, choice) if choice < choices:
                ends[choice] = how
            case Delta("progress", words) if words not in said:  # Each choice reports it.
                said.add(words)
                await say(words)
            case Restart():
                texts[:], ends[:] = [""] * choices, [""] * choices
            case Notice():
                await turn.user.emit(piece)

    await keep_budget(turn)
    start = request.start if info.steerable else ""
    try:
        with anyio.CancelScope(deadline=deadline) as waiting:
            reply = await turn.model.reply(request, listen)
    except _Enough:
        return [finished_blocks(texts[0])]
    if waiting.cancelled_caught:
        return [_code(start, x, True) for x, end in zip(texts, ends, strict=True) if end == "stop"]
    if choices == 1:
        texts, ends = [reply.text], [reply.finish]
    return [
        _code(start, text, partial or end == "stop") for text, end in zip(texts, ends, strict=True)
    ]


async def sentence(turn: Turn, request: Request, say: Say) -> str:
    """Have a server that can do so continue `request.start`, and return both parts."""

    async def listen(piece: Delta | Restart | Notice) -> None:
        match piece:
            case Delta("progress", words):
                await say(words)
            case Notice():
                await turn.user.emit(piece)

    await keep_budget(turn)
    reply = await turn.model.reply(replace(request, reasoning="none"), listen)
    return request.start + reply.text.removeprefix(request.start).rstrip(". \n")


def _goes_on_after_code(text: str) -> bool:
    """Whether a block has closed, and a whole line of prose has followed that leads to no other."""
    blocks = finished_blocks(text)
    last_line = text.rstrip().rpartition("\n")[2]
    in_block = text.count(FENCE) % 2
    return bool(blocks) and not in_block and not last_line.endswith((":", "`"))


def _code(start: str, text: str, whole: bool) -> str | None:
    if start and whole:  # Some versions of llama.cpp send the start back.
        return f"{start}{text.removeprefix(start).rstrip()}\n{FENCE}"
    return text if whole else finished_blocks(text) or None
