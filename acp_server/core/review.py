"""The review of a turn: every file that it changed, and its verdict. This is a public format."""

from typing import Literal, Protocol

from msgspec import Struct

from acp_server.core.verdict import Verdict


class _Shown(Struct, frozen=True, rename="camel"):
    """Paths are absolute, as the editor spells them, and lines count from 1."""


class ReviewHunk(_Shown, frozen=True):
    """One run of changed lines. A side without lines starts at the line after the gap."""

    id: str
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int


class ReviewFile(_Shown, frozen=True):
    """One changed file. A side is None if the file is missing there, both if it is not text."""

    path: str
    name: str
    status: Literal["created", "changed", "deleted"]
    added: int
    removed: int
    before: str | None
    after: str | None
    hunks: tuple[ReviewHunk, ...]


class UnrunLines(_Shown, frozen=True):
    """Changed lines that no passing test ran, where they are now. `end` is included."""

    path: str
    start: int
    end: int


class FailingTest(_Shown, frozen=True):
    """A test that fails, and where, as far as its runner says."""

    test: str
    message: str = ""
    path: str | None = None
    line: int | None = None


class Review(_Shown, frozen=True):
    """What a turn changed, as the files are now."""

    turn: str | None = None
    request: str = ""
    files: tuple[ReviewFile, ...] = ()
    added: int = 0
    removed: int = 0
    unseen: str = ""  # Why the changes of a command are not known, if they are not.
    verdict: Verdict | None = None
    verdict_id: str | None = None
    verdict_text: str = ""
    outdated: bool = False  # The agent or an undo has changed files since the verdict.
    unrun: tuple[UnrunLines, ...] = ()
    failures: tuple[FailingTest, ...] = ()
    undone: tuple[str, ...] = ()  # The ids of the session's verdicts whose changes were undone.


class Reviewer(Protocol):
    """Gives a session's reviews. A turn is named by `Review.turn` or by its verdict's id."""

    async def review(self, turn: str | None) -> Review:
        """The review of a turn, by default of the last one that changed files."""

    async def prompts(self) -> list[str]:
        """What the user asked in each turn, in the order by which `/rewind` numbers them."""

    async def take_back(self, turn: str | None, path: str, hunk: str | None) -> tuple[str, Review]:
        """Undo one file or one hunk. Return what happened, in Markdown, and the new review."""
