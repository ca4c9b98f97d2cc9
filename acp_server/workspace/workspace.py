"""The project's files as the user sees them: the disk, overlaid with the editor's buffers.

Invariant: `apply` keeps whatever the user or a command changed meanwhile, or it changes nothing.
It decides no permissions: whoever calls it has asked already.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.core.effects import Change
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.frontend import Buffers
from acp_server.core.messages import Data
from acp_server.core.places import holds
from acp_server.source.merge import merge
from acp_server.workspace import disk
from acp_server.workspace.encoding import Document, from_text
from acp_server.workspace.locking import editing
from acp_server.workspace.reconcile import (
    BOM,
    UNRELATED,
    Sighting,
    after_disk_write,
    buffer_text,
    reconcile,
    same_text,
)

CLOCK_TICK = 0.01  # File times lag the clock by up to this many seconds.


class _Look(Data):
    """A file's disk and buffer contents, and the text that they add up to."""

    path: Path
    file: Document | None
    raw_buffer: str | None
    seen: Sighting


class Workspace:
    """Reads and edits the project's files without losing the editor's unsaved text."""

    def __init__(self, root: Path, buffers: Buffers | None) -> None:
        """Give `root` as the editor spells it: it knows its buffers by that name."""
        self.root = root.resolve()
        self._editor_root = root.absolute()
        self._buffers = buffers
        self.scratch: Callable[[], Path | None] = lambda: None  # What commands see as /tmp.
        self._sightings: dict[Path, Sighting] = {}
        self._command_times: list[list[float]] = []
        self._lock = anyio.Lock()

    def require_root(self) -> None:
        """Fail if the workspace folder is gone.

        Writing would recreate it with only our files in it.
        """
        if not self.root.is_dir():
            raise AgentError(
                f"The workspace {self.root} no longer exists. Restore it, or load this session "
                "in the folder that it has moved to."
            )

    def resolve(self, path: str) -> Path:
        """The real, absolute place that a path names, whether or not anything is there."""
        if not path.strip() or "\0" in path or "\n" in path:
            raise ToolError("bad_arguments", f"{path!r} is not a path. Give one like src/app.py.")
        try:
            real = Path(os.path.realpath(self._as_commands_see(path)))
            if not os.path.exists(real) and any(map(Path.is_symlink, (real, *real.parents))):
                raise ToolError("failed", f"{path} leads into a loop of symbolic links.")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise ToolError("bad_arguments", f"Cannot use {path[:200]!r}: {cause}.") from error
        return real

    def link(self, path: str) -> Path | None:
        """The place as it is named, if symbolic links make that differ from the real one."""
        named = Path(os.path.normpath(self._as_commands_see(path)))
        if named.is_relative_to(self._editor_root):
            named = self.root / named.relative_to(self._editor_root)
        return None if named == self.resolve(path) else named

    def contains(self, path: Path | str) -> bool:
        """Whether a resolved path is inside the workspace."""
        return holds(self.root, path)

    def is_scratch(self, path: Path | str) -> bool:
        """Whether a resolved path is in the sandbox's /tmp, which ends with the session."""
        # The name spares most paths the search for a sandbox, which blocks the first time.
        scratch = self.scratch() if "/acp-" in str(path) and not self.contains(path) else None
        return scratch is not None and holds(scratch, path)

    def label(self, path: Path | str) -> str:
        """A resolved path as people and models should see it: relative if inside."""
        name = self._relative(path) if self.contains(path) else path
        if os.path.isabs(name) and self.is_scratch(path):
            name = str(path).replace(str(self.scratch()), "/tmp", 1)
        return os.fsencode(name).decode(errors="replace")

    def editor_path(self, path: Path | str) -> Path:
        """A resolved path as the editor spells it, whose project may lie behind a symlink."""
        return self._editor_root / self._relative(path) if self.contains(path) else Path(path)

    async def read(self, path: Path) -> str | None:
        """The present text with LF line ends, or None if there is no such file."""
        async with self._lock:
            return (await self._look(path)).seen.text

    def diverged(self, path: Path) -> bool:
        """Whether the last `read` gave the disk's text because the buffer's would not merge."""
        seen = self._sightings.get(path)
        return seen is not None and seen.state in ("conflict", "unrelated")

    def known_files(self) -> list[Path]:
        """The files that we have asked the editor for."""
        return list(self._sightings)

    async def unsaved(self, paths: Iterable[Path]) -> list[Path]:
        """The given files whose buffer holds text that is not on disk."""
        found = []
        for path in paths if self._buffers else ():
            with suppress(ToolError):  # What is not text has no buffer.
                await self.read(path)
                if self._sightings[path].state != "clean":
                    found.append(path)
        return found

    def seen_unsaved(self) -> list[Path]:
        """The files that had unsaved text when we last looked."""
        return [path for path, seen in self._sightings.items() if seen.state != "clean"]

    async def remember(self, names: Iterable[str]) -> None:
        """Note what these files hold before a command may change them, to merge from later.

        Names that are no text files of the workspace are passed over.
        """
        for name in names if self._buffers else ():
            with suppress(ToolError):
                path = self.resolve(name)
                known = path in self._sightings or self._changed_by_command(path)
                if known or not self.contains(path) or not os.path.isfile(path):
                    continue
                if file := await run_sync(disk.load, path):
                    self._sightings.setdefault(path, reconcile(file.text, None, None))

    @contextmanager
    def running_command(self) -> Iterator[None]:
        """Wrap whatever may change files, so that a stale buffer is not taken for typing."""
        span = [time.time() - CLOCK_TICK, float("inf")]
        self._command_times.append(span)
        try:
            yield
        finally:
            span[1] = time.time()

    async def apply(self, change: Change) -> Change:
        """Write, create or delete a file. Returns what really happened to it."""
        path = Path(change.path)
        if self.resolve(change.path) != path:
            raise self._conflict(path, "now leads elsewhere, through a symbolic link")
        async with self._lock, editing(path):
            look = await self._look(path)
            if look.seen.state == "conflict":
                problem = "has unsaved text in the editor that conflicts with a change on disk"
                raise self._conflict(path, problem, "Ask the user to save or reload it.")
            before = look.seen.text
            after = await self._rebase(change, before)
            if after != before:
                # Once begun, a write ends and is reported, so that no edit goes unrecorded.
                with anyio.CancelScope(shield=True):
                    if change.moved_from and before is None and after is not None:
                        await self._write_moved(path, after, Path(change.moved_from))
                    else:
                        after = await self._write(look, after)
                    if change.executable and before is None:
                        await run_sync(disk.make_executable, path)
        return Change(change.path, before, after)

    def _as_commands_see(self, path: str) -> Path:
        """The absolute path, moved into the sandbox's /tmp unless it names the machine's own."""
        named = self.root / os.path.expanduser(path)
        if named.parts[:2] != ("/", "tmp") or named.parts[:3] == self._editor_root.parts[:3]:
            return named
        if self.contains(named) or not (scratch := self.scratch()):
            return named
        private = scratch.joinpath(*named.parts[2:])
        on_machine = len(named.parts) > 2 and os.path.lexists(Path(*named.parts[:3]))
        return named if on_machine and not os.path.isfile(private) else private

    def _relative(self, path: Path | str) -> str:
        return str(path).removeprefix(str(self.root)).lstrip("/") or "."

    async def _look(self, path: Path) -> _Look:
        # The disk comes first: an editor must not be sent to open a pipe or a huge file.
        file = await run_sync(disk.load, path)
        if self._buffers is None:
            return _Look(path, file, None, reconcile(file.text if file else None, None, None))
        raw = None
        with anyio.move_on_after(self._buffers.patience):
            raw = await self._buffers.read(self.editor_path(path))
        last = self._sightings.get(path)
        if last is None and self._changed_by_command(path):
            last = UNRELATED
        seen = await run_sync(
            lambda: reconcile(file.text if file else None, buffer_text(raw, file), last)
        )
        self._sightings[path] = seen
        return _Look(path, file, raw, seen)

    def _changed_by_command(self, path: Path) -> bool:
        for place in (path, *path.parents):  # A deletion shows in the folder's time.
            with suppress(OSError):
                changed = place.stat().st_ctime
                return any(start <= changed <= end for start, end in self._command_times)
        return False

    async def _rebase(self, change: Change, present: str | None) -> str | None:
        """Apply the change to `present`, which may differ from the text that it was made for."""
        if present in (change.before, change.after):
            return change.after
        path = Path(change.path)
        if present is None or change.before is None:
            event = "deleted" if present is None else "created"
            raise self._conflict(path, f"was {event} meanwhile")
        if change.after is not None:
            merged = await run_sync(merge, change.before, change.after, present)
            if merged is not None:
                return merged
        raise self._conflict(path, "was changed meanwhile, in the same lines")

    async def _write(self, look: _Look, text: str | None) -> str | None:
        """Write the file, and return the text that it ends up with."""
        disk.check_writable(look.path)
        on_disk = text
        if text is not None:
            if self._buffers:
                await run_sync(self._encode, look, text)  # Fail while nothing has changed.
            if _suits_editor(look, text) and (back := await self._send_to_editor(look, text)):
                return await self._settle(look, back, text)
            if look.seen.state == "unsaved" and look.file:
                # Only the edit goes to disk: the user's typing is theirs to save.
                on_disk = await run_sync(merge, look.seen.text or "", text, look.file.text)
                if on_disk is None:
                    problem = "has unsaved text in these lines, and the editor refused the edit"
                    raise self._conflict(look.path, problem, "Ask the user to save it.")
        await self._store(look, on_disk, over=look.file)
        if self._buffers:
            self._sightings[look.path] = after_disk_write(look.seen, _as_read(on_disk))
        return _as_read(text)

    async def _write_moved(self, path: Path, text: str, origin: Path) -> None:
        source = await self._look(origin)
        await run_sync(disk.store, path, await run_sync(self._encode, source, text), None)
        with suppress(FileNotFoundError):  # It was only a buffer.
            await run_sync(shutil.copymode, origin, path)

    async def _send_to_editor(self, look: _Look, text: str) -> _Look | None:
        """Write through the editor, for its undo and review. None if that had no effect."""
        if self._buffers is None:
            return None
        raw = look.raw_buffer or ""
        mark = BOM if raw.startswith(BOM) else ""
        styled = mark + await run_sync(from_text(raw.removeprefix(BOM)).restyle, text)
        with anyio.move_on_after(self._buffers.patience):
            if not await self._buffers.write(self.editor_path(look.path), styled):
                return None
        back = await self._look(look.path)
        unmoved = back.file == look.file and back.raw_buffer in (look.raw_buffer, None)
        return None if unmoved else back

    async def _settle(self, look: _Look, back: _Look, text: str) -> str:
        """Make the disk match a write that went through the editor.

        The editor may have formatted the text, and may not have saved.
        """
        saved = back.file != look.file
        result = back.seen.disk if saved else back.seen.buffer
        # Some editors take the last line's end for the start of one more line.
        padded = result == text + "\n"
        if result is None or padded or same_text(result, text):
            result = text
        if saved or look.seen.state == "clean":
            # Save for an editor that does not, and correct the bytes after one that does.
            await self._store(look, result, over=back.file)
            stale = padded or back.raw_buffer == look.raw_buffer
            base = back.seen.buffer if stale and back.seen.buffer is not None else result
            seen = Sighting("clean", result, result, base, base)
        else:
            seen = Sighting("unsaved", result, look.seen.disk, result, look.seen.disk or "")
        self._sightings[look.path] = seen
        return result

    async def _store(self, look: _Look, text: str | None, over: Document | None) -> None:
        """Put `text` on disk, in the style that the file had at `look`."""
        data = None if text is None else await run_sync(self._encode, look, text)
        expected = over.data if over else None
        if data != expected:
            await run_sync(disk.store, look.path, data, expected)

    def _encode(self, look: _Look, text: str) -> bytes:
        file = look.file or Document()
        try:
            text.encode()  # Half of a surrogate pair would pass for one of the file's stray bytes.
            if "\0" not in text:
                return file.encode(text)
            character = "\0"
        except UnicodeEncodeError as error:
            character = error.object[error.start]
        raise ToolError(
            "unsupported",
            f"{self.label(look.path)} is {file.codec} text, which cannot hold {character!a}. "
            "Nothing was changed. Use an escape sequence or another character.",
        )

    def _conflict(
        self, path: Path, problem: str, advice: str = "Read it again, then redo the edit."
    ) -> ToolError:
        return ToolError("conflict", f"{self.label(path)} {problem}. Nothing was changed. {advice}")


def _suits_editor(look: _Look, text: str) -> bool:
    if look.seen.state != "clean":
        return look.seen.state == "unsaved"
    # With no typing to keep, go around an editor that might not save the file as it is.
    if look.file is None:
        return "\r" not in text
    return look.file.plain and look.path.stat().st_nlink == 1


def _as_read(text: str | None) -> str | None:
    """The text as a later read returns it.

    A new file may be given CRLF line ends, but is read with LF like any other.
    """
    return None if text is None else from_text(text).text
