"""Carries out undo, redo, rewind and fork, for an editor or the command line, in Markdown."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.errors import AgentError, UsageError
from acp_server.core.frontend import User
from acp_server.core.messages import UserMessage, new_id
from acp_server.core.verdict import Verdict
from acp_server.features.undo import wording
from acp_server.features.undo.commits import committed_since
from acp_server.features.undo.files import FileRestorer, OnConflict, UndoneFiles
from acp_server.features.undo.taking_back import TakingBack
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.journal.past import Past, PastTurn, Write, read_past, writes_of
from acp_server.journal.store import Store
from acp_server.snapshots.changes import ChangeLog
from acp_server.snapshots.surveys import folders_of
from acp_server.snapshots.versions import Step, same
from acp_server.verify.wording import verdict_message

Part = Literal["both", "files", "conversation"]


class Unfinished(AgentError):
    """Some files could not be written. The text is the whole account, in Markdown."""


@dataclass
class Undoer:
    """Undoes, redoes, rewinds and forks an idle session."""

    change_log: ChangeLog
    user: User
    catch_up: Callable[[], Awaitable[None]] | None = None  # Records what is not yet recorded.

    async def undo(self, on_conflict: OnConflict = "ask") -> str:
        """Undo the latest turn that still has changes.

        The conversation stays; the model is told.
        """
        past = await self._past()
        for turn in reversed(past.turns):
            writes = list(turn.recorded.values())
            if any((await self.change_log.steps(writes)).values()) or wording.beyond_undo(writes):
                done = await self._take_back(past, [turn], on_conflict, tell=True)
                return f"Undid {wording.quoted(turn)}.\n\n{done}"
        return "There is nothing to undo in this session."

    async def undo_file(self, path: str, on_conflict: OnConflict = "ask") -> str:
        """Undo what was done to a file or folder, by the latest turn that changed it."""
        root = self.change_log.workspace.root
        given = Path(os.path.normpath(root / os.path.expanduser(path)))
        # A link is itself what a command changed, so only the folders above it are resolved.
        name = self.change_log.name(str(given.parent.resolve() / given.name))
        past = await self._past()
        for turn in reversed(past.turns):
            sources = _moved_to(name, turn)
            cut = {line: self._only(name, sources, write) for line, write in turn.recorded.items()}
            writes = {line: write for line, write in cut.items() if write}
            if any((await self.change_log.steps(list(writes.values()))).values()):
                done = await self._take_back(past, [turn], on_conflict, tell=True, only=writes)
                return f"Undid {wording.names([name])} from {wording.quoted(turn)}.\n\n{done}"
        raise UsageError(f"This session has no change to {wording.names([name])} to undo.")

    async def take_back(self, name: str, steps: list[Step]) -> str:
        """Undo part of a turn: apply steps that lead back to one file."""
        await self._past()
        restorer, undo = FileRestorer(self.change_log, self.user, "Undo"), new_id("e")
        plan = await restorer.plan({name: steps})
        with anyio.CancelScope(shield=True):
            moved = await restorer.write(plan, lambda n, d: entries.FileUndone(undo, n, (), d))
            self._tell("The user took back some or all of your changes to", moved)
        return wording.account(moved)

    async def redo(self, on_conflict: OnConflict = "ask") -> str:
        undone = (await self._past()).undone
        if not undone:
            return "There is nothing to redo in this session."
        undo, last = undone.popitem()
        load, journal = self.change_log.load, self.change_log.journal
        self.change_log.workspace.require_root()
        files = [file.change for file in last.files.values() if file.change]
        steps = {d.path: [Step(await load(d.after), await load(d.before))] for d in files}
        restorer = FileRestorer(self.change_log, self.user, "Redo", on_conflict)
        plan = await restorer.plan(steps)
        with anyio.CancelScope(shield=True):
            moved = await restorer.write(plan, partial(entries.FileRedone, undo))
            if not moved.failed:
                journal.append(entries.Redone(undo))
            self._tell("The user brought back your changes, which they had undone, to", moved)
        return f"Redone.\n\n{_finished(moved, 'redo')}"

    async def turns(self) -> str:
        return wording.listing((await self._past()).conversation)

    async def rewind(self, number: int, part: Part, on_conflict: OnConflict = "ask") -> str:
        """Go back to just before the turn that has this number in `turns`."""
        past = await self._past()
        first = _numbered(past, number)
        later = past.turns[past.turns.index(first) :]
        what = {"both": "files and conversation are", "files": "files are"}.get(part)
        said = [f"The {what or 'conversation is'} back to before {wording.quoted(first)}."]
        if part != "conversation":
            said.append(await self._take_back(past, later, on_conflict, tell=part == "files"))
        if part != "files":
            _drop_from(self.change_log.journal, first)
            said.append("The model has forgotten those turns, though they may stay on screen.")
        if part == "conversation" and writes_of(later):
            self._note("Files may hold changes from turns that the user has since removed.")
        return "\n\n".join(said)

    async def fork(self, store: Store, number: int | None = None) -> str:
        """Copy the session, up to just before turn `number` if given. Return the copy's id."""
        first = None if number is None else _numbered(await self._past(), number)
        copy = await run_sync(store.fork, self.change_log.journal)
        try:
            if first:
                _drop_from(copy, first)
        finally:
            copy.close()
        return copy.header.id

    async def _past(self) -> Past:
        """Read the journal, after settling what a background command or a kill left open."""
        if self.catch_up:
            await self.catch_up()
        past = await run_sync(read_past, self.change_log.journal)
        if (begun := past.unconfirmed) and (change := begun.change):
            present = await self.change_log.present(change.path, ask_editor=False)
            target = await self.change_log.load(change.after)
            if same(present, target) and not same(
                present, await self.change_log.load(change.before)
            ):
                self.change_log.journal.append(begun)
                return await run_sync(read_past, self.change_log.journal)
        return past

    def _only(self, name: str, sources: Set[str], write: Write) -> Write | None:
        """The part of a write that is about one file or folder, or the files moved to it."""

        def wanted(path: str) -> bool:
            return path in sources or Path(path).is_relative_to(name)

        if isinstance(write, entries.Edited):
            return write if wanted(self.change_log.name(write.change.path)) else None
        files = tuple(each for each in write.files if wanted(each.path))
        above = folders_of([name])
        folders = {n: mode for n, mode in write.folders.items() if wanted(n) or n in above}
        part = replace(write, files=files, folders=folders, removed=())
        return part if files or folders else None

    async def _take_back(
        self,
        past: Past,
        turns: Sequence[PastTurn],
        on_conflict: OnConflict,
        tell: bool,
        only: Mapping[str, Write] | None = None,
    ) -> str:
        writes = only or {line: write for turn in turns for line, write in turn.recorded.items()}
        later = past.turns[past.turns.index(turns[-1]) + 1 :]
        restorer = FileRestorer(self.change_log, self.user, "Undo", on_conflict)
        moved = await TakingBack(restorer, writes, turns, later, whole=not only).run()
        if tell or moved.failed:
            self._tell("The user undid your changes to", moved)
        said = [_finished(moved, "undo"), *wording.beyond_undo(list(writes.values()))]
        if moved.files:
            root = self.change_log.workspace.root
            said += wording.committed(await committed_since(root, turns[0].started, moved.files))
        return "\n\n".join(said)

    def _tell(self, start: str, moved: UndoneFiles) -> None:
        if moved.files:
            self._note(f"{start} {wording.names([each.path for each in moved.files])}.")

    def _note(self, text: str) -> None:
        self.change_log.journal.append(entries.Queued(UserMessage.from_runtime(text)))


