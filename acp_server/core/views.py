"""How a tool call looks to the user, in any front end."""

from typing import Literal

from acp_server.core.effects import Change
from acp_server.core.messages import Data

Kind = Literal[
    "read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"
]


class Location(Data):
    """A place in a file that a call reads or changes."""

    path: str  # Absolute.
    line: int | None = None


class CallView(Data):
    """A tool call as the user sees it now. It replaces the last view with the same id."""

    id: str
    tool: str
    title: str
    kind: Kind
    status: Literal["pending", "in_progress", "completed", "failed"] = "pending"
    locations: tuple[Location, ...] = ()
    changes: tuple[Change, ...] = ()
    command: str | None = None
    exit_code: int | None = None
    partly_applied: bool = False  # It failed, and `changes` are the files that it did write.
    text: str = ""  # The result; for a command, its output.
    started_by: str = ""  # For a subagent's call, the id of the call that started the subagent.
