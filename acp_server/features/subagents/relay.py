"""A child's front end: its calls, questions, edits and cost all pass to its parent."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from msgspec.structs import replace

from acp_server.core.events import CallOutput, CallShown, Event, Notice
from acp_server.core.frontend import Buffers, User
from acp_server.core.questions import Answer, Question
from acp_server.core.turns import Ending
from acp_server.core.views import CallView
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.snapshots.changes import BytesBefore
from acp_server.verify.recording import LeftRunning

_ABOUT_FILES = [kind.__struct_config__.tag for kind in (BytesBefore, LeftRunning)]


@dataclass
class RelayedQuestion:
    """A child's question, waiting for the parent to ask it."""

    question: Question
    answer: Answer | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


class Relay:
    """Passes a child's calls, notices and questions to its parent."""

    buffers: Buffers | None = None  # Those come with the parent's workspace.

    def __init__(
        self, user: User, journal: Journal, name: str, call_id: str, copy: Path | None
    ) -> None:
        self._user = user
        self._journal = journal  # The parent's.
        self._name = name
        self._call_id = call_id  # The parent's call that started the child.
        self._copy = copy  # Where an isolated child works.
        self._inlet, self._outlet = anyio.create_memory_object_stream[
            RelayedQuestion | Ending | Exception
        ](math.inf)

    async def emit(self, event: Event) -> None:
        """Pass an event on.

        The child's text is dropped: several children's would be interleaved.
        """
        match event:
            case CallShown(view):
                await self._user.emit(CallShown(self._labelled(view)))
            case CallOutput():
                await self._user.emit(event)
            case Notice(text, severity):
                await self._user.emit(Notice(f"[{self._name}] {text}", severity))

    async def ask(self, question: Question) -> Answer:
        asked = RelayedQuestion(replace(question, about=self._labelled(question.about)))
        self._inlet.send_nowait(asked)
        await asked.answered.wait()
        assert asked.answer
        return asked.answer

    def copy(self, entry: entries.Entry) -> None:
        """Copy the entries that the parent needs for its cost, verdict, undo and replay."""
        journal = self._journal
        match entry:
            case entries.Spent():
                journal.append(entry)
            case entries.Edited(change=change) if self._copy not in Path(change.path).parents:
                journal.append(entry)
            case entries.CommandChanged() if not self._copy:
                journal.append(entry)
            case entries.Record(kind) if not self._copy and kind in _ABOUT_FILES:
                journal.append(entry)
            case entries.CallEnded(result, view):
                journal.append(entries.CallEnded(replace(result, images=()), self._labelled(view)))

    def end(self, ending: Ending | Exception) -> None:
        self._inlet.send_nowait(ending)

    async def serve(self) -> Ending:
        """Ask the child's questions from the parent's call, which parks if nobody answers."""
        while isinstance(news := await self._outlet.receive(), RelayedQuestion):
            news.answer = await self._user.ask(news.question)
            news.answered.set()
        if isinstance(news, Exception):
            raise news
        return news

    def close(self) -> None:
        self._inlet.close()
        self._outlet.close()

    def _labelled(self, view: CallView) -> CallView:
        return replace(view, title=f"[{self._name}] {view.title}", started_by=self._call_id)
