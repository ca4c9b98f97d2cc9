"""Records which files the agent's commands change, and the original bytes of unusual files.

Invariant: only what changes while a command runs is the agent's. The user's dirty files, and
whatever they save between two commands, never enter the record.
"""

import os
import re
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.core.effects import Change, Run, Use
from acp_server.core.errors import ToolError
from acp_server.core.files import Difference, Entry
from acp_server.core.messages import Data
from acp_server.journal.entries import CommandChanged
from acp_server.policy.shell import is_read_only
from acp_server.snapshots import Snapshot, Snapshots, Unavailable
from acp_server.snapshots.changes import BytesBefore
from acp_server.snapshots.ignoring import is_clutter
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal
from acp_server.workspace import disk
from acp_server.workspace.workspace import CLOCK_TICK

CHECKS = "checks"  # The tool that runs our own tests. Files that they leave are not recorded.
_WORD = re.compile(r"[\w./@+-]+")
_WORDS_TRIED = 100
_DETACHES = re.compile(r"(?<![&>|])&(?![&>])|\b(nohup|setsid)\b")


class LeftRunning(Data, tag="left_running"):
    """Journal record: the files before a command that may keep writing after its call ends."""

    snapshot: Snapshot


class CommandsBegan(Data, tag="commands_began"):
    """Journal record: when a turn first ran a command that may write."""

    time: float


class _Before(Data):
    """The files before a command.

    Snapshots skip what git ignores, so the paths that the command names are captured as well.
    """

    snapshot: Snapshot
    named: dict[str, Entry | None]
    folders: dict[str, int]  # With their inodes.
    time: float


class Recorder(CallHook):
    """Takes a snapshot before and after each call that may write, and journals the difference."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self.commands = 0  # Each may have changed what git ignores, such as installed packages.

    async def review(self, call: Call, change: Change) -> None:
        path = Path(change.path)
        with suppress(ToolError, Unavailable):
            file = await run_sync(disk.load, path)
            if file and (not file.plain or os.access(path, os.X_OK)):
                found = await self._snapshots.capture(path.parent, [path.name])
                if entry := found[path.name]:
                    call.runtime.journal.keep(BytesBefore(call.id, change.path, entry), True)

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not _may_write(call):
            return await run()
        self.commands += 1
        journal = call.runtime.journal
        if not journal.history.turn.records.all(CommandsBegan):
            journal.keep(CommandsBegan(time.time() - CLOCK_TICK))
        try:
            before = await self._look(call)
        except Unavailable as error:
            journal.append(CommandChanged(call.id, unseen=str(error)))
            return await run()
        if getattr(call.args, "background", False) or _DETACHES.search(call.view.command or ""):
            journal.keep(LeftRunning(before.snapshot))
        try:
            return await run()
        finally:
            with anyio.CancelScope(shield=True):
                changed = await self._since(before, call.id)
                if changed != CommandChanged(call.id):
                    journal.append(changed)

    async def _look(self, call: Call) -> _Before:
        snapshots = self._snapshots
        snapshot = await snapshots.take()
        files, folders = await run_sync(_operands, snapshots.root, call.view.command or "")
        named = await snapshots.capture(snapshots.root, files)
        return _Before(snapshot, named, folders, time.time() - CLOCK_TICK)

    async def _since(self, before: _Before, call_id: str) -> CommandChanged:
        snapshots = self._snapshots
        try:
            found = await snapshots.differences(before.snapshot, await snapshots.take())
            if any(Path(each.path).name == ".gitignore" for each in found):
                found = await run_sync(self._real, found, before.time)
            files = {each.path: each for each in found}
            files |= await run_sync(_moved_from_ignored, snapshots.root, files, before)
            for name, entry in (await snapshots.capture(snapshots.root, before.named)).items():
                files.pop(name, None)  # A snapshot may have seen only one of its two states.
                if entry != before.named[name]:
                    files[name] = Difference(name, before.named[name], entry)
            await snapshots.keep(e for each in files.values() for e in (each.before, each.after))
        except Unavailable as error:
            return CommandChanged(call_id, unseen=str(error))
        gone = (name for name in before.folders if not os.path.lexists(snapshots.root / name))
        removed = (name for name in gone if not any(f.startswith(f"{name}/") for f in files))
        return CommandChanged(call_id, tuple(files.values()), removed=tuple(removed))

    def _real(self, found: list[Difference], started: float) -> list[Difference]:
        """Drop the differences that come only from a change of ignore rules.

        Such files come and go in snapshots but not on disk. Undo would delete a `.env` that seemed
        to have been created.

        Undo would delete a `.env` that seemed to have been created.
        """
        # Moving a folder leaves the times of the files in it alone.
        gone = {each.before for each in found if not each.after}
        untouched = partial(_untouched_since, self._snapshots.root, started)
        return [
            each
            for each in found
            if (each.before and each.after)
            or (each.after and each.after in gone)
            or not untouched(each.path)
        ]


def _operands(root: Path, command: str) -> tuple[list[str], dict[str, int]]:
    """The workspace's files, and its folders with something in them, that the command names."""
    paths = {Path(os.path.normpath(root / word)) for word in _WORD.findall(command)[:_WORDS_TRIED]}
    inside = sorted(str(path.relative_to(root)) for path in paths if root in path.parents)
    names = [name for name in inside if not any(map(is_clutter, name.split("/")))]
    files = [name for name in names if os.path.isfile(root / name)]
    folders = (name for name in names if any(next(os.walk(root / name), ("",))[1:]))
    return files, {name: _inode(root / name) for name in folders}


def _moved_from_ignored(
    root: Path, found: dict[str, Difference], before: _Before
) -> dict[str, Difference]:
    """Find where files came from when an ignored folder was moved.

    They would otherwise seem new, and undo would delete the only copy.
    """
    gone = {n: name for name, n in before.folders.items() if not os.path.lexists(root / name)}
    moved = {}
    for each in found.values() if gone else ():
        # A new folder may be given the inode of one that was deleted.
        if each.before or not _untouched_since(root, before.time, each.path):
            continue
        for folder in Path(each.path).parents:
            if origin := gone.get(_inode(root / folder)):
                name = str(origin / Path(each.path).relative_to(folder))
                moved[name] = found.get(name) or Difference(name, each.after, None)
    return moved


def _inode(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_ino
    return 0


def _untouched_since(root: Path, started: float, name: str) -> bool:
    try:
        return (root / name).lstat().st_ctime < started
    except OSError:
        return False


def _may_write(call: Call) -> bool:
    if call.tool.name == CHECKS:
        return False
    # `task` waits for a command in the background.
    return call.tool.name == "task" or any(
        isinstance(effect, Use) or (isinstance(effect, Run) and not is_read_only(effect.command))
        for effect in call.intent.effects
    )