def _moved_to(name: str, turn: PastTurn) -> set[str]:
    """The files that the turn's commands moved to this file or folder. They go back with it."""
    commands = (w for w in turn.recorded.values() if isinstance(w, entries.CommandChanged))
    files = [each for write in commands for each in write.files]
    arrived = {d.after.content for d in files if d.after and Path(d.path).is_relative_to(name)}
    gone = (d for d in files if not d.after)
    return {d.path for d in gone if d.before and d.before.content in arrived}


def _finished(moved: UndoneFiles, verb: str) -> str:
    """The account of an undo or redo. Raises `Unfinished` if a file could not be written."""
    if moved.failed:
        advice = "Remove the cause, and run the command again to finish."
        raise Unfinished(f"The {verb} is not finished.\n\n{wording.account(moved)}\n\n{advice}")
    return wording.account(moved)


def _numbered(past: Past, number: int) -> PastTurn:
    if not 1 <= number <= len(past.conversation):
        raise UsageError(f"There is no turn {number}: this session has {len(past.conversation)}.")
    return past.conversation[number - 1]


def _drop_from(journal: Journal, turn: PastTurn) -> None:
    journal.append(entries.Rewound(turn.id))
    if journal.history.turn.parked:  # The turn that is now gone had closed its calls.
        verdict = Verdict("cancelled", "its question was never answered")
        journal.append(entries.TurnEnded(verdict, verdict_message(verdict)))
