"""Features: each module has `install(session)`, which adds its parts to a new session.

Invariant: installing is quick and does no I/O. A feature imports its libraries on first use, and
starts slow work in `session.tasks`.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from acp_server.core.startup import importing

if TYPE_CHECKING:
    from acp_server.session.session import Session

# In the order in which their hooks, guards and gates run.
FEATURES = [
    "app.commands",
    "features.permissions.rules",
    "features.shell.command",
    "session.features.guards",
    "features.model_options",
    "session.features.dialogue",
    "session.features.outside_changes",
    "session.features.memory",
    "session.features.subagents",  # After "safety", whose policy it narrows.
    "session.features.extensions",
    "features.instructions",
    "features.skills.offering",
    "features.mcp.offering",
    "session.features.hooks",
    "session.features.web",
    "features.language_servers.access",
    "features.inspection",
    "features.verdict.commands",
    "features.undo.commands",
    "features.compaction.commands",  # After all that adds to a request, so that it can measure it.
    "features.fix.command",
    "session.features.small_models",  # Last: it trims the request that the others have made.
]


@cache
def installers() -> list[Callable[["Session"], None]]:
    """Called in a thread, which is also the time to import what the first request needs."""
    with importing():
        import_module("acp_server.models.pool").preload()
        return [import_module(f"acp_server.{name}").install for name in FEATURES]
