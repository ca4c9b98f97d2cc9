"""Opening a child's session, running its one turn, and closing it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

import anyio
from anyio.abc import TaskGroup, TaskStatus

from acp_server.core.agents import AgentDefinition
from acp_server.core.errors import Parked
from acp_server.core.frontend import Frontend
from acp_server.core.messages import Text, UserMessage
from acp_server.core.turns import Ending, Goal
from acp_server.features.subagents.relay import Relay
from acp_server.journal.entries import Picked
from acp_server.journal.journal import Journal
from acp_server.session.parts import SessionParts
from acp_server.snapshots.trial import Trial
from acp_server.workspace.workspace import Workspace


@dataclass(frozen=True)
class ChildSetup:
    """What a subagent's session is made from."""

    agent: AgentDefinition
    journal: Journal
    frontend: Frontend
    workspace: Workspace
    trial: Trial | None  # The copy that an isolated child works in.


class ChildSession(Protocol):
    """As much of a subagent's session as its parent uses."""

    journal: Journal

    async def live(
        self, wire: Callable[[], Awaitable[SessionParts]], *, task_status: TaskStatus[None]
    ) -> None: ...

    async def prompt(self, message: UserMessage, goal: Goal | None = None) -> Ending: ...

    async def resume(self) -> Ending: ...

    async def close(self, park: str | None = None) -> None: ...


@dataclass(frozen=True)
class Child:
    """A subagent's session that has not started yet, and what gives it its parts."""

    session: ChildSession
    wire: Callable[[], Awaitable[SessionParts]]


def inherit_options(journal: Journal, parent: Journal, agent: AgentDefinition) -> None:
    """Give a new child what the user picked for its parent, but for the mode."""
    if not journal.history.turn.id:
        picked = parent.history.picked | ({"model": agent.model} if agent.model else {})
        for option in sorted(picked.keys() - {"mode"}):
            journal.append(Picked(option, picked[option]))


async def run_child(
    tasks: TaskGroup, child: Child, relay: Relay, prompt: str, goal: Goal
) -> Ending:
    """Run the child's one turn. Raises `Parked`, with the child parked too."""
    parked, starting, done = None, anyio.CancelScope(), anyio.Event()

    async def work() -> None:
        try:
            with starting:
                relay.end(await _turn(child.session, prompt, goal))
        except Exception as error:
            relay.end(error)
        finally:
            done.set()

    with anyio.CancelScope(shield=True):
        await tasks.start(child.session.live, child.wire)
    tasks.start_soon(work)
    try:
        ending = await relay.serve()
        if ending.question:
            raise Parked(ending.question, "a subagent needs it")
        return ending
    except Parked:
        parked = "its parent's turn is parked"
        raise
    finally:
        with anyio.CancelScope(shield=True):
            starting.cancel()  # Or a turn might start in a session that is closing.
            await child.session.close(parked)
            await done.wait()


async def _turn(session: ChildSession, prompt: str, goal: Goal) -> Ending:
    if session.journal.history.turn.parked:
        return await session.resume()
    return await session.prompt(UserMessage((Text(prompt),)), goal)
