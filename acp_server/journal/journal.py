"""The journal: a session's history, one JSON entry to a line.

Invariant: lines are appended, never rewritten. Compaction and rewinding are entries too. A crash
can therefore tear only the last line, which opening discards.

Appending is one write to the page cache, with no await and no fsync. It cannot be cancelled half
way and it survives the death of the process, though not always that of the machine.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.errors import AgentError
from acp_server.core.messages import Data, new_id
from acp_server.journal import codec
from acp_server.journal.entries import Entry, Header, Line, Rewound, lasts
from acp_server.journal.history import History
from acp_server.journal.packing import Texts
from acp_server.journal.records import as_record


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Journal:
    """An open journal file. It is locked until closed, so only one process writes to it."""

    def __init__(self, path: Path, header: Header | None = None) -> None:
        """Open the journal at `path` or, given a header, create it."""
        self.path = path
        self.history = History()
        self.damaged: set[int] = set()  # Numbers of the lines that could not be read.
        self.followers: list[Callable[[Entry], None]] = []  # Each hears of every new entry.
        self._size = 0
        self._texts = Texts()
        self._fd = open_locked(path, create=header is not None)
        try:
            self.header = self._begin(header) if header else self._load()
        except BaseException:
            self.close()
            raise

    @property
    def folder(self) -> Path:
        """For the session's other files, such as long output. Deleted with the session."""
        return self.path.parent

    def append(self, entry: Entry, line_id: str | None = None) -> str:
        line = Line(line_id or new_id("e"), now(), entry)
        stored = self._texts.pack(entry)
        self._write(codec.encode(replace(line, entry=stored)))
        self._texts.unpack(stored)
        if isinstance(entry, Rewound):
            self._fold()
        else:
            self.history.add(line)
        for follow in self.followers:
            follow(entry)
        return line.id

    def keep(self, value: Data, lasting: bool = False) -> None:
        """Store a feature's own value. `history.records` gives it back."""
        self.append(as_record(value, lasting))

    def lines(self, texts: Texts | None = None) -> Iterator[Line]:
        """The lines that no rewind has dropped, read from the disk as they are needed."""
        void = self._voided()
        return (line for line in self.all_lines(texts) if line.id not in void)

    def all_lines(self, texts: Texts | None = None) -> Iterator[Line]:
        texts = texts or Texts()
        with self.path.open("rb") as file:
            next(file)
            for number, raw in enumerate(file, start=2):
                try:
                    line = codec.decode(raw, Line)
                    entry = texts.unpack(line.entry)
                except ValueError:
                    self.damaged.add(number)
                else:
                    yield line if entry is line.entry else replace(line, entry=entry)

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def _begin(self, header: Header) -> Header:
        self._write(codec.encode(header))
        return header

    def _load(self) -> Header:
        with self.path.open("rb") as file:
            header = codec.decode_header(file.readline(), self.path)
            file.seek(0)
            self._size = sum(len(raw) for raw in file if raw.endswith(b"\n"))
            torn = file.tell() > self._size
        if torn:
            os.ftruncate(self._fd, self._size)
        self._fold()
        return header

    def _fold(self) -> None:
        history, texts = History(), Texts()
        for line in self.lines(texts):
            history.add(line)
        self.history, self._texts = history, texts

    def _voided(self) -> set[str]:
        with self.path.open("rb") as file:
            if not any(b'"rewound"' in raw for raw in file):
                return set()  # The usual case, found without parsing.
        standing: list[str] = []
        void: set[str] = set()
        for line in self.all_lines():
            if isinstance(line.entry, Rewound) and line.entry.to in standing:
                cut = standing.index(line.entry.to)
                void.update(standing[cut:])
                del standing[cut:]
            elif not lasts(line.entry):
                standing.append(line.id)
        return void

    def _write(self, data: bytes) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._fd, rest) :]
        except OSError as error:
            if self._fd >= 0:
                os.ftruncate(self._fd, self._size)  # Or the next line would join the torn one.
            raise unwritable(self.path, error) from error
        self._size += len(data)


def open_locked(path: Path, create: bool) -> int:
    flags = os.O_WRONLY | os.O_APPEND | (os.O_CREAT | os.O_EXCL if create else 0)
    try:
        if create:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        fd = os.open(path, flags, 0o600)
    except OSError as error:
        raise unwritable(path, error) from error
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        raise AgentError(
            f"Session {path.parent.name} is open in another acp-agent. Close it there first."
        ) from None
    return fd


def unwritable(path: Path, error: OSError) -> AgentError:
    return AgentError(
        f"Cannot write the session's journal {path}: {error.strerror}. "
        "Free some space or fix the folder's permissions, or set ACP_AGENT_HOME."
    )
