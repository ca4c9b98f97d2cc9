"""Records what the workspace's files held at one moment, byte for byte.

Invariant: we write only to a git directory of our own. The user's index, stash and refs are never
touched, and the workspace need not be a repository.
"""

from acp_server.core.files import Difference, Entry
from acp_server.snapshots.states import Snapshot, Unavailable
from acp_server.snapshots.store import Snapshots

__all__ = ["Difference", "Entry", "Snapshot", "Snapshots", "Unavailable"]
