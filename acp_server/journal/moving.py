"""Follows a session's folder when it is renamed or copied. Most of these functions block.

Invariant: a stored path under any folder that the session has had means the file of that name in
the folder that it has now. Undo therefore never reaches back into the original.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from acp_server.core.files import blob_id
from acp_server.core.places import holds
from acp_server.journal import codec
from acp_server.journal.entries import CommandChanged, Edited, Header, Line, Moved
from acp_server.journal.journal import Journal

_NAMES_NOTED = 4
_WRITES_COMPARED = 50
_BYTES_READ = 2_000_000


def note_folder(journal: Journal, root: Path) -> None:
    """Record the folder that a session is opened in, if it is a new one."""
    if str(root) not in (os.path.realpath(journal.header.cwd), *journal.history.roots):
        journal.append(Moved(str(root)))


def stored_name(journal: Journal, root: Path, path: str) -> str:
    """A stored absolute path, relative to the workspace. It stays absolute if it is outside."""
    roots = (str(root), os.path.realpath(journal.header.cwd), *journal.history.roots)
    above = [each for each in roots if holds(Path(each), path)]
    return os.path.relpath(path, max(above, key=len)) if above else path


def inodes_of(folder: Path) -> dict[str, int]:
    """The inodes of a folder and of a few things in it. Renaming the folder changes none."""
    with suppress(OSError), os.scandir(folder) as listing:
        some = sorted(islice(listing, 100), key=lambda each: (not each.is_dir(), each.name))
        return {".": folder.stat().st_ino} | {e.name: e.inode() for e in some[:_NAMES_NOTED]}
    return {}


def was_moved_to(folder: Path, header: Header, journal: Path) -> bool:
    """Whether a session's folder is gone, and this is what it became."""
    if os.path.isdir(header.cwd):
        return False
    if not header.inodes:  # An older journal.
        return holds_work_of(folder, header, journal)
    # A new folder may be given the inode of a deleted one, so something in it must match too.
    same = {name for name, inode in header.inodes.items() if _inode(folder, name) == inode}
    return "." in same and (len(same) > 1 or holds_work_of(folder, header, journal))


def holds_work_of(folder: Path, header: Header, journal: Path) -> bool:
    """Whether a folder has a file that is exactly as the session once left it."""
    for name, content in islice(_written(header, journal), _WRITES_COMPARED):
        path = folder / name
        with suppress(OSError):
            small = path.is_file() and 0 < path.stat().st_size < _BYTES_READ
            data = path.read_bytes() if small else None
            if data and content in (blob_id(data), blob_id(data.replace(b"\r\n", b"\n"))):
                return True
    return False


def _written(header: Header, journal: Path) -> Iterator[tuple[str, str]]:
    """The name and the content's id of each file that a session's first writes left."""
    root = Path(os.path.realpath(header.cwd))
    with journal.open("rb") as file:
        lines = file.read(_BYTES_READ).split(b"\n")
    for raw in (raw for raw in lines if b'"edited"' in raw or b'"command_changed"' in raw):
        with suppress(ValueError):
            match codec.decode(raw, Line).entry:
                case Edited(change=change) if change.after and holds(root, change.path):
                    yield os.path.relpath(change.path, root), blob_id(change.after.encode())
                case CommandChanged(files=files):
                    yield from ((d.path, d.after.id) for d in files if d.after and d.path[0] != "/")


def _inode(folder: Path, name: str) -> int | None:
    with suppress(OSError):
        return os.lstat(f"{folder}/{name}").st_ino
    return None
