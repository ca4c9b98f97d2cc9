"""When and how far to compact: mask first, then summarise, and cut only what still does not fit.

Each of these breaks the server's prompt cache, so each waits until it frees a good share.
"""

from collections.abc import Sequence

import anyio
from msgspec.structs import replace

from acp_server.agent.turn import Reply, Trigger, Turn
from acp_server.core.errors import AgentError, ContextOverflow
from acp_server.core.events import CallShown, Notice
from acp_server.core.messages import AssistantMessage, Message, ToolResult, new_id
from acp_server.core.model import Listener, Request
from acp_server.core.tokens import request_tokens
from acp_server.core.views import CallView
from acp_server.features.compaction.brief import brief, is_brief
from acp_server.features.compaction.facts import TestsRan, gather
from acp_server.features.compaction.shrinking import masked, size, squeezed, tail_start
from acp_server.features.compaction.summarising import Summary, summarise
from acp_server.features.compaction.summary import step_lines
from acp_server.features.compaction.window import Room, WindowEstimate
from acp_server.journal.entries import CallEnded, ContextReplaced

# Shares of the room that the conversation has.
MASK_ABOVE = 0.7
SUMMARISE_ABOVE = 0.85
WORTHWHILE = 0.2
KEPT = 0.25
BRIEF_AT_LEAST, BRIEF_AT_MOST = 0.35, 0.65

SUMMARY_TOKENS = range(150, 2000)
STEPS_NAMED = 6
OVERFLOW_RETRIES = 6
NO_SMALLER = "The conversation is unchanged: compacting would not make it smaller."
TOO_LONG = (
    "Your message does not fit the model's window, so the model gets its start and its end, and "
    "can search the rest."
)


