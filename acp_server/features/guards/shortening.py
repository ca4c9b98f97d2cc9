"""Noticing that a server cut the prompt down to its window without saying so.

The reply to such a prompt is discarded, since the task is the first thing that gets cut. Raising
`ContextOverflow` then has the effect of an honest server's error: the window is lowered, the
conversation is compacted, and the step is made again.
"""

import math
import re

from acp_server.agent.turn import Reply, Turn
from acp_server.core.errors import ContextOverflow
from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, Data, UserMessage, part_text
from acp_server.core.model import Listener, Request, Restart
from acp_server.core.patterns import lazy_pattern
from acp_server.core.tokens import BYTES_PER_TOKEN

_SMALLEST_WINDOW = 2048
_USUAL_WINDOW = 4096  # What Ollama gives by default.
_RUNS = lazy_pattern(r"(.)\1{3,}", re.DOTALL)


class Count(Data):
    """One prompt's tokens: our estimate (`sent`) and the server's count (`read`)."""

    sent: int
    read: int


class ShorteningGuard:
    """Discards a reply if the server's token count shows that it cut the prompt."""

    def __init__(self) -> None:
        # By journal and model: the last count that looked right. Losing it only loses a hint.
        self._last: dict[tuple[str, str], Count] = {}
        self._warned = False

    async def __call__(
        self, turn: Turn, request: Request, listen: Listener, get_reply: Reply
    ) -> AssistantMessage:
        reply = await get_reply(request, listen)
        if not (turn.settings.guards.shortened_prompt and reply.usage.input):
            return reply
        key, text = (turn.journal.header.id, turn.model.name), _certain_text(request)
        now, last = Count(_tokens(text), reply.usage.input), self._last.get(key)
        # Indentation and rules take few tokens. Finding them is slow, so it waits for a suspicion.
        if not (was_shortened(now, last) and now.read < 0.7 * _tokens(_RUNS.sub(r"\1", text))):
            if not last or now.read > last.read or now.sent < last.sent:
                self._last[key] = now
            return reply
        window = likely_window(now, last)
        words = (
            f"The model server read only {now.read:,} tokens of a prompt of about {now.sent:,}, so "
            f"its context window is probably {window:,} tokens. Give the server a larger window "
            "(for Ollama, OLLAMA_CONTEXT_LENGTH), or set `context_window` to the real one."
        )
        if window < turn.model.info.window:
            await listen(Restart())
            raise ContextOverflow(words, window)
        if not self._warned:  # We can do no more; the server may just count in its own way.
            self._warned = True
            await listen(Notice(words, "warning"))
        return reply


def was_shortened(now: Count, last: Count | None) -> bool:
    """Whether the count is far below what was sent, or has stopped growing with it."""
    if last and now.read == last.read < 256:
        return False  # A server that reports some constant counts nothing.
    if now.read < 0.45 * now.sent and now.sent - now.read > 2500:
        return True
    stalled = last and now.sent > last.sent + 500 and now.read <= last.read * 1.02
    return bool(stalled) and now.read < 0.7 * now.sent and now.sent > 1.5 * _SMALLEST_WINDOW


def likely_window(now: Count, last: Count | None) -> int:
    """Guess the window: at least what the server has read, and less than what was just sent."""
    seen = max(now.read, last.read if last else 0)
    round_size = 1 << math.ceil(math.log2(seen))
    if seen >= _SMALLEST_WINDOW:
        return round_size if seen > 0.85 * round_size and round_size < now.sent else seen
    filled_smallest = now.read > 0.85 * _SMALLEST_WINDOW
    return _SMALLEST_WINDOW if filled_smallest or now.sent < _USUAL_WINDOW else _USUAL_WINDOW


def _certain_text(request: Request) -> str:
    """The text of a request that every server counts. Some skip earlier reasoning and images."""
    pieces = [request.system, *(f"{tool.description}{tool.parameters}" for tool in request.tools)]
    for message in request.messages:
        if isinstance(message, UserMessage):
            pieces += map(part_text, message.parts)
        else:
            pieces.append(message.text)
        if isinstance(message, AssistantMessage):
            pieces += (call.arguments for call in message.calls)
    return "".join(pieces)


def _tokens(text: str) -> int:
    """Estimate tokens by characters, not bytes, since a low estimate raises no false alarm."""
    return round(len(text) / BYTES_PER_TOKEN)
