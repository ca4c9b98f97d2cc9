"""An isolated child's changes as edits to the parent's files.

Invariant: a file is merged whole or left alone, so no conflict marker reaches the user's files.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Change
from acp_server.core.errors import Refused, ToolError
from acp_server.journal.entries import CommandChanged
from acp_server.snapshots import Difference, Entry, Snapshots
from acp_server.snapshots.blobs import place, read_version
from acp_server.snapshots.trial_files import remove
from acp_server.source.merge import merge
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Proposal, Tool
from acp_server.workspace.encoding import Document, decode
from acp_server.workspace.workspace import Workspace


def merged(base: str | None, ours: str | None, theirs: str | None) -> str | None:
    """Merge two versions of a file, where None means no file. Raises `ToolError` on a conflict."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if base is None or ours is None or theirs is None:
        raise ToolError("conflict", "conflict: both sides created it, or one deleted it")
    if (text := merge(base, ours, theirs)) is None:
        raise ToolError("conflict", "conflict: the same lines were changed here meanwhile")
    return text


def keep_files(folder: Path, changes: Sequence[Difference], kept: Path) -> None:
    remove(kept)
    for change in changes:
        if change.after:
            (kept / change.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / change.path, kept / change.path, follow_symlinks=False)


class Merge(Tool[str]):
    """Proposes a subagent's changes, so each file gets the review, rules and prompt of any edit.

    Only the runtime calls this tool.
    """

    name = "merge"
    arguments = str
    kind = "edit"
    timeout = 600

    def __init__(self, snapshots: Snapshots, changes: Sequence[Difference]) -> None:
        self._snapshots = snapshots
        self._changes = changes
        self.left: list[str] = []  # Why each file that is not proposed is not.

    def intent(self, args: str, workspace: Workspace) -> Intent:
        return Intent(f"Merge the work of {args}")

    async def run(self, args: str, call: Call) -> Output | Proposal:
        proposed, copied, incomplete = [], [], False
        for difference in sorted(self._changes, key=lambda each: each.after is None):
            try:
                if incomplete and not difference.after:
                    raise ToolError("conflict", "its content may be in a file that was not merged")
                if await self._copy_bytes(difference, call):
                    copied.append(f"Created {difference.path}.")
                else:
                    proposed.append(await self._propose(difference, call.workspace))
            except (ToolError, Refused) as error:
                self.left.append(f"{difference.path} was left as it is ({error}).")
                incomplete |= difference.after is not None
        if not proposed:
            return Output("\n".join([*copied, *self.left]), failed=bool(self.left))
        call.capture.add_line("\n".join([*copied, *self.left]))
        return Proposal(tuple(proposed))

    async def _copy_bytes(self, difference: Difference, call: Call) -> bool:
        """Create a new file that is not UTF-8 text, which no edit could write exactly.

        Returns False, having done nothing, for any other change.
        """
        name, entry = difference.path, difference.after
        if difference.before or not entry or entry.kind == "link":
            return False
        data = await self._snapshots.read(entry)
        document = None if data is None else await run_sync(decode, data)
        if data is None or (document and document.exact.encode(errors="replace") == data):
            return False
        path = call.workspace.root / name
        if call.workspace.resolve(str(path)) != path:
            raise ToolError("conflict", "a symbolic link is in its way")
        if present := await run_sync(read_version, path, len(data)):
            if present.data != data:
                raise ToolError("conflict", "conflict: both sides created it")
            return True  # Before the call was parked.
        text = document.text if document else f"(a binary file of {len(data):,} bytes)\n"
        shown = Change(str(path), None, text)
        for hook in call.runtime.hooks:
            await hook.review(call, shown)
        view = replace(call.view, title=f"Create {call.workspace.label(path)}", changes=(shown,))
        if await call.runtime.permissions.approve(call, shown, view) != shown:
            raise ToolError("unsupported", "it can only be taken whole")
        with anyio.CancelScope(shield=True):
            await run_sync(place, path, entry, data)
            call.runtime.journal.append(CommandChanged(call.id, (difference,)))
        return True

    async def _propose(self, difference: Difference, workspace: Workspace) -> Change:
        path = workspace.root / difference.path
        if workspace.resolve(str(path)) != path:
            raise ToolError("conflict", "a symbolic link is in its way")
        base, theirs = await self._text(difference.before), await self._text(difference.after)
        if base and theirs and base.text == theirs.text:
            raise ToolError("unsupported", "only its mode, encoding or line ends changed")
        ours = await workspace.read(path)
        if theirs and not base and ours is None:  # A new file keeps its own line ends.
            executable = difference.after is not None and difference.after.kind == "executable"
            return Change(str(path), None, theirs.exact, executable=executable)
        text = await run_sync(
            merged, base.text if base else None, ours, theirs.text if theirs else None
        )
        return Change(str(path), ours, text)

    async def _text(self, entry: Entry | None) -> Document | None:
        if entry is None:
            return None
        data = None if entry.kind == "link" else await self._snapshots.read(entry)
        if data is None or (document := await run_sync(decode, data)) is None:
            raise ToolError("unsupported", "it is not a text file, so there is no diff to show")
        return document
