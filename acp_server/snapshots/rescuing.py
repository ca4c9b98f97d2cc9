"""Saves the files that are too large to keep in advance, once a process has deleted them.

A deleted file can still be read through a descriptor that was open before. So such files are held
open while a process runs, and are copied only if it removes or replaces them. A hard link would
outlast a kill, but programs notice it: gzip refuses such a file. These functions block.
"""

import os
import resource
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from acp_server.core.files import Entry
from acp_server.snapshots.blobs import stand_in
from acp_server.snapshots.surveys import Survey

MOST_OPEN = 200
MOST_COPIED = 2_000_000_000  # Bytes, after one process.


class OpenFiles:
    """Keeps files that have no stored copy open, so that they can be read after a deletion."""

    def __init__(self, root: Path, store: Path) -> None:
        """Copies go into the folder `store`."""
        self._root, self._store = root, store
        self._open: dict[str, tuple[BinaryIO, Entry]] = {}
        self._since = 0.0
        self._outputs: set[Entry] = set()  # Files that a process wrote in the place of others.

    def __bool__(self) -> bool:
        return bool(self._open)

    def hold(self, survey: Survey) -> None:
        self.release()
        self._since = survey.time
        most = min(MOST_OPEN, abs(resource.getrlimit(resource.RLIMIT_NOFILE)[0]) // 8)
        for name in survey.left_out[:most]:
            with suppress(OSError):
                descriptor = os.open(self._root / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                self._open[name] = os.fdopen(descriptor, "rb"), survey.loose[name].entry
                if os.fstat(descriptor).st_size > MOST_COPIED:  # Deleting it must free its room.
                    self._open.pop(name)[0].close()

    def release(self, which: Callable[[str], bool] = bool) -> None:
        for name in list(filter(which, self._open)):
            self._open.pop(name)[0].close()

    def rescue(self, names: Iterable[str]) -> dict[str, str]:
        """Copy those of these files whose content is still whole. Returns each copy's name."""
        copies, room = {}, MOST_COPIED
        for name in filter(self._open.__contains__, names):
            file, entry = self._open[name]
            if self._is_written_anew(name) and entry in self._outputs:
                continue  # Copying a program's own output would slow its every run.
            with suppress(OSError):
                status = os.fstat(file.fileno())
                if stand_in(status.st_size, status.st_mtime_ns) == entry and status.st_size <= room:
                    copies[name] = self._copy(file, status)
                    room -= status.st_size
        return copies

    def _is_written_anew(self, name: str) -> bool:
        with suppress(OSError):
            status = os.lstat(self._root / name)
            if status.st_mtime >= self._since:
                self._outputs.add(stand_in(status.st_size, status.st_mtime_ns))
                return True
        return False

    def _copy(self, file: BinaryIO, status: os.stat_result) -> str:
        self._store.mkdir(mode=0o700, parents=True, exist_ok=True)
        if shutil.disk_usage(self._store).free < 2 * status.st_size:
            raise OSError("The copy would fill the disk.")
        descriptor, path = tempfile.mkstemp(dir=self._store, prefix="rescued_")
        try:
            with open(descriptor, "wb") as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
                os.fsync(descriptor)
        except OSError:
            os.unlink(path)
            raise
        return os.path.basename(path)
