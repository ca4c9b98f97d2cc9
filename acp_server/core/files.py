"""How snapshots identify files and their changes. Journals store these types."""

import hashlib
from collections.abc import Hashable, Mapping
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


def is_left_out(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "left_out"


def pair_moves(gone: Mapping[str, Hashable], arrived: Mapping[str, Hashable]) -> dict[str, str]:
    """Find where files went, from each one's stand-in at its old name and at its new one.

    Files that came out of one archive can share a size and a time. The ends of their paths then
    decide, and a file that is still in doubt gets no partner.
    """
    pairs: dict[str, str] = {}
    for depth in range(2 + max((name.count("/") for name in gone), default=-2)):
        groups: dict[Hashable, tuple[list[str], list[str]]] = {}
        for side, (files, done) in enumerate(((gone, pairs.keys()), (arrived, {*pairs.values()}))):
            for name in files.keys() - done:
                end = tuple(name.split("/")[::-1][:depth])
                groups.setdefault((files[name], end), ([], []))[side].append(name)
        pairs |= {old[0]: new[0] for old, new in groups.values() if len(old) == len(new) == 1}
    return pairs


def spelled_entry(entry: Entry | None) -> Spelled | None:
    """An entry as it goes into a digest."""
    return Spelled("Entry", kind=entry.kind, id=entry.id) if entry else None


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
