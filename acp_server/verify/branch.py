"""Reads how the working tree differs from a commit, as the changes that a verdict is about."""

from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.files import Kind
from acp_server.processes.git import GitError
from acp_server.processes.history import GitHistory
from acp_server.snapshots.changes import ChangeLog, FileChange
from acp_server.snapshots.versions import Version

_KINDS: dict[str, Kind] = {"100644": "file", "100755": "executable", "120000": "link"}


async def changes_since(change_log: ChangeLog, ref: str) -> list[FileChange]:
    """List the workspace's changes since `ref`, committed or not. A branch means its merge base."""
    root, snapshots = change_log.workspace.root, change_log.snapshots
    try:
        history = await GitHistory.open(root)
        base = await history.merge_base(ref)
        modes = await history.differing(base, root)
    except GitError as error:
        raise UsageError(f"Cannot compare the files with {ref}: {error}") from error
    # An environment or a cache is no part of the change, even where git does not ignore it.
    kept = set(await snapshots.names(await snapshots.take()))
    names = [name for name, mode in modes.items() if mode in _KINDS or (not mode and name in kept)]
    present = await snapshots.capture(root, names)
    changes = []
    for name in names:
        before, after = None, await change_log.load(present[name])
        if modes[name]:
            data = await history.read(base, str((root / name).relative_to(history.root)))
            before = await run_sync(_as_checked_out, Version(data, _KINDS[modes[name]]), after)
        if before != after:
            changes.append(FileChange(name, before, after))
    return changes


def _as_checked_out(stored: Version, present: Version | None) -> Version:
    """Give a stored text the CRLF line ends that git gave the file in the working tree."""
    converted = present and b"\r\n" in present.data and b"\r" not in stored.data
    if not converted or stored.text is None:
        return stored
    return Version(stored.data.replace(b"\n", b"\r\n"), stored.kind)
