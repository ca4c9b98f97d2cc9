"""Records what every process of ours does to files, by surveying the disk before and after it.

Invariant: while a process runs, the survey from before it is stored, so a kill loses nothing. What
the user saves while none runs never enters the record.
"""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.errors import AgentError
from acp_server.core.events import Notice
from acp_server.core.frontend import User
from acp_server.features.undo import wording
from acp_server.features.undo.attribution import (
    BACKGROUND,
    KILLED,
    Writer,
    attribute,
    deleted_aside,
)
from acp_server.features.undo.notes import Notes
from acp_server.journal import entries
from acp_server.journal.past import destroyed_by
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog
from acp_server.snapshots.comparing import compare, filled_folders
from acp_server.snapshots.rescuing import OpenFiles
from acp_server.snapshots.surveys import Survey, Surveyor


class Recorder:
    """Journals the changes of one session's commands, checks, hooks and background tasks."""

    def __init__(
        self,
        change_log: ChangeLog,
        user: User,
        further: Callable[[], Sequence[Path]],
        in_background: Callable[[], bool],
    ) -> None:
        """`further` gives the directories beyond the workspace that commands may write."""
        self.change_log = change_log
        self._journal = change_log.journal
        self._user = user
        self._further = further
        self._in_background = in_background
        self._surveyor = Surveyor(change_log.snapshots)
        self._notes = Notes(self._journal, change_log.snapshots.folder, change_log.workspace.root)
        self._open = OpenFiles(change_log.snapshots.root, change_log.snapshots.blobs.folder)
        self._lock = anyio.Lock()
        self._writers: list[Writer] = []
        self._since: Survey | None = None  # Set while any process may be writing.
        self._accounted: set[str] = set()  # Files that the journal has heard of since then.
        self._made: set[str] = set()  # Folders that our processes made.
        self._began = 0.0
        self._journal.followers.append(self._hear)

    @asynccontextmanager
    async def watching(self, writer: Writer) -> AsyncIterator[Survey | Unavailable]:
        """Record what changes during the block. Gives the survey from before, or why none is."""
        before = await self._begin(writer)
        try:
            yield before
        finally:
            with anyio.CancelScope(shield=True):
                async with self._lock:
                    self._writers.remove(writer)
                    await self._settle(writer)

    def watching_hooks(self) -> AbstractAsyncContextManager[object]:
        return self.watching(Writer("hook", "hook"))

    def keep_folders(self, call_id: str, modes: dict[str, int]) -> None:
        """Note empty folders that get a file, or undo would remove them along with it."""
        if theirs := {name: modes[name] for name in modes.keys() - self._made}:
            self._journal.append(entries.CommandChanged(call_id, folders=theirs, aside=True))

    async def recover(self) -> None:
        """Record what the processes did during which we were killed. Call it as a session opens."""
        with suppress(AgentError):  # With a full disk, the note waits for the next time.
            for before in self._notes.left_by_a_kill():
                await self._record(KILLED, before)

    async def catch_up(self) -> None:
        """Record what the processes that still run have done so far."""
        if self._since:
            async with self._lock:
                await self._settle(self._writers[-1] if self._writers else BACKGROUND)

    async def catch_up_after_turn(self, _: object) -> None:
        await self.catch_up()

    async def close_with_session(self) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True), suppress(AgentError):
                if self._since:
                    await self.catch_up()
                    await self._stop()

    async def _begin(self, writer: Writer) -> Survey | Unavailable:
        await self.catch_up()
        before: Survey | Unavailable
        async with self._lock:
            try:
                before = self._since or await self._take(writer)
                await self._start_from(before)
                await self._let_go(writer, before)
            except Unavailable as error:
                before = error
            self._writers.append(writer)
            return before

    async def _start_from(self, survey: Survey) -> None:
        if survey is not self._since:
            self._notes.begin(survey)
            self._since, self._began = survey, time.time()
            self._accounted.clear()
            if self._open or survey.left_out:
                await run_sync(self._open.hold, survey)

    async def _let_go(self, writer: Writer, before: Survey) -> None:
        """Let a command free the room of the files that the user has agreed to lose."""
        root, seen = self.change_log.snapshots.root, before.snapshot.overlay
        if self._open and writer.may_destroy:
            await run_sync(
                self._open.release, lambda n: writer.targets.endangers(root / n, n in seen)
            )

    async def _stop(self) -> None:
        self._notes.end()
        if self._open:
            await run_sync(self._open.release)

    async def _take(self, writer: Writer, after_command: bool = False) -> Survey:
        further = self._further()
        return await self._surveyor.take(
            further, after_command=after_command, thorough=writer.sets_modes
        )

    async def _settle(self, writer: Writer) -> None:
        """Journal what has changed since the last survey, as this writer's doing."""
        if not (before := self._since):
            return
        # Read first: a task that ends during the survey may write after it has passed.
        goes_on = bool(self._writers) or self._in_background()
        after = await self._record(writer, before)
        self._since = None
        with suppress(Unavailable):
            if after and goes_on:
                await self._start_from(after)
        if not self._since:
            await self._stop()

    async def _record(self, writer: Writer, before: Survey) -> Survey | None:
        snapshots, seconds = self.change_log.snapshots, time.time() - self._began
        try:
            after = await self._take(writer, after_command=writer.kind == "command")
            found = await compare(snapshots, before, after)
        except Unavailable as error:
            aside = writer.kind != "command"
            self._journal.append(entries.CommandChanged(writer.id, unseen=str(error), aside=aside))
            return None
        self._made |= after.folders.keys() - before.folders.keys()
        if not (found.files or found.folders or found.removed):
            return after
        if not all(each.before for each in found.files):
            filled = await run_sync(filled_folders, snapshots.root, before, after, found.files)
            self.keep_folders(writer.id, {name: before.folders[name] for name in filled})
        with suppress(Unavailable):  # With no room for copies, the snapshots' own may still serve.
            await snapshots.keep(e for each in found.files for e in (each.before, each.after))
        alone = not (self._in_background() or self._notes.others_wrote(before.time))
        writes = self._journal.history.turn.writes
        edited = {name for write in writes for name in self.change_log.names(write)}
        changes = await run_sync(
            attribute, found, writer, snapshots.root, {*self._accounted}, edited, seconds, alone
        )
        lost = []
        for change in changes:
            if at_risk := destroyed_by(change):
                change = replace(change, rescued=await run_sync(self._open.rescue, at_risk))
                lost += destroyed_by(change)
            self._journal.append(change)
        if lost:
            await self._user.emit(Notice(wording.destroyed(lost), "warning"))
        if unnoticed := deleted_aside(changes, writer, lost):
            await self._user.emit(Notice(wording.deleted(unnoticed, writer.kind), "warning"))
        return after

    def _hear(self, entry: entries.Entry) -> None:
        """Note our own edits and undos, which a survey must not record a second time."""
        match entry:
            case entries.Edited() | entries.CommandChanged():
                self._accounted.update(self.change_log.names(entry))
                self._notes.wrote()
            case entries.FileUndone(path=path) | entries.FileRedone(path=path):
                self._accounted.add(path)
                self._notes.wrote()
