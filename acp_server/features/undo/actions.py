"""Carries out undo, redo, rewind and fork, for an editor or the command line, in Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import anyio
from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.frontend import User
from acp_server.core.messages import UserMessage
from acp_server.core.verdict import Verdict
from acp_server.features.undo import wording
from acp_server.features.undo.files import FileRestorer, Moved, OnConflict
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.journal.past import Past, PastTurn, read_past, writes_of
from acp_server.journal.store import Store
from acp_server.snapshots.changes import ChangeLog
from acp_server.snapshots.versions import Step, backwards
from acp_server.verify.wording import verdict_message

Part = Literal["both", "files", "conversation"]


@dataclass
class Undoer:
    """Undoes, redoes, rewinds and forks an idle session."""

    change_log: ChangeLog
    user: User

    async def undo(self, on_conflict: OnConflict = "ask") -> str:
        """Undo the latest turn that still has changes.

        The conversation stays; the model is told.
        """
        for turn in reversed((await self._past()).turns):
            writes = writes_of([turn])
            if any((await self.change_log.steps(writes)).values()) or wording.beyond_undo(writes):
                done = await self._take_back([turn], on_conflict, tell=True)
                return f"Undid {wording.quoted(turn)}.\n\n{done}"
        return "There is nothing to undo in this session."

    async def take_back(self, name: str, steps: list[Step]) -> str:
        """Undo part of a turn: apply steps that lead back to one file."""
        restorer = FileRestorer(self.change_log, self.user, "Undo")
        plan = await restorer.plan({name: steps})
        with anyio.CancelScope(shield=True):
            moved = await restorer.write(plan)
            if moved.files:
                self.change_log.journal.append(entries.Undone((), tuple(moved.files)))
            self._tell("The user took back some or all of your changes to", moved)
        return wording.account(moved)

    async def redo(self, on_conflict: OnConflict = "ask") -> str:
        undone = (await self._past()).undone
        if not undone:
            return "There is nothing to redo in this session."
        line, last = undone.popitem()
        load = self.change_log.load
        steps = {d.path: [Step(await load(d.after), await load(d.before))] for d in last.files}
        restorer = FileRestorer(self.change_log, self.user, "Redo", on_conflict)
        plan = await restorer.plan(steps)
        with anyio.CancelScope(shield=True):
            moved = await restorer.write(plan)
            self.change_log.journal.append(entries.Redone(line))
            self._tell("The user brought back your changes, which they had undone, to", moved)
        return f"Redone.\n\n{wording.account(moved)}"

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
            said.append(await self._take_back(later, on_conflict, tell=part == "files"))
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
        return await run_sync(read_past, self.change_log.journal)

    async def _take_back(
        self, turns: Sequence[PastTurn], on_conflict: OnConflict, tell: bool
    ) -> str:
        writes = writes_of(turns)
        steps = await self.change_log.steps(writes)
        restorer = FileRestorer(self.change_log, self.user, "Undo", on_conflict)
        plan = await restorer.plan({name: backwards(each) for name, each in steps.items()})
        with anyio.CancelScope(shield=True):
            moved = await restorer.write(plan)
            if lines := tuple(line for turn in turns for line in turn.writes):
                self.change_log.journal.append(entries.Undone(lines, tuple(moved.files)))
            if tell:
                self._tell("The user undid your changes to", moved)
        return "\n\n".join([wording.account(moved), *wording.beyond_undo(writes)])

    def _tell(self, start: str, moved: Moved) -> None:
        if moved.files:
            self._note(f"{start} {wording.names([each.path for each in moved.files])}.")

    def _note(self, text: str) -> None:
        self.change_log.journal.append(entries.Queued(UserMessage.from_runtime(text)))


def _numbered(past: Past, number: int) -> PastTurn:
    if not 1 <= number <= len(past.conversation):
        raise UsageError(f"There is no turn {number}: this session has {len(past.conversation)}.")
    return past.conversation[number - 1]


def _drop_from(journal: Journal, turn: PastTurn) -> None:
    journal.append(entries.Rewound(turn.id))
    if journal.history.turn.parked:  # The turn that is now gone had closed its calls.
        verdict = Verdict("cancelled", "its question was never answered")
        journal.append(entries.TurnEnded(verdict, verdict_message(verdict)))
