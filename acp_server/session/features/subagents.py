"""Subagents. A child starts none of its own."""

from contextlib import suppress

from anyio.to_thread import run_sync

from acp_server.features.subagents.child import restrict
from acp_server.features.subagents.tool import Subagent
from acp_server.session.session import Session
from acp_server.snapshots.trial import sweep_trials


def install(session: Session) -> None:
    if session.agent:
        restrict(session, session.agent)
    else:
        session.parts.add_tools(Subagent(session))
        session.tasks.start_soon(_clean_up_after_crashes)


async def _clean_up_after_crashes() -> None:
    with suppress(OSError):
        await run_sync(sweep_trials)
