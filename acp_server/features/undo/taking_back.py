"""Takes back the recorded writes of some turns, file by file.

Invariant: a file counts as undone once it is written, or the user has chosen to keep it, or it can
never come back. A file that could not be written is still there for the next undo.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.files import Difference
from acp_server.core.messages import new_id
from acp_server.features.undo.files import FileRestorer, UndoneFiles
from acp_server.features.undo.restoring import restore_folders
from acp_server.journal.entries import CommandChanged, FileUndone, Undone
from acp_server.journal.past import PastTurn, Write
from acp_server.snapshots.versions import Step, backwards


@dataclass
class TakingBack:
    """One undo: its questions first, then its writes."""

    restorer: FileRestorer
    writes: Mapping[str, Write]  # By line.
    turns: Sequence[PastTurn]  # The turns that they belong to.
    later: Sequence[PastTurn]  # The turns after those.
    whole: bool = True  # False if `writes` are cut down to some of their files.

    async def run(self) -> UndoneFiles:
        change_log = self.restorer.change_log
        change_log.workspace.require_root()
        plan = await self._plan()
        undo = new_id("e")
        lines: dict[str, list[str]] = {}
        for line, write in self.writes.items():
            for name in change_log.names(write):
                lines.setdefault(name, []).append(line)

        def finished(name: str, change: Difference | None) -> FileUndone:
            return FileUndone(undo, name, tuple(lines.get(name, ())), change)

        with anyio.CancelScope(shield=True):
            moved = await self.restorer.write(plan, finished)
            await run_sync(restore_folders, change_log.workspace.root, self._folders())
            for name in lines.keys() - moved.failed.keys() - {each.path for each in moved.files}:
                change_log.journal.append(finished(name, None))
            if self.whole and self.writes and not moved.failed:
                change_log.journal.append(Undone(tuple(self.writes)), undo)
        return moved

    @property
    def _commands(self) -> list[CommandChanged]:
        return [write for write in self.writes.values() if isinstance(write, CommandChanged)]

    async def _plan(self) -> dict[str, Step]:
        restorer, change_log = self.restorer, self.restorer.change_log
        restorer.lost += self._missing(self.turns)
        for write in reversed(self._commands):
            for each in (each for each in write.files if each.path in write.rescued):
                copy = change_log.snapshots.blobs.folder / write.rescued[each.path]
                restorer.rescued[each.path] = await change_log.load(each.before), copy
        made = {each.path for write in self._commands for each in write.files if not each.before}
        # What a later turn lost may live on in a file that this one made, such as an archive.
        copies = made if self._missing(self.later) else set()
        writes = list(self.writes.values())
        steps = await change_log.steps(writes, as_proposed=True)
        doubtful = copies.union(*(write.doubtful for write in self._commands))
        doubtful -= made if restorer.lost else set()  # Those stay, whatever the answer.
        asked = [name for name in sorted(doubtful) if await self._would_change(name, steps)]
        if asked and not await restorer.takes_doubtful(asked):
            restorer.moved.left |= dict.fromkeys(asked, "you kept the change")
            certain = [_certain(write, copies) for write in writes]
            steps = await change_log.steps(certain, as_proposed=True)
        written = {each.path for write in self._commands for each in write.files}
        plan = await restorer.plan({name: backwards(each) for name, each in steps.items()}, written)
        for name in plan.keys() & restorer.moved.left.keys():  # Its other changes are undone.
            del restorer.moved.left[name]
        return plan

    async def _would_change(self, name: str, steps: Mapping[str, list[Step]]) -> bool:
        if not steps.get(name):
            return False
        first = steps[name][0].before
        present = await self.restorer.change_log.present(name, ask_editor=False)
        stored = not any(version and version.kind == "left_out" for version in (first, present))
        return stored and present != first

    def _missing(self, turns: Sequence[PastTurn]) -> list[str]:
        root = self.restorer.change_log.workspace.root
        return [name for turn in turns for name in turn.lost if not os.path.lexists(root / name)]

    def _folders(self) -> dict[str, int]:
        """The folders that were there before the writes, and that a command deleted."""
        folders: dict[str, int] = {}
        made: set[str] = set()
        for write in self.writes.values():
            if isinstance(write, CommandChanged):
                folders = {n: mode for n, mode in write.folders.items() if n not in made} | folders
            made.update(*map(_parents, self.restorer.change_log.names(write)))
        root = self.restorer.change_log.workspace.root
        # One that an earlier write filled may have been made by it. If so, it is gone by now.
        again = (item for write in self._commands[::-1] for item in write.folders.items())
        return {name: mode for name, mode in again if os.path.isdir(root / name)} | folders


def _certain(write: Write, copies: set[str]) -> Write:
    """The write without the changes that the user has chosen to keep."""
    if not isinstance(write, CommandChanged):
        return write
    kept = copies.union(write.doubtful)
    return replace(write, files=tuple(each for each in write.files if each.path not in kept))


def _parents(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]
