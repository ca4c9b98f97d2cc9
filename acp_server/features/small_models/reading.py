"""Splits a streaming reply into reasoning, prose and calls."""

from collections.abc import Collection

from msgspec.structs import replace

from acp_server.core.effects import split_lines
from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, ToolCall, new_id
from acp_server.core.model import Delta, Listener, Restart
from acp_server.features.small_models.repairs import tool_name
from acp_server.models.text_calls.actions import Actions
from acp_server.models.text_calls.forms import WrittenCall, is_broken
from acp_server.models.text_calls.leaks import Sieve
from acp_server.models.text_calls.thoughts import Thoughts


class Enough(Exception):
    """Stops a reply in which the model has made its calls and is now inventing their results."""


class ReplyParser:
    """Parses one reply as it streams, passing its prose and reasoning on to the listener."""

    def __init__(self, listen: Listener, tools: Collection[str], by_protocol: bool) -> None:
        self._listen = listen
        self._tools = tools
        self._by_protocol = by_protocol
        self._reset()

    def _reset(self) -> None:
        self.size = 0
        self._thoughts, self._sieve = Thoughts(), self._new_sieve()
        self._actions = Actions() if self._by_protocol else None
        self._prose: list[str] = []
        self._reasoning: list[str] = []

    def _new_sieve(self) -> Sieve:
        return Sieve(self._tools, lambda name: bool(tool_name(name, self._tools)))

    async def listen(self, piece: Delta | Restart | Notice) -> None:
        if isinstance(piece, Delta) and piece.kind == "text":
            self.size += len(piece.text)
            await self._sort(*self._thoughts.feed(piece.text))
            if "\n" in piece.text and self._actions and self._actions.has_ended():
                raise Enough
            return
        if isinstance(piece, Restart):
            self._reset()
        await self._listen(piece)

    async def finish(self, reply: AssistantMessage) -> AssistantMessage:
        if not self.size:  # Nothing was streamed.
            await self._sort(*self._thoughts.feed(reply.text))
        await self._sort(*self._thoughts.feed("", final=True))
        found: list[WrittenCall] = []
        if self._actions:
            prose, found = self._actions.close()
            await self._say(self._sieve.feed(prose))
        prose, leaked = self._sieve.close()
        await self._say(prose)
        text, reasoning = "".join(self._prose), reply.reasoning + "".join(self._reasoning)
        found = leaked + found
        if not (found or reply.calls or text.strip()):
            found = self._last_thought(reasoning)
        if not (found or self._reasoning or self._sieve.echoed):
            return reply
        calls = tuple(ToolCall(new_id("call"), call.name, call.arguments) for call in found)
        calls = reply.calls + (calls if reply.finish == "stop" else ())
        return replace(reply, text=text.strip(), reasoning=reasoning, calls=calls)

    def _last_thought(self, reasoning: str) -> list[WrittenCall]:
        """Find calls in the reasoning: some models make their call there, and then say nothing."""
        sieve = self._new_sieve()
        sieve.feed(reasoning)
        return [call for call in sieve.close()[1] if not is_broken(call)]

    async def _sort(self, thought: str, answer: str) -> None:
        if thought:
            self._reasoning.append(thought)
            await self._listen(Delta("reasoning", thought))
        for line in split_lines(answer) if self._actions else [answer]:
            # A line inside a leaked call, such as a Dockerfile's RUN, is no action.
            prose = self._actions.feed(line) if self._actions and not self._sieve.holding else line
            await self._say(self._sieve.feed(prose))
        if answer and (self._sieve.holding or (self._actions and self._actions.holding)):
            await self._listen(Delta("arguments", answer))  # For the guards, which watch it all.

    async def _say(self, prose: str) -> None:
        if prose:
            self._prose.append(prose)
            await self._listen(Delta("text", prose))
