"""The one interface between a session and whoever is watching it."""

from pathlib import Path
from typing import Protocol

from acp_server.core.events import Event
from acp_server.core.questions import Answer, Question, Unanswered


class Buffers(Protocol):
    """An editor's open files. Its text may be stale, normalised or unsaved."""

    patience: float  # Seconds for it to answer, before we go on with the disk alone.

    async def read(self, path: Path) -> str | None:
        """The editor's text, or None if it cannot give any."""

    async def write(self, path: Path, text: str) -> bool:
        """Whether the editor took the text. It may or may not have saved it."""


class Frontend(Protocol):
    """An editor over ACP, or the headless runner."""

    @property
    def buffers(self) -> Buffers | None: ...

    async def emit(self, event: Event) -> None:
        """Show an event. Waits while the reader is behind, so that memory stays bounded."""

    async def ask(self, question: Question) -> Answer | Unanswered: ...


class User(Protocol):
    """The front end as a turn uses it: a question is either answered or parks the turn."""

    async def emit(self, event: Event) -> None: ...

    async def ask(self, question: Question) -> Answer:
        """Ask the user. Raises `Parked` when nobody answers."""
