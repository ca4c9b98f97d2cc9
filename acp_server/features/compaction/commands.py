"""`/compact` and `/context`."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.events import CommandInfo, UsageShown
from acp_server.core.messages import AssistantMessage, ToolResult, UserMessage
from acp_server.core.model import Request
from acp_server.core.text import count
from acp_server.core.tokens import request_tokens, text_tokens
from acp_server.features.compaction.compactor import NO_SMALLER, Compactor
from acp_server.features.compaction.shrinking import size
from acp_server.features.compaction.summarising import Summary
from acp_server.session.commands import Command


def compaction_commands(
    compactor: Compactor, preview_turn: Callable[[], Awaitable[Turn]]
) -> tuple[Command, ...]:
    gauge = compactor.gauge

    def held(turn: Turn) -> int:
        return round(request_tokens(turn.request()) * gauge.scale(turn.model))

    async def compact(focus: str) -> str:
        turn = await preview_turn()
        before, messages = held(turn), turn.history.messages
        if not await compactor.compact_now(turn, focus):
            return "There is nothing to compact."
        if turn.history.messages is messages:
            return NO_SMALLER
        await turn.user.emit(UsageShown(held(turn), turn.model.info.window, turn.history.usage))
        return f"Compacted the context from about {before:,} tokens to {held(turn):,}."

    async def context(_: str) -> str:
        turn = await preview_turn()
        info, scale = turn.model.info, gauge.scale(turn.model)
        rows = (f"| {name} | {round(n * scale):,} |" for name, n in _portions(turn.request()))
        times = len(turn.history.records.all(Summary))
        return "\n".join(
            [
                f"The context holds about {held(turn):,} of {info.window:,} tokens "
                f"({held(turn) / info.window:.0%}). Window size from: {info.window_source}.",
                "\n| Part | Tokens |\n|---|--:|",
                *rows,
                f"\nSummarised {count(times, 'time')}." if times else "",
            ]
        ).rstrip()

    about = CommandInfo("compact", "Summarise the conversation to free the context", "[focus]")
    show = CommandInfo("context", "Show what fills the context")
    return Command(about, compact, needs_idle=True), Command(show, context)


def _portions(request: Request) -> list[tuple[str, int]]:
    def of(kind: type) -> int:
        return size([message for message in request.messages if isinstance(message, kind)])

    return [
        ("System prompt, instructions and memory", text_tokens(request.system)),
        ("Tool definitions", request_tokens(replace(request, system="", messages=()))),
        ("Your messages, notes and summary", of(UserMessage)),
        ("The model's replies", of(AssistantMessage)),
        ("Tool results", of(ToolResult)),
    ]
