"""Decides what a file holds now, when the editor's buffer and the disk may both have changed.

ACP has no dirty flag: a buffer that differs from the disk is unsaved, stale or both. They are told
apart by the last text that the two had in common.

Invariant: pure functions. Where they cannot tell, they say so instead of dropping a side.
"""

from typing import Literal

from acp_server.core.messages import Data
from acp_server.source.merge import merge
from acp_server.workspace.encoding import Document, from_text

BOM = "\N{BYTE ORDER MARK}"

State = Literal[
    "clean",  # The buffer holds nothing that the disk lacks. It may be stale.
    "unsaved",  # It holds the user's typing, which `text` includes.
    "conflict",  # Buffer and disk changed the same lines. `text` is the disk's.
    "unrelated",  # They differ, and we never saw what they had in common. `text` is the disk's.
]


class Sighting(Data):
    """A file's state on disk and in the editor at one moment.

    None stands for no file, no buffer or no known common text.
    """

    state: State
    text: str | None
    disk: str | None
    buffer: str | None
    base: str | None


# Stands for the look before, when a command changed a file that we had never seen.
UNRELATED = Sighting("unrelated", None, None, None, None)


def reconcile(disk: str | None, buffer: str | None, last: Sighting | None) -> Sighting:
    """Combine the disk's text and the buffer's.

    `last` is the previous sighting; without one, any difference counts as the user's typing.
    """
    if buffer is None or buffer == disk:
        return Sighting("clean", disk, disk, buffer, disk)
    base = _common_text(disk, buffer, last)
    if base is None:
        return Sighting("unrelated", disk, disk, buffer, None)
    if buffer == base:
        return Sighting("clean", disk, disk, buffer, base)
    text = buffer if disk is None else merge(base, buffer, disk)
    if text is None:
        return Sighting("conflict", disk, disk, buffer, base)
    return Sighting("clean" if text == disk else "unsaved", text, disk, buffer, base)


def after_disk_write(last: Sighting, disk: str | None) -> Sighting:
    """The file's state after we have written to the disk directly, bypassing the editor."""
    if last.buffer is None:
        return reconcile(disk, None, None)
    if last.state == "unsaved" and disk is not None and last.disk is not None:
        return Sighting("unsaved", last.text, disk, last.buffer, last.base)
    # All that the buffer held went into the write, unless we could not merge it.
    base = None if last.state == "unrelated" else last.buffer
    return Sighting(last.state, disk, disk, last.buffer, base)


def _common_text(disk: str | None, buffer: str, last: Sighting | None) -> str | None:
    if last is None or (last.state == "clean" and last.base is None and disk is None):
        return disk or ""
    if buffer == last.disk and buffer != last.buffer:
        return buffer  # The editor has reloaded since.
    if disk is not None and disk == last.buffer:
        return disk  # The user has saved since.
    return last.base


def buffer_text(raw: str | None, file: Document | None) -> str | None:
    """The editor's text, without the differences that come only from how it loaded the file."""
    if raw is None or "\0" in raw or (file is None and not raw.strip("\n")):
        return None  # Some editors answer with empty text for a file that does not exist.
    text = from_text(raw.removeprefix(BOM)).text
    if file is None:
        return text
    if file.codec != "utf-8":
        text = _undo_misreading(text, file)
    if same_text(text, file.text) or same_text(text, file.text.replace("\r", "\n")):
        return file.text
    # Editors that keep a list of lines leave out the last line's end.
    return text + "\n" if text and file.text.endswith("\n") and not text.endswith("\n") else text


def same_text(one: str, other: str) -> bool:
    """Whether they are equal but for the last line's end, which editors add and drop."""
    return one.removesuffix("\n") == other.removesuffix("\n")


def _undo_misreading(text: str, file: Document) -> str:
    """Put our reading in place of the lines that the editor decoded in another way."""
    ours = {
        line.encode(file.codec).decode(codec, "replace"): line
        for line in file.text.split("\n")
        if not line.isascii()
        for codec in ("utf-8", "latin-1", "cp1252", "cp1250", "cp1251")
    }
    return "\n".join(ours.get(line, line) for line in text.split("\n"))
