"""A turn: everything that the loop, its gates and its guards work with."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from acp_server.agent.metering import Metered
from acp_server.agent.prompt import ENGINEER, surroundings
from acp_server.config.settings import Settings
from acp_server.core.effects import Mode
from acp_server.core.events import AgentSaid
from acp_server.core.frontend import User
from acp_server.core.messages import AssistantMessage, UserMessage, new_id
from acp_server.core.model import Listener, Model, Request
from acp_server.core.tokens import BYTES_PER_TOKEN, message_tokens, request_tokens
from acp_server.core.verdict import Verdict
from acp_server.journal.entries import Aside, Nudged, Queued
from acp_server.journal.history import History, TurnState
from acp_server.journal.journal import Journal
from acp_server.tools.call import CallHook
from acp_server.tools.runtime import ToolRuntime
from acp_server.tools.tool import Tool
from acp_server.workspace.workspace import Workspace

SMALL_WINDOW = 16_384
SMALLEST_ROOM = 2_000
LARGEST_ROOM = 40_000


def result_room(window: int) -> int:
    """How many characters one tool result may take: about a sixth of the window."""
    return max(SMALLEST_ROOM, min(LARGEST_ROOM, int(window * BYTES_PER_TOKEN / 6)))


def tokens_held(request: Request, reply: AssistantMessage) -> int:
    """The context's size after a step: the server's count, or else our estimate."""
    if reply.usage.input:
        return reply.usage.input + reply.usage.output
    return request_tokens(request) + message_tokens(reply)


Reply: TypeAlias = Callable[[Request, Listener], Awaitable[AssistantMessage]]

# Wraps a step's request. It may watch the stream, retry, correct the reply or raise `TurnStopped`.
Guard: TypeAlias = Callable[["Turn", Request, Listener, Reply], Awaitable[AssistantMessage]]

# Asked when the model has stopped. It lets the turn end, nudges, or raises `TurnStopped`.
Gate: TypeAlias = Callable[["Turn"], Awaitable[Nudged | None]]

Trigger: TypeAlias = Literal["manual", "auto"]

# Given the user's focus. It lets the summary go ahead, or returns a reason against it.
BeforeCompaction: TypeAlias = Callable[["Turn", Trigger, str], Awaitable[str | None]]

# Given the summary. `turn.tell` puts back whatever the model must not lose.
AfterCompaction: TypeAlias = Callable[["Turn", Trigger, str], Awaitable[None]]


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The places where features join a turn. Within each, earlier members run first."""

    tools: Mapping[str, Tool[Any]]
    call_hooks: Sequence[CallHook]
    # Each of the user's messages, before the model sees it.
    on_prompt: Sequence[Callable[["Turn", UserMessage], Awaitable[None]]]
    before_step: Sequence[Callable[["Turn"], Awaitable[None]]]
    # Paragraphs of the system prompt. Each must stay the same from step to step.
    sections: Sequence[Callable[["Turn"], str]]
    # Last changes to a step's request, such as leaving tools out to save room.
    shapers: Sequence[Callable[["Turn", Request], Request]]
    guards: Sequence[Guard]
    gates: Sequence[Gate]
    judge: Callable[["Turn"], Awaitable[Verdict]]
    before_compaction: Sequence[BeforeCompaction]
    # Further things to ask of the model that summarises.
    summary_asks: Sequence[Callable[["Turn"], str]]
    after_compaction: Sequence[AfterCompaction]
    # Paragraphs that the model gets again after each compaction, whatever the summary says.
    carried: Sequence[Callable[["Turn"], str]]


@dataclass
class Turn:
    """The objects that a turn works with.

    Its progress is in `state`, which the journal supplies.
    """

    journal: Journal
    user: User
    workspace: Workspace
    settings: Settings
    parts: Parts
    tools: ToolRuntime
    mode: Callable[[], Mode]
    open_model: Callable[[], Awaitable[Model]]
    model: Model = field(init=False)  # Set by `connect`.

    @property
    def history(self) -> History:
        return self.journal.history

    @property
    def state(self) -> TurnState:
        return self.history.turn

    @property
    def small_window(self) -> bool:
        """Whether the window is so small that the prompt should hold only what it must."""
        if self.settings.profile == "auto":
            return self.model.info.window <= SMALL_WINDOW
        return self.settings.profile == "compact"

    async def connect(self) -> None:
        """Open the session's current model. The user may pick another between two steps."""
        self.model = Metered(await self.open_model(), self.journal)
        self.tools.room = result_room(self.model.info.window)

    def request(self) -> Request:
        """What the model would be sent now."""
        place = surroundings(self.workspace.root, self.mode(), self.journal.header.created)
        paragraphs = [ENGINEER, place, *(section(self) for section in self.parts.sections)]
        system = "\n\n".join(filter(None, paragraphs))
        request = Request(system, tuple(self.history.messages), self.tools.specs())
        for shape in self.parts.shapers:
            request = shape(self, request)
        return request

    def tell(self, text: str) -> None:
        """Give the model a note from the runtime, with its next step."""
        self.journal.append(Queued(UserMessage.from_runtime(text)))

    async def say(self, text: str) -> None:
        """Show the user Markdown from the runtime. It is replayed, and the model never sees it."""
        message_id = self.journal.append(Aside("", text), new_id("msg"))
        await self.user.emit(AgentSaid(message_id, f"\n\n{text}\n\n"))

    def changed(self) -> tuple[str, ...]:
        """The files that this turn has changed, named as in a verdict."""
        return self.state.changed(self.workspace.label)
