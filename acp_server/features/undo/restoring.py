"""Putting a version of a file in place.

Invariant: nothing is written through a symbolic link, and unsaved text is changed only in the
editor that holds it.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.core.effects import Change
from acp_server.core.errors import ToolError
from acp_server.core.files import Entry
from acp_server.snapshots.blobs import place
from acp_server.snapshots.trial_files import forget_bytecode
from acp_server.snapshots.versions import Version
from acp_server.workspace import disk
from acp_server.workspace.workspace import Workspace


async def restore(
    workspace: Workspace, path: Path, present: Version | None, target: Version | None
) -> None:
    """Replace `present` with `target`. Raises `ToolError` or `OSError`."""
    if os.path.realpath(path.parent) != str(path.parent):
        raise ToolError("conflict", "its folder is now a symbolic link")
    if _is_for_editor(present, target):
        before, after = (version.text if version else None for version in (present, target))
        await workspace.apply(Change(str(path), before, after))
    else:
        with workspace.running_command():  # The editor's buffer is stale from here on.
            await run_sync(_write, path, present, target)
    await run_sync(_finish, workspace.root, path, target)


def _is_for_editor(present: Version | None, target: Version | None) -> bool:
    """Whether to write through the editor, where the user's own undo sees the change.

    Text that is not UTF-8 with LF line ends might not survive that.
    """
    if present and not present.exact:
        return target is None or target.text is not None
    documents = [version.document for version in (present, target) if version]
    return all(document and document.plain for document in documents)


def _write(path: Path, present: Version | None, target: Version | None) -> None:
    if present and target and "link" not in (present.kind, target.kind) and present.exact:
        disk.store(path, target.data, present.data)
        return
    if present:
        path.unlink(missing_ok=True)
    if target:
        place(path, Entry(target.kind, ""), target.data)


def _finish(root: Path, path: Path, target: Version | None) -> None:
    with suppress(OSError):
        forget_bytecode(path)
    if target is None:
        with suppress(OSError):  # Up to the first folder that holds something.
            for folder in (parent for parent in path.parents if root in parent.parents):
                folder.rmdir()
    elif target.exact and target.kind != "link" and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
        if bool(mode & stat.S_IXUSR) != (target.kind == "executable"):
            path.chmod(mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2)
