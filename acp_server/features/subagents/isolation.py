"""Runs a subagent in a copy of the project, and merges its changes back.

Invariant: a worktree exists only while its child runs. What the child has changed is stored in the
parent's journal as the worktree goes, so parking, cancelling and a conflict all lose nothing.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import groupby
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.errors import Refused, ToolError
from acp_server.core.messages import Data
from acp_server.features.permissions.rules import Rules
from acp_server.features.subagents.merging import Merge, keep_files
from acp_server.features.subagents.worktree import give_history
from acp_server.features.undo.attribution import Writer
from acp_server.features.undo.calls import writer_of
from acp_server.features.undo.recorder import Recorder
from acp_server.journal.entries import CommandChanged, Edited
from acp_server.journal.journal import Journal
from acp_server.journal.past import read_past
from acp_server.policy.covering import denied_paths
from acp_server.snapshots import Difference, Entry, Snapshot, Snapshots
from acp_server.snapshots.trial import Trial, open_trial, sweep_trials
from acp_server.snapshots.trial_files import remove
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal
from acp_server.verify.recording import CHECKS, may_write
from acp_server.workspace import disk
from acp_server.workspace.workspace import Workspace


class Worktree(Data, tag="worktree"):
    """The snapshot that a subagent's copy started from, and its changes so far."""

    call_id: str
    start: Snapshot
    changes: tuple[Difference, ...] = ()


def stored_tree(journal: Journal, call_id: str) -> Worktree | None:
    stored = journal.history.turn.records.all(Worktree)
    return next((each for each in reversed(stored) if each.call_id == call_id), None)


async def present_files(workspace: Workspace, snapshots: Snapshots) -> Snapshot:
    """Snapshot the parent's files, including unsaved text in the editor."""
    start = await snapshots.take()
    unsaved: dict[str, Entry | None] = {}
    for path in filter(workspace.contains, await workspace.unsaved(workspace.known_files())):
        with suppress(ToolError, UnicodeError):
            text, file = await workspace.read(path), await run_sync(disk.load, path)
            if text is not None:
                data = file.encode(text) if file else text.encode()
                blob = await run_sync(snapshots.blobs.add, data)
                entry = Entry("executable" if os.access(path, os.X_OK) else "file", blob)
                unsaved[str(path.relative_to(workspace.root))] = entry
    return replace(start, overlay=start.overlay | unsaved)


async def clean_up_after_crashes() -> None:
    """Remove the copies that killed processes left behind."""
    with suppress(OSError):
        await run_sync(sweep_trials)


class GuardOriginal(CallHook):
    """Keeps an isolated child's commands from the user's files, to which its copy has links.

    A command that names them is refused. What another one does to them is recorded for undo.
    """

    def __init__(self, parents: Recorder) -> None:
        self._parents = parents

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not (call.tool.name == CHECKS or may_write(call)):
            return await run()
        original, copy = self._parents.change_log.workspace, call.workspace
        targets = (await run_sync(writer_of, call)).targets
        for path in (*targets.destroyed, *(top for top, _ in targets.swept)):
            if original.contains(path) and not copy.contains(path):
                raise Refused(
                    "denied",
                    f"Denied: {original.label(path)} is the user's own, and this subagent is "
                    "isolated. Say in your report what should be done to it.",
                )
        async with self._parents.watching(Writer("background", call.id)):
            return await run()


