"""Streams a reply to the user."""

from types import TracebackType
from typing import Self

from acp_server.core.events import AgentSaid, AgentThought, Notice
from acp_server.core.frontend import User
from acp_server.core.messages import AssistantMessage, new_id
from acp_server.core.model import Delta, Restart
from acp_server.journal.journal import Journal

KEPT = 20_000  # Characters of an interrupted reply. One that is longer was a runaway.


class ShownReply:
    """Shows a reply as it arrives. On cancel, the text shown is recorded as interrupted."""

    def __init__(self, user: User, journal: Journal) -> None:
        self._user = user
        self._journal = journal
        self._text = ""
        self.id = new_id("msg")

    async def listen(self, piece: Delta | Restart | Notice) -> None:
        match piece:
            case Delta("text", text):
                self._text += text[: KEPT - len(self._text)]
                await self._user.emit(AgentSaid(self.id, text))
            case Delta("reasoning", text):
                await self._user.emit(AgentThought(self.id, text))
            case Delta("progress", text):
                await self._user.emit(AgentThought(self.id, f"{text}\n"))
            case Restart():
                self._text, self.id = "", new_id("msg")
            case Notice():
                await self._user.emit(piece)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        # After a failure the same step may be tried again, so only a cancelled reply is kept.
        if error and not isinstance(error, Exception) and self._text:
            self._journal.append(AssistantMessage(self._text, finish="interrupted"), self.id)
