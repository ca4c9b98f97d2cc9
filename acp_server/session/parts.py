"""What the features give a session, beyond what they give each turn."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from acp_server.agent.turn import Parts, Turn
from acp_server.core.review import Reviewer
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.session.commands import Commands
from acp_server.session.model_choice import ModelWrapper
from acp_server.session.options import SelectorSource
from acp_server.tools.permissions import Permissions
from acp_server.tools.runtime import Launcher


@dataclass(frozen=True, kw_only=True)
class SessionParts(Parts):
    """All the parts of a session, as `app/wiring.py` assembles them."""

    permissions: Permissions
    launcher: Launcher
    commands: Commands
    reviewer: Reviewer
    selectors: Sequence[SelectorSource]
    model_wrappers: Sequence[ModelWrapper]
    # Started with the session, and cancelled when it closes.
    background: Sequence[Callable[[], Coroutine[Any, Any, None]]]
    before_prompt: Sequence[Callable[[], None]]  # Before its attachments are read.
    before_turn: Sequence[Callable[[], Awaitable[None]]]  # Also before a resumed one.
    lead: Callable[[Turn], Awaitable[Verdict]]  # Carries out a turn that no command leads.
    after_turn: Sequence[Callable[[Ending], Awaitable[None]]]  # Cannot be cancelled.
