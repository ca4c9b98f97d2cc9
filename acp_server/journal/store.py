"""The stored sessions: a folder each, named by the session's id."""

import logging
import mmap
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from acp_server.core.errors import AgentError, UnknownSession, UsageError
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.verdict import Outcome
from acp_server.journal import codec
from acp_server.journal.details import FurtherFolders, Titled
from acp_server.journal.entries import VERSION, Entry, Header, Line, Record, TurnEnded
from acp_server.journal.history import title_from
from acp_server.journal.journal import Journal, now, open_locked
from acp_server.journal.moving import holds_work_of, inodes_of, was_moved_to
from acp_server.journal.records import Records

log = logging.getLogger(__name__)

JOURNAL = "journal.jsonl"
_ID = lazy_pattern(r"[\w-]{1,100}", re.ASCII)


class SessionSummary(Data):
    """A stored session, as a list of sessions shows it."""

    id: str
    cwd: str
    title: str  # Empty until the first prompt.
    updated: str
    outcome: Outcome | None  # Of the last turn, if the journal ends with that.
    folders: tuple[str, ...] = ()  # Further ones, beside `cwd`.


class Store:
    """Creates, opens, forks, lists and deletes stored sessions."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create(self, cwd: Path, parent: str | None = None) -> Journal:
        return self._begin(Header(VERSION, "", str(cwd), now(), parent, inodes_of(cwd)))

    def fork(self, source: Journal) -> Journal:
        """A new session with all that `source` holds."""
        copy = self._begin(replace(source.header, created=now(), parent=None, version=VERSION))
        try:
            for folder in filter(Path.is_dir, source.folder.iterdir()):
                shutil.copytree(folder, copy.folder / folder.name, symlinks=True)
            for line in source.all_lines():
                copy.append(line.entry, line.id)
        except BaseException:
            copy.close()
            shutil.rmtree(copy.folder, ignore_errors=True)
            raise
        return copy

    def open(self, session_id: str) -> Journal:
        return Journal(self._path(session_id))

    def delete(self, session_id: str) -> None:
        path = self._path(session_id)
        lock = open_locked(path, create=False)
        try:
            shutil.rmtree(path.parent)
        finally:
            os.close(lock)

    def summaries(self, cwd: Path | None = None) -> Iterator[SessionSummary]:
        """List sessions, newest first, without subagents'. Decodes only a few lines of each."""
        wanted = cwd.resolve() if cwd else None
        is_wanted = cache(lambda place: not wanted or Path(place).resolve() == wanted)
        for changed, name, size in sorted(self._journals(), reverse=True):
            try:
                header, title, outcome = _read_ends(self._folder, name, (changed, size))
                if wanted and was_moved_to(wanted, header, self._folder / name / JOURNAL):
                    header = replace(header, cwd=str(cwd))
            except (AgentError, OSError) as error:
                log.warning("Skipping %s: %s", self._folder / name / JOURNAL, error)
                continue
            if header.parent is None and is_wanted(header.cwd):
                updated = datetime.fromtimestamp(changed, UTC).isoformat(timespec="seconds")
                given, folders = _read_details(self._folder / name / JOURNAL, (changed, size))
                yield SessionSummary(name, header.cwd, given or title, updated, outcome, folders)

    def folder_for(self, session_id: str, here: Path) -> Path | None:
        """`here` if it is the session's folder under a new name, or a copy of it. Otherwise None.

        Raises `UsageError` if it only looks like a copy.
        """
        path = self._path(session_id)
        with path.open("rb") as file:
            header = codec.decode_header(file.readline(), path)
        home = Path(header.cwd).resolve()
        if here.resolve().is_relative_to(home):
            return None
        if was_moved_to(here, header, path):
            return here
        names = set(os.listdir(home)) if home.is_dir() else set()
        if 2 * len(names - set(os.listdir(here))) > len(names):
            return None
        if holds_work_of(here, header, path):
            return here
        if names - {".git"}:
            raise UsageError(
                f"Session {session_id} began in {home}, and this folder looks like a copy of it. "
                "Say with --cwd which of them to change."
            )
        return None

    def _begin(self, header: Header) -> Journal:
        header = replace(header, id=os.urandom(6).hex())
        return Journal(self._folder / header.id / JOURNAL, header)

    def _journals(self) -> Iterator[tuple[float, str, int]]:
        """Each one's time, id and size."""
        with suppress(OSError):
            for name in os.listdir(self._folder):
                with suppress(OSError):  # No session, or deleted by another process just now.
                    status = os.stat(f"{self._folder}/{name}/{JOURNAL}")
                    yield status.st_mtime, name, status.st_size

    def _path(self, session_id: str) -> Path:
        path = self._folder / session_id / JOURNAL
        if not _ID.fullmatch(session_id) or not path.is_file():
            raise UnknownSession(session_id)
        return path


@lru_cache(maxsize=10_000)
def _read_ends(folder: Path, name: str, stamp: object) -> tuple[Header, str, Outcome | None]:
    """Read a journal's header, title and last outcome.

    Cached while `stamp` is the same, since each page of a list reads the sessions before it too.
    """
    path = folder / name / JOURNAL
    with path.open("rb") as file:
        header = codec.decode_header(file.readline(), path)
        titles = (title_from(entry) for raw in file if (entry := _entry(raw)))
        title = next(filter(None, titles), "")
        last = _entry(_last_line(file))
        return header, title, last.verdict.outcome if isinstance(last, TurnEnded) else None


@lru_cache(maxsize=10_000)
def _read_details(path: Path, stamp: object) -> tuple[str, tuple[str, ...]]:
    """The title and the further folders that the user last set, found by searching the bytes."""
    records = Records()
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        for kind in (Titled, FurtherFolders):
            at = data.rfind(f'"kind":"{kind.__struct_config__.tag}"'.encode())
            line = data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at)] if at >= 0 else b""
            if line and isinstance(entry := _entry(line), Record):
                records.add(entry)
    titled, folders = records.last(Titled), records.last(FurtherFolders)
    return titled.title if titled else "", folders.paths if folders else ()


def _entry(raw: bytes) -> Entry | None:
    with suppress(ValueError):
        return codec.decode(raw, Line).entry
    return None


def _last_line(file: BinaryIO) -> bytes:
    size, reach = file.seek(0, os.SEEK_END), 4096
    while True:
        file.seek(max(size - reach, 0))
        _, newline, line = file.read().rstrip(b"\n").rpartition(b"\n")
        if newline or reach >= size:
            return line
        reach *= 16