class Isolation:
    """Gives one child a copy of the project, and merges back what it changed there."""

    trial: Trial
    child_journal: Journal | None = None
    _withheld: set[Path]

    def __init__(self, call: Call, name: str, rules: Rules) -> None:
        self._call = call
        self._name = name
        self._rules = rules
        self._journal = call.runtime.journal
        self._workspace = call.workspace
        self._snapshots = Snapshots(call.workspace.root)
        self._kept = self._journal.folder.resolve() / "output" / call.id

    @asynccontextmanager
    async def worktree(self) -> AsyncIterator[Workspace]:
        state = stored_tree(self._journal, self._call.id) or Worktree(
            self._call.id, await present_files(self._workspace, self._snapshots)
        )
        # The same when a parked child goes on.
        name = f"{self._journal.header.id}-{self._call.id[-8:]}"
        async with open_trial(self._snapshots, state.start, mount=False, name=name) as self.trial:
            await self.trial.apply({each.path: each.after for each in state.changes})
            await self._withhold()
            await give_history(self.trial.folder, self._workspace.root)
            try:
                yield Workspace(self.trial.folder, None)
            except anyio.get_cancelled_exc_class():
                if await self._store(state):
                    self._call.notes.append(f"Its unfinished work is kept in {self._kept}.")
                raise
            except Exception:
                await self._store(state)
                raise
            await self._store(state)
            with suppress(OSError):
                await run_sync(remove, Snapshots(self.trial.folder).folder)

    async def merge(self) -> Output:
        state = stored_tree(self._journal, self._call.id)
        if not state or not state.changes:
            return Output("")
        merge = Merge(self._snapshots, state.changes)
        result = await self._call.runtime.perform(merge, self._name, f"{self._call.id}_merge")
        if result.status == "ok" and not merge.left:
            return Output(f"Its changes were merged:\n{result.text}")
        where = f"Its own version of each file is kept under {self._kept}."
        return Output(f"Its changes were not all merged:\n{result.text}\n{where}", failed=True)

    async def _withhold(self) -> None:
        """Remove from the copy the files that a rule hides from the parent's commands."""
        self._rules.refresh()
        root, rules = self._workspace.root, self._rules.book.rules
        denied = await run_sync(denied_paths, rules)
        self._withheld = {path.relative_to(root) for path in denied if root in path.parents}
        for name in self._withheld:
            await self.trial.write(str(name), None)

    def _is_withheld(self, name: str) -> bool:
        return any(map(Path(name).is_relative_to, self._withheld))

    async def _ignored_edits(self, start: Snapshot, known: set[str]) -> list[Difference]:
        """Find the child's edits to files that git ignores, which snapshots leave out."""
        folder, snapshots = self.trial.folder, self._snapshots
        first: dict[str, str | None] = {}
        for write in self.child_journal.history.turn.writes if self.child_journal else ():
            if isinstance(write, Edited) and folder in (path := Path(write.change.path)).parents:
                first.setdefault(str(path.relative_to(folder)), write.change.before)
        tracked = await snapshots.entries(start, first.keys() - known)
        now = await snapshots.capture(folder, [name for name in tracked if not tracked[name]])
        found = []
        for name, after in now.items():
            before = None
            if (text := first[name]) is not None:
                blob = await run_sync(snapshots.blobs.add, text.encode(errors="replace"))
                before = Entry(after.kind if after else "file", blob)
            if before != after:
                found.append(Difference(name, before, after))
        return found

    async def _ignored_successors(self, known: list[Difference]) -> list[Difference]:
        """Find the ignored files that commands made before others were deleted, as archives."""
        deleted = {each.path for each in known if not each.after}
        if not (deleted and self.child_journal):
            return []
        turns = (await run_sync(read_past, self.child_journal)).turns
        writes = (write for turn in turns for write in turn.recorded.values())
        files = ((w.call_id, d) for w in writes if isinstance(w, CommandChanged) for d in w.files)
        made: set[str] = set()
        so_far: set[str] = set()
        for _, of_call in groupby(files, key=lambda each: each[0]):
            changes = [each for _, each in of_call]
            so_far.update(each.path for each in changes if not each.before)
            if any(each.path in deleted and not each.after for each in changes):
                made |= so_far
        names = sorted(name for name in made - {d.path for d in known} if name[0] != "/")
        now = await self._snapshots.capture(self.trial.folder, names)
        return [Difference(name, None, after) for name, after in now.items() if after]

    async def _store(self, state: Worktree) -> bool:
        with anyio.CancelScope(shield=True):
            found = await self.trial.changes()
            found += await self._ignored_edits(state.start, {each.path for each in found})
            found += await self._ignored_successors(found)
            changes = tuple(each for each in found if not self._is_withheld(each.path))
            await self._snapshots.keep(each.before for each in changes)
            await run_sync(keep_files, self.trial.folder, changes, self._kept)
            self._journal.keep(replace(state, changes=changes))
        return bool(changes)
