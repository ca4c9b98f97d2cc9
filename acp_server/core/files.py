"""How snapshots identify files and their changes. Journals store these types."""

import hashlib
from typing import Literal

from acp_server.core.digests import Spelled
from acp_server.core.messages import Data

Kind = Literal["file", "executable", "link", "left_out"]


class Entry(Data):
    """One file. `id` is git's name for its bytes; for a file left out, its size and time."""

    kind: Kind
    id: str
    mode: int = 0  # Its permissions, where they are known.

    @property
    def content(self) -> "Entry":
        """The entry as a snapshot has it, without the permissions."""
        return Entry(self.kind, self.id)


class Difference(Data):
    """One file before and after a change. None means that the file does not exist."""

    path: str  # Relative to the workspace, or absolute if it is outside.
    before: Entry | None
    after: Entry | None


def spelled_entry(entry: Entry | None) -> Spelled | None:
    """An entry as it goes into a digest."""
    return Spelled("Entry", kind=entry.kind, id=entry.id) if entry else None


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
