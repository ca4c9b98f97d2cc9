"""Stores files' bytes under their git object ids. These functions block.

They are plain files outside the git directory, so undo needs neither that nor the user's
repository, and pruning is deleting.
"""

import os
import stat
import tempfile
import zlib
from pathlib import Path

from acp_server.core.files import Entry, Kind, blob_id
from acp_server.snapshots import deltas
from acp_server.snapshots.versions import Version
from acp_server.workspace.disk import MAX_BYTES

LARGEST_HELD = MAX_BYTES  # Bytes of one file in a snapshot.
LARGEST_KEPT = 50_000_000  # Bytes of one file that undo can bring back.


class Blobs:
    """A folder of file contents, each named by its git object id."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sound: set[str] = set()  # Those that this process has written or read.

    def add(self, data: bytes) -> str:
        name = blob_id(data)
        if not self.renew(name):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            family = deltas.family(data)
            difference = family and self._difference(data, family)
            self._store(name, difference or zlib.compress(data, 1))
            if difference:
                self.renew(name)  # And with it its base.
            elif family:
                self._store(family, name.encode())
            self._sound.add(name)
        return name

    def renew(self, name: str) -> bool:
        """Mark a blob as just used, so that it is pruned last. Returns whether it is whole.

        A power cut can leave one empty or cut short.
        """
        path = f"{self.folder}/{name}"
        try:
            os.utime(path)
            with open(path, "rb", buffering=0) as file:
                if base := deltas.base_of(file.read(deltas.HEAD)):
                    os.utime(self.folder / base)  # Later, so that it is pruned later.
                    return self.get(name) is not None
            return (name in self._sound and os.path.getsize(path) > 0) or self.get(name) is not None
        except FileNotFoundError:
            return False

    def get(self, name: str) -> bytes | None:
        try:
            stored = (self.folder / name).read_bytes()
            base = deltas.base_of(stored)
            data = deltas.restored(stored, self._whole(base)) if base else zlib.decompress(stored)
        except (FileNotFoundError, NotADirectoryError, zlib.error):
            return None
        self._sound.add(name)
        return data

    def capture(self, root: Path, name: str, largest: int | None = None) -> Entry | None:
        """Store what is at a path now, unless it is larger than `largest` or a snapshot's limit."""
        found = read_version(root / name, largest)
        if found is None:
            return None
        left_out = found.kind == "left_out"
        return Entry(found.kind, found.data.decode() if left_out else self.add(found.data))

    def _difference(self, data: bytes, family: str) -> bytes | None:
        """The data as a difference from the last content of its family that was stored whole."""
        try:
            base = (self.folder / family).read_text()
            return deltas.difference(data, self._whole(base), base)
        except (OSError, ValueError, zlib.error):
            return None

    def _whole(self, name: str) -> bytes:
        return zlib.decompress((self.folder / name).read_bytes())

    def _store(self, name: str, stored: bytes) -> None:
        descriptor, draft = tempfile.mkstemp(dir=self.folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(stored)
            os.replace(draft, self.folder / name)
        except OSError:
            os.unlink(draft)
            raise


def read_version(path: Path, largest: int | None) -> Version | None:
    """What is at a path now. Links are not followed, and only files count."""
    try:
        if behind_link(path):
            return None
        status = path.lstat()
    except OSError:
        return None
    if stat.S_ISLNK(status.st_mode):
        return Version(os.fsencode(os.readlink(path)), "link")
    if not stat.S_ISREG(status.st_mode):
        return None
    if not fits(path, status, largest):
        return Version(stand_in(status.st_size, status.st_mtime_ns).id.encode(), "left_out")
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    kind: Kind = "executable" if status.st_mode & stat.S_IXUSR else "file"
    return Version(data, kind, mode=stat.S_IMODE(status.st_mode))


def stand_in(size: int, modified: int) -> Entry:
    """The entry of a file that is left out. It is the same after the file is moved."""
    return Entry("left_out", f"{size}:{modified}")


def behind_link(path: Path) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def fits(path: Path, status: os.stat_result, largest: int | None = None) -> bool:
    if stat.S_ISLNK(status.st_mode):
        return True
    limit = LARGEST_HELD if largest is None else largest
    return status.st_size <= limit and os.access(path, os.R_OK)


def place(path: Path, entry: Entry, data: bytes) -> None:
    """Create a file or link at a path that is free."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "link":
        path.symlink_to(os.fsdecode(data))
        return
    mode = entry.mode or (0o777 if entry.kind == "executable" else 0o666)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
