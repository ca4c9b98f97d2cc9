"""Has each tool call recorded, and asks before a command destroys what undo cannot bring back."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Change, Mode, Run
from acp_server.core.errors import Refused, ToolError
from acp_server.core.places import holds
from acp_server.core.questions import REJECT, Option, Question
from acp_server.core.text import first_few, inert
from acp_server.features.undo.attribution import Writer
from acp_server.features.undo.notes import NoRoom
from acp_server.features.undo.recorder import Recorder
from acp_server.features.undo.restoring import USUAL_MODE
from acp_server.journal.entries import CommandChanged
from acp_server.policy.shell.targets import targets_of
from acp_server.snapshots import Unavailable
from acp_server.snapshots.blobs import read_version
from acp_server.snapshots.changes import BytesBefore
from acp_server.snapshots.surveys import Survey
from acp_server.snapshots.versions import Version
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal
from acp_server.verify.recording import CHECKS, may_write
from acp_server.workspace import disk

_RUN = Option("allow_once", "Run it, with no undo", "allow_once")


class RecordCalls(CallHook):
    """Wraps every call that may write in the recorder."""

    def __init__(self, recorder: Recorder, mode: Callable[[], Mode]) -> None:
        self._recorder = recorder
        self._mode = mode

    async def review(self, call: Call, change: Change) -> None:
        """Keep a file's bytes and permissions, where an edit's text could not bring them back."""
        await self._recorder.catch_up()
        with suppress(ToolError, OSError):
            found = await run_sync(_unusual_version, Path(change.path))
            if entry := await self._recorder.change_log.store(found):
                call.runtime.journal.keep(BytesBefore(call.id, change.path, entry), True)
            empty = await run_sync(_empty_above, change.path) if change.before is None else None
            if empty and call.workspace.root in empty.parents:
                name = self._recorder.change_log.name(str(empty))
                self._recorder.keep_folders(call.id, {name: stat.S_IMODE(empty.stat().st_mode)})

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not (call.tool.name == CHECKS or may_write(call)):
            return await run()
        writer = await run_sync(writer_of, call)
        async with self._recorder.watching(writer) as before:
            danger = "" if self._mode() == "full" else _danger(writer, before, call.workspace.root)
            if not danger:
                return await self._run(call, run, writer, before)
        await _ask(call, danger)  # Outside the record: the user may save files meanwhile.
        writer.may_destroy = True
        async with self._recorder.watching(writer) as before:
            return await self._run(call, run, writer, before)

    async def _run(
        self, call: Call, run: Running, writer: Writer, before: Survey | Unavailable
    ) -> Output | Proposal:
        if isinstance(before, Unavailable) and writer.kind == "command":
            call.runtime.journal.append(CommandChanged(call.id, unseen=str(before)))
        return await run()


def writer_of(call: Call) -> Writer:
    """Describe the process that a call starts. Blocks."""
    if call.tool.name == CHECKS:
        return Writer("checks", call.id)
    for effect in call.intent.effects:
        if isinstance(effect, Run):
            targets = targets_of(effect.command, effect.folder or call.workspace.root)
            return Writer("command", call.id, effect.command, targets)
    return Writer("command", call.id)


def _unusual_version(path: Path) -> Version | None:
    file = disk.load(path)
    if file and (not file.plain or stat.S_IMODE(os.stat(path).st_mode) != USUAL_MODE):
        return read_version(path, disk.MAX_BYTES)
    return None


def _empty_above(path: str) -> Path | None:
    """The nearest folder that exists above a new file, if it is empty."""
    folder = next(each for each in Path(path).parents if each.exists())
    with os.scandir(folder) as inside:
        return None if any(inside) else folder


def _danger(writer: Writer, before: Survey | Unavailable, root: Path) -> str:
    """What a command may destroy for good, as a sentence; or "" if nothing."""
    targets = writer.targets
    if isinstance(before, Unavailable):
        at_risk = targets.destructive or (isinstance(before, NoRoom) and writer.command)
        return f"Undo could not take this command back: {before}." if at_risk else ""
    if not targets.destructive:
        return ""
    seen = before.snapshot.overlay
    names = [name for name in before.not_kept if targets.endangers(root / name, name in seen)]
    if all(holds(root, path) for path in targets.destroyed):
        # A further directory around the workspace is not at risk from what happens inside it.
        names = [name for name in names if not (name and holds(root / name, root))]
    listed = inert(first_few([name or "." for name in names], 10))
    return f"This may destroy {listed}, of which undo has no copy." if names else ""


async def _ask(call: Call, danger: str) -> None:
    # Under another title, or a resumed turn would take the command's approval for this one.
    about = replace(call.view, title=f"{call.view.title} (cannot be undone)", status="pending")
    answer = await call.user.ask(Question(about, (_RUN, REJECT), danger))
    await call.show()
    if not answer.option.allows:
        said = f" They said: {answer.feedback}" if answer.feedback else ""
        raise Refused("rejected", f"The user rejected this command. {danger}{said}")
