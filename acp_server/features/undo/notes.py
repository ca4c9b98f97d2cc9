"""Notes on disk that commands are running, for recovery after a kill and for other sessions."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from acp_server.core.messages import Data
from acp_server.journal import codec
from acp_server.journal.journal import Journal
from acp_server.snapshots import Unavailable
from acp_server.snapshots.surveys import Survey

VERSION = 1
_LONGEST_COMMAND = 3600  # Seconds for which a sign stands if its process is killed.


class NoRoom(Unavailable):
    """The state folder cannot be written."""


class _Running(Data):
    version: int
    root: str
    before: Survey


class Notes:
    """Notes that a session's processes are running, for its next start and for other sessions."""

    def __init__(self, journal: Journal, shared: Path, root: Path) -> None:
        """`shared` is a folder that all sessions of the workspace `root` know."""
        self._root = str(root)
        # After a kill, it is a subagent's parent that is loaded. Its folder holds `subagents/ID`.
        self._folder = journal.folder.parents[1] if journal.header.parent else journal.folder
        self._file = self._folder / f"running_{journal.header.id}.json"
        # A subagent's writes are its parent's.
        self._sign = shared / "writers" / (journal.header.parent or journal.header.id)
        self._running = False

    def begin(self, before: Survey) -> None:
        """Store the survey from before a process. Raises `NoRoom`."""
        try:
            self._file.unlink(missing_ok=True)  # ext4 would flush a file that is overwritten.
            self._file.write_bytes(codec.encode(_Running(VERSION, self._root, before)))
        except OSError as error:
            raise NoRoom(f"the state folder cannot be written ({error.strerror})") from error
        self._running = True
        self.wrote()

    def end(self) -> None:
        with suppress(OSError):
            self._file.unlink()
        self._running = False
        self.wrote()

    def left_by_a_kill(self) -> Iterator[Survey]:
        """Yield the surveys that a kill left behind, deleting each note after its turn."""
        for file in self._folder.glob("running_*.json"):
            note = None
            with suppress(OSError, ValueError):  # If it is incomplete, no process had started.
                note = codec.decode(file.read_bytes(), _Running)
            if note and (note.version, note.root) == (VERSION, self._root):
                yield note.before
                self.wrote()
            file.unlink(missing_ok=True)

    def wrote(self) -> None:
        """Date the sign: now or, while a process runs, in the future."""
        until = time.time() + (_LONGEST_COMMAND if self._running else 0)
        with suppress(OSError):
            if not self._sign.exists():
                self._sign.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._sign.parent.mkdir(exist_ok=True)
                self._sign.touch()
            os.utime(self._sign, (until, until))

    def others_wrote(self, since: float) -> bool:
        """Whether another session has edited a file or run a command here since that time."""
        with suppress(OSError):
            others = (sign for sign in self._sign.parent.iterdir() if sign != self._sign)
            return any(sign.stat().st_mtime >= since for sign in others)
        return False
