"""The one interface to a language model."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, Protocol

from msgspec import field

from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, Data, Message, Usage


class ToolSpec(Data):
    """A tool as it is described to the model."""

    name: str
    description: str
    parameters: dict[str, Any]  # A JSON Schema.


class Request(Data):
    """One request to a model. A field left as None takes the model's own setting."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    purpose: str = "step"  # Sent as the header X-Acp-Agent-Purpose.
    max_output: int | None = None
    temperature: float | None = None
    seed: int | None = None
    reasoning: str | None = None  # "none", "low", "medium" or "high".
    # These three are for a server whose `ModelInfo.steerable` is true. Others ignore them.
    choices: int = 1  # Replies to write at once. Above 1, they arrive only as deltas.
    start: str = ""  # The reply's first words, which the model continues.
    stop: tuple[str, ...] = ()  # The reply ends before any of these.
    # Tools that wait until a call loads them, and by each such call's id, the ones that it loaded.
    # Those are in `tools` too. An API that can add a tool in mid-conversation keeps its cache so.
    deferred: tuple[ToolSpec, ...] = ()
    loads: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def standing_tools(self) -> tuple[ToolSpec, ...]:
        """The tools, without the deferred ones that a call in the conversation has loaded."""
        loaded = {name for names in self.loads.values() for name in names}
        loaded &= {tool.name for tool in self.deferred}
        return tuple(tool for tool in self.tools if tool.name not in loaded)


class Delta(Data):
    """A piece of a reply as it arrives. "arguments" pieces are for guards, not for display.

    "progress" says how much of a prompt has been read. "finish" says how one of several choices
    has ended.
    """

    kind: Literal["text", "reasoning", "arguments", "progress", "finish"]
    text: str
    choice: int = 0


class Restart(Data):
    """Tells the listener to discard the deltas so far, because the reply starts again."""


Listener = Callable[[Delta | Restart | Notice], Awaitable[None]]
Meter = Callable[[Usage], None]


class ModelInfo(Data):
    """A model's limits and abilities."""

    window: int  # In tokens.
    window_source: str  # For people: "the server", "settings", "assumed".
    max_output: int
    tools: bool = True
    images: bool = True
    parameters: int | None = None  # The model's size, if its server states it.
    steerable: bool = False  # Whether its server is llama.cpp, which takes more of a `Request`.
    slots: int = 1  # How many choices it can write at once.


class Model(Protocol):
    """A language model, whichever API serves it."""

    @property
    def name(self) -> str: ...

    @property
    def info(self) -> ModelInfo: ...

    async def reply(
        self, request: Request, listen: Listener, meter: Meter | None = None
    ) -> AssistantMessage:
        """Stream one reply, retrying what can pass and saying so. Raises `ModelError`.

        An exception from `listen` closes the stream and propagates. A reply that was cut off has
        the finish "length" and may hold partial calls, which must never be run.
        `meter` hears of each attempt that is paid for, also if it is dropped, closed or cancelled.
        """
