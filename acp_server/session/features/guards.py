"""Guards on the model's replies, its edits and its steps."""

from acp_server.features.guards.edits import EditGuard
from acp_server.features.guards.loops import watch_for_loops
from acp_server.features.guards.shortening import ShorteningGuard
from acp_server.features.guards.whole_reply import whole_reply
from acp_server.session.session import Session


def install(session: Session) -> None:
    session.parts.guards += [whole_reply, ShorteningGuard()]
    session.parts.call_hooks.append(EditGuard(lambda: session.settings.guards, session.mode))
    # First, to see the last step's results before compaction shortens them.
    session.parts.before_step.insert(0, watch_for_loops)
