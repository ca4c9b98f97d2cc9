"""Retries a reply that was cut off, empty or repetitive, with a changed request each time."""

from typing import Literal, get_args

from msgspec.structs import replace

from acp_server.agent.turn import Reply, Turn
from acp_server.core.errors import TurnStopped
from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, Data, UserMessage
from acp_server.core.model import Delta, Listener, ModelInfo, Request, Restart
from acp_server.core.text import count
from acp_server.core.tokens import request_tokens
from acp_server.features.guards.repetition import LIMIT, Kind, Repetition
from acp_server.journal.entries import Nudged
from acp_server.models.failures import Rejected

Flaw = Literal["truncated", "empty", "degenerate"]

_REASONS: dict[Flaw, str] = {
    "truncated": "the model's reply hit its output limit",
    "empty": "the model gave no answer",
    "degenerate": "the model's reply kept repeating itself",
}
_ADVICE: dict[Flaw, str] = {
    "truncated": (
        "Your last reply hit the output limit and was discarded; none of its calls ran. Take a "
        "smaller step: think less, make one short edit at a time, write a long file in parts."
    ),
    "empty": "Your last reply had no answer. Call a tool, or give your answer now.",
    "degenerate": (
        "Your last reply kept repeating itself and was discarded; none of its calls ran. "
        "Take one small next step, or answer briefly."
    ),
}


class Fault(Data):
    """What was wrong with a reply."""

    flaw: Flaw
    reasoned: bool
    output: int = 0  # Tokens, if the server said.


class _Circling(Exception):
    pass


class _Watch:
    def __init__(self, listen: Listener, enabled: bool) -> None:
        self._listen = listen
        self._enabled = enabled
        self._reset()

    def _reset(self) -> None:
        self.reasoned = False
        self._streams = {kind: Repetition(kind) for kind in get_args(Kind)}

    @property
    def nearly_circled(self) -> bool:
        return any(stream.score > LIMIT / 3 for stream in self._streams.values())

    async def listen(self, piece: Delta | Restart | Notice) -> None:
        await self._listen(piece)
        if isinstance(piece, Restart):
            self._reset()
        elif isinstance(piece, Delta) and piece.kind in self._streams:
            self.reasoned |= piece.kind == "reasoning"
            if self._enabled and self._streams[piece.kind].feed(piece.text):
                raise _Circling


async def whole_reply(
    turn: Turn, request: Request, listen: Listener, get_reply: Reply
) -> AssistantMessage:
    retries = turn.settings.guards.retries
    outcome = await _attempt(turn, request, listen, get_reply)
    for retry in range(1, retries + 1):
        if not isinstance(outcome, Fault):
            break
        await listen(Restart())
        words = f"{_REASONS[outcome.flaw].capitalize()}. Trying again ({retry} of {retries})."
        await listen(Notice(words, "warning"))
        request = _advised(turn, request, _ADVICE[outcome.flaw])
        changed = retried(request, outcome, retry, turn.model.info)
        try:
            outcome = await _attempt(turn, changed, listen, get_reply)
        except Rejected:  # The server allows no such limit or sampling, so the advice must do.
            outcome = await _attempt(turn, request, listen, get_reply)
    if isinstance(outcome, Fault):
        tried = f", also on {count(retries, 'more attempt')}" if retries else ""
        raise TurnStopped(outcome.flaw, _REASONS[outcome.flaw] + tried)
    return outcome


def retried(request: Request, fault: Fault, retry: int, model: ModelInfo) -> Request:
    """The request for the `retry`th retry, counted from 1."""
    if fault.reasoned:
        request = replace(request, reasoning="low" if retry == 1 else "none")
    if fault.flaw != "truncated":
        return replace(request, temperature=0.7 if retry == 1 else 1.0, seed=retry)
    had = max(fault.output, model.max_output)
    room = min(2 * had, int((model.window - request_tokens(request)) * 0.9))
    return replace(request, max_output=room) if room > had else request


async def _attempt(
    turn: Turn, request: Request, listen: Listener, get_reply: Reply
) -> AssistantMessage | Fault:
    watch = _Watch(listen, turn.settings.guards.repetition)
    try:
        reply = await get_reply(request, watch.listen)
    except _Circling:
        return Fault("degenerate", watch.reasoned)
    if reply.finish == "length":
        # A small limit ends a loop before we are sure of it, and more room would not help.
        flaw: Flaw = "degenerate" if watch.nearly_circled else "truncated"
        return Fault(flaw, watch.reasoned, reply.usage.output)
    if reply.finish != "refusal" and not (reply.calls or reply.text.strip()):
        return Fault("empty", watch.reasoned)
    return reply


def _advised(turn: Turn, request: Request, advice: str) -> Request:
    """Add advice to the request, and to the journal so that later requests start the same way."""
    note = UserMessage.from_runtime(advice)
    if request.messages[-1:] == (note,):
        note = UserMessage.from_runtime("That happened again. Keep it short and direct.")
    turn.journal.append(Nudged("retry", note.text))
    return replace(request, messages=(*request.messages, note))