class Compactor:
    """Shrinks the conversation when it nears the model's window, or overflows it."""

    def __init__(self, gauge: WindowEstimate) -> None:
        self.gauge = gauge

    async def make_room(self, turn: Turn) -> None:
        """Compact the conversation before a step, if it has grown too large."""
        history, room = turn.history, self._room(turn)
        waiting = min(size(history.queued), room.usual // 2)
        held = size(history.messages) + waiting
        if held > MASK_ABOVE * room.usual:
            self._mask(turn, room)
            held = size(history.messages) + waiting
        if held <= SUMMARISE_ABOVE * room.usual:
            return
        start = tail_start(history.messages, int(KEPT * room.usual))
        needed = held > room.usual
        if needed or size(_finished(history.messages, start)) >= WORTHWHILE * room.usual:
            veto = await self._veto(turn, "auto", "") if start else None
            if needed or not veto:
                await self._replace(turn, start, room, "auto", "", veto)

    async def compact_now(self, turn: Turn, focus: str) -> bool:
        """Compact at the user's request, and return whether there was anything to summarise.

        The context never grows as a result.
        """
        start = tail_start(turn.history.messages, 0)
        if not _finished(turn.history.messages, start):
            return False
        if veto := await self._veto(turn, "manual", focus):
            raise AgentError(f"Not compacted: {veto}")
        await self._replace(turn, start, self._room(turn), "manual", focus, None)
        return True

    async def guard(
        self, turn: Turn, request: Request, listen: Listener, get_reply: Reply
    ) -> AssistantMessage:
        """Learns from each step how full the window is, and recovers when it overflows."""
        believed, times = (dict(self.gauge.windows), dict(self.gauge.scales)), 0
        while True:
            try:
                reply = await get_reply(request, listen)
            except ContextOverflow as error:
                times += 1
                smaller = await self._after_overflow(turn, request, error, times)
                if not smaller:
                    self.gauge.windows, self.gauge.scales = believed  # They did not help.
                    raise
                request = smaller
            else:
                self.gauge.counted(turn.model, request, reply)
                return reply

    async def _after_overflow(
        self, turn: Turn, request: Request, error: ContextOverflow, times: int
    ) -> Request | None:
        if times > OVERFLOW_RETRIES:
            return None
        believed = turn.model.info.window
        self.gauge.overflowed(turn.model, request, error.window, times)
        await turn.connect()
        if times == 1 or turn.model.info.window != believed:
            window = f"Going on within {turn.model.info.window:,} tokens."
            await turn.user.emit(Notice(f"{str(error).rstrip('.')}. {window}", "warning"))
        await self.make_room(turn)
        smaller = turn.request()
        return smaller if request_tokens(smaller) < request_tokens(request) else None

    def _room(self, turn: Turn) -> Room:
        return self.gauge.room(turn.model, turn.request())

    def _mask(self, turn: Turn, room: Room) -> None:
        messages, tests = turn.history.messages, turn.history.records.last(TestsRan)
        end = tail_start(messages, int(KEPT * room.usual))
        smaller = masked(messages, end, spared=[tests.call_id] if tests else [])
        if size(messages) - size(smaller) >= WORTHWHILE * room.usual:
            turn.journal.append(ContextReplaced(tuple(smaller)))

    async def _veto(self, turn: Turn, trigger: Trigger, focus: str) -> str | None:
        for hook in turn.parts.before_compaction:
            if reason := await hook(turn, trigger, focus):
                return reason
        return None

    async def _replace(
        self, turn: Turn, start: int, room: Room, trigger: Trigger, focus: str, veto: str | None
    ) -> None:
        """Put a brief in the place of the messages before `start`."""
        messages = turn.history.messages
        summary = turn.history.records.last(Summary) or Summary("")
        finished = _finished(messages, start)
        if not finished:
            await _rebuild(turn, start, room, summary.text)
            return
        view = CallView(new_id("compact"), "compact", "Compact the conversation", "think")
        await turn.user.emit(CallShown(replace(view, status="in_progress")))
        view = replace(view, status="failed", text="Stopped. The conversation is unchanged.")
        try:
            if veto:
                summary = Summary(summary.text, veto.rstrip("."))
            else:
                summary = await self._summary(turn, finished, summary.text, focus, room)
            text = NO_SMALLER
            if await _rebuild(turn, start, room, summary.text):
                turn.journal.keep(summary)
                without = f"Compacted without the model: {summary.problem}."
                text = without if summary.problem else summary.text
            view = replace(view, status="completed", text=text)
        finally:
            turn.journal.append(CallEnded(ToolResult(view.id, view.tool, ""), view))
            with anyio.CancelScope(shield=True):
                await turn.user.emit(CallShown(view))
        for hook in turn.parts.after_compaction:
            await hook(turn, trigger, summary.text)

    async def _summary(
        self, turn: Turn, finished: Sequence[Message], earlier: str, focus: str, room: Room
    ) -> Summary:
        length = min(max(room.usual // 8, SUMMARY_TOKENS.start), SUMMARY_TOKENS.stop)
        empty = self.gauge.room(turn.model, Request("", ()))
        return await summarise(turn, finished, earlier, focus, length, int(empty.usual * 0.9))


def _finished(messages: Sequence[Message], start: int) -> list[Message]:
    return [message for message in messages[:start] if not is_brief(message)]


async def _rebuild(turn: Turn, start: int, room: Room, summary: str) -> bool:
    """Replace the messages before `start` with a brief, and return whether that was done.

    It is not done if the brief would be longer than what it replaces.
    """
    messages = turn.history.messages
    tail = messages[start:]
    calls_too_large = size(squeezed(tail, 0)) > (1 - BRIEF_AT_LEAST) * room.utmost
    if calls_too_large and not turn.history.open_calls:
        # They cannot be cut, so their whole exchange goes.
        results = [at for at, message in enumerate(messages) if isinstance(message, ToolResult)]
        start = max(start, results[-1] + 1 if results else 0)
        tail = messages[start:]
    head: list[Message] = []
    if start:
        steps = tuple(step_lines(messages[:start])[-STEPS_NAMED:])
        facts = replace(gather(turn, tail), summary=summary, steps=steps)
        spare = max(room.utmost - size(tail), BRIEF_AT_LEAST * room.usual)
        head = [brief(facts, int(min(spare, BRIEF_AT_MOST * room.usual)))]
    kept = squeezed(tail, room.utmost - size(head))
    if size(head + kept) >= size(messages):
        return False
    turn.journal.append(ContextReplaced((*head, *kept)))
    if any(message in tail and message not in kept for message in turn.state.requests):
        await turn.user.emit(Notice(TOO_LONG, "warning"))
    return True
