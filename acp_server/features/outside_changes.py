"""Telling the model when a file is no longer as it last saw it.

Invariant: no file is replaced whole from a stale reading. The watcher only gives early warning:
each edit is checked against the file's real text, unsaved typing included.
"""

import hashlib
import os
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Change, Read
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data, ToolResult
from acp_server.core.turns import Ending
from acp_server.journal.journal import Journal
from acp_server.policy.decisions import Allow
from acp_server.tools.call import Call, CallHook
from acp_server.workspace.watcher import Watcher

MOST_FILES = 200  # The ones that the model saw last.
LARGEST_KEPT = 100_000  # Characters. Of a larger file, only the fact of a change is told.
FILES_NAMED = 20


class Readings(Data, tag="readings"):
    """A digest of each file as the model last saw it, kept for when the session is reopened."""

    digests: dict[str, str]


@dataclass(frozen=True)
class _Seen:
    digest: str
    text: str | None = None
    stamp: tuple[int, ...] = ()  # Of the file on disk, to pass over news of our own writes.


class OutsideChanges(CallHook):
    """Tracks the files that the model has seen, and tells it when they change."""

    def __init__(self, journal: Journal, watcher: Watcher) -> None:
        self._journal = journal
        self._seen: dict[Path, _Seen] = {}
        self._suspects: set[Path] = set()
        self._subscription = watcher.subscribe(self._suspects.update)
        self._restored = False

    async def close_with_session(self) -> None:
        with closing(self._subscription):
            await anyio.sleep_forever()

    async def tell_model(self, turn: Turn) -> None:
        """Before a step, tell the model about files that changed since it saw them."""
        self._restore()
        await self._subscription.catch_up()
        suspects = sorted(self._suspects & self._seen.keys())
        self._suspects.clear()
        room, notes = turn.tools.room // 2, []
        for path in suspects:
            if note := await self._look_again(turn, path, room):
                notes.append(note)
                room -= len(note)
        if notes:
            more = [f"And {len(notes) - FILES_NAMED} more."] if notes[FILES_NAMED:] else []
            turn.tell("\n".join([*notes[:FILES_NAMED], *more]))

    async def review(self, call: Call, change: Change) -> None:
        path = Path(change.path)
        seen = self._seen.get(path)
        if not seen or change.before is None or seen.digest == _digest(change.before):
            return
        news = await run_sync(
            _news, call.workspace.label(path), seen, change.before, call.room // 2
        )
        if call.tool.name != "write_file":  # Other edits touch only text that they have matched.
            call.notes.append(f"Before this edit: {news}")
            return
        self._note(path, change.before)
        raise ToolError("conflict", f"Nothing was written, so as not to undo this. {news}")

    async def after(self, call: Call, result: ToolResult) -> None:
        for path, text in call.read.items():
            self._note(path, text)
        for change in call.applied:
            if call.reads_freely(path := Path(change.path)):  # A later diff would quote it.
                self._note(path, change.after)

    async def after_turn(self, _: Ending) -> None:
        """Store the digests in the journal, at the end of a turn."""
        readings = Readings({str(path): seen.digest for path, seen in self._seen.items()})
        stored = self._journal.history.records.last(Readings) or Readings({})
        if self._restored and readings != stored:
            self._journal.keep(readings)

    def _restore(self) -> None:
        stored = None if self._restored else self._journal.history.records.last(Readings)
        self._restored = True
        for name, digest in stored.digests.items() if stored else ():
            if (path := Path(name)) not in self._seen:
                self._seen[path] = _Seen(digest)
                self._subscription.add(path)
                self._suspects.add(path)

    async def _look_again(self, turn: Turn, path: Path, room: int) -> str:
        seen = self._seen[path]
        if seen.stamp and seen.stamp == _stamp(path):
            return ""
        label, text = turn.workspace.label(path), None
        with suppress(ToolError, OSError):
            # What was allowed is this file, not whatever a link in its place leads to.
            if turn.workspace.resolve(str(path)) == path:
                text = await turn.workspace.read(path)
        self._note(path, text)
        if text is None:
            return f"{label} was deleted or replaced since you last saw it."
        if not isinstance(turn.tools.permissions.policy().decide("read_file", Read(path)), Allow):
            seen = _Seen(seen.digest)  # One approved read does not cover later text.
            self._seen[path] = _Seen(_digest(text), None, _stamp(path))
        return (
            "" if _digest(text) == seen.digest else await run_sync(_news, label, seen, text, room)
        )

    def _note(self, path: Path, text: str | None) -> None:
        known = self._seen.pop(path, None)
        if text is None:
            self._subscription.files.discard(path)
            return
        kept = text if len(text) <= LARGEST_KEPT else None
        self._seen[path] = _Seen(_digest(text), kept, _stamp(path))
        if not known:
            self._subscription.add(path)
            self._suspects.add(path)  # It may change before the watch has begun.
        if len(self._seen) > MOST_FILES:
            self._note(next(iter(self._seen)), None)


def _news(label: str, seen: _Seen, text: str, room: int) -> str:
    words = f"{label} has changed since you last saw it"
    if seen.text is not None and abs(len(text) - len(seen.text)) < room:
        diff = Change(label, seen.text, text).diff(label).split("\n", 2)[-1]
        if len(diff) < room:
            return f"{words}:\n{diff.rstrip()}"
    return f"{words}. Read it again before you edit it."


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        about = os.lstat(path)
    except OSError:
        return ()
    return about.st_ino, about.st_size, about.st_ctime_ns
