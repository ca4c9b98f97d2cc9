"""Opening a child's session, running its one turn, and closing it."""

import anyio
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Effect
from acp_server.core.errors import Parked
from acp_server.core.messages import Text, UserMessage
from acp_server.core.turns import Ending, Goal
from acp_server.features.compaction.search_history import SearchHistory
from acp_server.features.subagents.isolation import Isolation
from acp_server.features.subagents.relay import Relay
from acp_server.journal.entries import Picked
from acp_server.journal.journal import Journal
from acp_server.policy.decisions import Decision, Deny, Policy
from acp_server.session.session import Session
from acp_server.tools.find_tools import FindTools
from acp_server.workspace.workspace import Workspace

MAX_STEPS = 500
ROLE = (
    "You are a subagent, and cannot ask the user. Your last message is all that the agent who "
    "sent you gets: make it a complete report."
)


def assemble(
    parent: Session, agent: AgentDefinition, journal: Journal, workspace: Workspace, relay: Relay
) -> Session:
    if not journal.history.turn.id:
        picked = parent.history.picked | ({"model": agent.model} if agent.model else {})
        for option in sorted(picked.keys() - {"mode"}):
            journal.append(Picked(option, picked[option]))
    journal.followers.append(relay.copy)
    child = Session(parent.host, journal, relay, workspace, parent.settings, parent.mcp_servers)
    child.parent, child.agent = parent, agent
    child.readable += parent.readable
    return child


async def run_child(
    parent: Session, child: Session, relay: Relay, prompt: str, isolation: Isolation | None
) -> Ending:
    """Raises `Parked`, with the child parked too."""
    parked, starting, done = None, anyio.CancelScope(), anyio.Event()

    async def work() -> None:
        try:
            with starting:
                relay.end(await _turn(child, prompt, isolation))
        except Exception as error:
            relay.end(error)
        finally:
            done.set()

    with anyio.CancelScope(shield=True):
        await parent.tasks.start(child.live)
    parent.tasks.start_soon(work)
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
            await child.close(parked)
            await done.wait()


async def _turn(child: Session, prompt: str, isolation: Isolation | None) -> Ending:
    await child.ready()
    if isolation:
        await isolation.confine(child)
    if child.history.turn.parked:
        return await child.resume()
    goal = Goal(read_only=bool(child.agent and child.agent.mode == "plan"))
    return await child.prompt(UserMessage((Text(prompt),)), goal)


def restrict(child: Session, agent: AgentDefinition) -> None:
    """Hold a child to its definition. This only ever takes away."""
    policy = child.policy

    def may_use(tool: str) -> bool:
        runtimes = tool not in child.parts.tools  # Such as a test run.
        return runtimes or tool in (FindTools.name, SearchHistory.name) or agent.may_use(tool)

    class Restricted:
        def decide(self, tool: str, effect: Effect | None) -> Decision:
            if not may_use(tool):
                return Deny(f"the subagent {agent.name} does not have this tool")
            return policy().decide(tool, effect)

        def hides(self, tool: str, kind: str) -> bool:
            return not may_use(tool) or policy().hides(tool, kind)

    async def limit_steps() -> None:
        steps = min(agent.max_steps or MAX_STEPS, child.settings.max_steps)
        child.settings = replace(child.settings, max_steps=steps)

    def role(_: Turn) -> str:
        return f"{ROLE}\n\n{agent.prompt}".strip()

    restricted: Policy = Restricted()
    child.policy = lambda: restricted
    child.before_turn.insert(0, limit_steps)
    child.parts.sections.append(role)
