"""The plain data types that describe a snapshot."""

import hashlib

from msgspec import field

from acp_server.core.errors import AgentError
from acp_server.core.files import Entry, spelled_entry
from acp_server.core.messages import Data


class Unavailable(AgentError):
    """No snapshot can be taken or read. The text says why, as a clause."""


class Snapshot(Data):
    """A commit in our git directory, and the few files that differ from it.

    Keeping those apart means that a snapshot seldom rewrites the index, which in a large project
    costs more than finding what changed.
    """

    base: str
    overlay: dict[str, Entry | None] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """An identifier of the content: snapshots with the same key hold the same files."""
        files = sorted((path, repr(spelled_entry(entry))) for path, entry in self.overlay.items())
        return hashlib.sha256(ascii((self.base, files)).encode()).hexdigest()
