"""Putting a version of a file in place.

Invariant: nothing is written through a symbolic link, and unsaved text is changed only in the
editor that holds it.
"""

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.core.effects import Change
from acp_server.core.errors import ToolError
from acp_server.core.files import Entry
from acp_server.snapshots.blobs import behind_link, place
from acp_server.snapshots.trial_files import forget_bytecode
from acp_server.snapshots.versions import Version
from acp_server.workspace import disk
from acp_server.workspace.workspace import Workspace

USUAL_MODE = 0o644


async def restore(
    workspace: Workspace, path: Path, present: Version | None, target: Version | None
) -> None:
    """Replace `present` with `target`. Raises `ToolError` or `OSError`."""
    _refuse_links(path)
    if await run_sync(_is_for_editor, path, present, target):
        before, after = (version.text if version else None for version in (present, target))
        await workspace.apply(Change(str(path), before, after))
    else:
        with workspace.running_command():  # The editor's buffer is stale from here on.
            await run_sync(_write, path, present, target)
    await run_sync(_finish, workspace.root, path, target)


def move(root: Path, source: Path, path: Path) -> None:
    """Move a file to a path that is free. Blocks."""
    _make_way(path)
    shutil.move(source, path)
    _finish(root, source, None)


def put_back(copy: Path, path: Path, wanted: Version) -> None:
    """Write a rescued file to a path that is free, with the time by which it is known. Blocks."""
    _make_way(path)
    modified, draft = int(wanted.data.partition(b":")[2]), disk.draft_beside(path)
    try:
        shutil.copy(copy, draft)
        os.utime(draft, ns=(modified, modified))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def restore_folders(root: Path, modes: Mapping[str, int]) -> None:
    """Make deleted folders again, with their permissions. Git needs even its empty ones. Blocks."""
    for name in sorted(modes, reverse=True):  # A folder may be read-only, so inner ones first.
        path = root / name
        with suppress(OSError):
            if os.path.realpath(path) == str(path):
                path.mkdir(parents=True, exist_ok=True)
                path.chmod(modes[name])


def _make_way(path: Path) -> None:
    _refuse_links(path)
    if os.path.lexists(path):
        raise ToolError("conflict", "something else is there now")
    path.parent.mkdir(parents=True, exist_ok=True)


def _refuse_links(path: Path) -> None:
    if behind_link(path):
        raise ToolError("conflict", "its folder is now a symbolic link")


def _is_for_editor(path: Path, present: Version | None, target: Version | None) -> bool:
    """Whether to write through the editor, where the user's own undo sees the change.

    Text that is not UTF-8 with LF line ends might not survive that, nor would permissions.
    """
    if "\n" in str(path) or ".git" in path.parts:
        return False
    if present and not present.exact:
        return target is None or target.text is not None
    versions = [version for version in (present, target) if version]
    usual = all(version.mode in (0, USUAL_MODE) for version in versions)
    return usual and all((document := v.document) and document.plain for v in versions)


def _write(path: Path, present: Version | None, target: Version | None) -> None:
    if target is None:
        path.unlink(missing_ok=True)
        return
    if present is None and path.is_dir() and not path.is_symlink():
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)  # Fails unless there are only empty folders.
    if present and present.exact and "link" not in (present.kind, target.kind):
        disk.store(path, target.data, present.data)
        return
    draft = disk.draft_beside(path)
    try:
        place(draft, Entry(target.kind, "", target.mode), target.data)
        _set_mode(draft, target)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _finish(root: Path, path: Path, target: Version | None) -> None:
    with suppress(OSError):
        forget_bytecode(path)
    if target is None:
        with suppress(OSError):  # Up to the first folder that holds something.
            for folder in (parent for parent in path.parents if root in parent.parents):
                folder.rmdir()
    elif target.exact and path.exists():
        _set_mode(path, target)


def _set_mode(path: Path, target: Version) -> None:
    if target.kind == "link":
        return
    mode = stat.S_IMODE(path.stat().st_mode)
    wanted = target.mode or mode
    if bool(wanted & stat.S_IXUSR) != (target.kind == "executable"):
        wanted = wanted & ~0o111 if wanted & stat.S_IXUSR else wanted | (wanted & 0o444) >> 2
    if wanted != mode:
        path.chmod(wanted)
