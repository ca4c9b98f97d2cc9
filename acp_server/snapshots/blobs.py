"""Stores files' bytes under their git object ids. These functions block.

They are plain files outside the git directory, so undo needs neither that nor the user's
repository, and pruning is deleting.
"""

import os
import stat
import tempfile
import zlib
from pathlib import Path

from acp_server.core.files import Entry, blob_id
from acp_server.workspace.disk import MAX_BYTES


class Blobs:
    """A folder of file contents, each named by its git object id."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, data: bytes) -> str:
        name = blob_id(data)
        if not self.renew(name):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
                draft.write(zlib.compress(data, 1))
            os.replace(draft.name, self.folder / name)
        return name

    def renew(self, name: str) -> bool:
        """Mark a blob as just used, so that it is pruned last. Returns whether it exists."""
        try:
            os.utime(self.folder / name)
        except FileNotFoundError:
            return False
        return True

    def get(self, name: str) -> bytes | None:
        try:
            return zlib.decompress((self.folder / name).read_bytes())
        except (FileNotFoundError, zlib.error):
            return None

    def capture(self, root: Path, name: str) -> Entry | None:
        """Store what is at a path now. Links are not followed, and only files count."""
        path = root / name
        try:
            if behind_link(path):
                return None
            status = path.lstat()
        except OSError:
            return None
        if stat.S_ISLNK(status.st_mode):
            return Entry("link", self.add(os.fsencode(os.readlink(path))))
        if not stat.S_ISREG(status.st_mode):
            return None
        if not fits(path, status):
            return Entry("left_out", f"{status.st_size}:{status.st_mtime_ns}")
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            return None
        return Entry("executable" if status.st_mode & stat.S_IXUSR else "file", self.add(data))


def behind_link(path: Path) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def fits(path: Path, status: os.stat_result) -> bool:
    if stat.S_ISLNK(status.st_mode):
        return True
    return status.st_size <= MAX_BYTES and os.access(path, os.R_OK)


def place(path: Path, entry: Entry, data: bytes) -> None:
    """Create a file or link at a path that is free."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "link":
        path.symlink_to(os.fsdecode(data))
        return
    mode = 0o777 if entry.kind == "executable" else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
