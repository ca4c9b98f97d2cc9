"""A turn: everything that the loop, its gates and its guards work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from acp_server.agent.metering import Metered
from acp_server.agent.parts import Parts
from acp_server.agent.prompt import ENGINEER, surroundings
from acp_server.config.settings import Settings
from acp_server.context.size import SMALL_WINDOW, result_room
from acp_server.core.effects import Mode
from acp_server.core.frontend import User
from acp_server.core.messages import UserMessage
from acp_server.core.model import Model, Request
from acp_server.journal.entries import Queued
from acp_server.journal.history import History, TurnState
from acp_server.journal.journal import Journal
from acp_server.tools.runtime import ToolRuntime
from acp_server.workspace.workspace import Workspace


@dataclass
class Turn:
    """Holds no progress of its own: that is in `state`, which comes from the journal."""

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
    def compact(self) -> bool:
        """Whether the window is so small that the prompt should hold only what it must."""
        if self.settings.profile == "auto":
            return self.model.info.window <= SMALL_WINDOW
        return self.settings.profile == "compact"

    async def connect(self) -> None:
        """Take the session's present model. The user may pick another between two steps."""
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

    def changed(self) -> tuple[str, ...]:
        """The files that this turn has changed, named as in a verdict."""
        return self.state.changed(self.workspace.label)
