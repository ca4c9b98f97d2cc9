"""The subagent tool."""

from typing import Annotated

import anyio
from msgspec import Meta

from acp_server.core.agents import BUILT_IN, OUR_AGENTS, WORKER, AgentDefinition
from acp_server.core.effects import Start
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.messages import Data
from acp_server.core.model import ToolSpec
from acp_server.core.text import one_line
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.features.permissions.rules import Rules
from acp_server.features.subagents.delegation import AT_ONCE, WENT_WELL, Assignment, Delegation
from acp_server.features.subagents.isolation import Isolation
from acp_server.session.project import Project
from acp_server.tools.call import Call
from acp_server.tools.schema import plain_schema
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.verify.wording import verdict_message
from acp_server.workspace.workspace import Workspace

LISTING_ROOM = 1500  # Characters that describe the agents.


class SubagentArguments(Data):
    """Delegate to an agent that sees only your prompt. Calls in one reply run in parallel."""

    prompt: str
    agent: str = WORKER.name
    isolated: Annotated[bool, Meta(description="Work in a copy, then merge")] = False


class Subagent(Tool[SubagentArguments]):
    """Delegates a task to a subagent, and returns its report and verdict."""

    name = "subagent"
    arguments = SubagentArguments
    parallel = True
    timeout = None

    def __init__(self, project: Project, rules: Rules, delegation: Delegation) -> None:
        self._project = project
        self._rules = rules
        self._delegation = delegation
        self._slots = anyio.Semaphore(AT_ONCE)
        self._merging = anyio.Lock()
        self._schema = plain_schema(SubagentArguments)

    @property
    def spec(self) -> ToolSpec:
        agents = self._agents().values()
        width = max(LISTING_ROOM // len(agents), 40)
        listing = "; ".join(f"{a.name}: {one_line(a.description, width)}" for a in agents)
        return ToolSpec(self.name, f"{SubagentArguments.__doc__} Agents: {listing}", self._schema)

    def intent(self, args: SubagentArguments, workspace: Workspace) -> Intent:
        if not args.prompt.strip():
            raise ToolError("bad_arguments", "Give the subagent a prompt that is whole in itself.")
        agent = self._agent(args)
        names = (agent.claude_name, agent.name, _loosely(agent.name), args.agent)
        return Intent(f"Subagent {agent.name}: {one_line(args.prompt, 100)}", (Start(names),))

    async def run(self, args: SubagentArguments, call: Call) -> Output:
        agent, child = self._agent(args), self._delegation.child(call.id)
        name = f"{agent.name} {child.number}"
        isolation = Isolation(call, name, self._rules) if args.isolated or agent.isolated else None
        job = Assignment(name, agent, args.prompt, Goal(read_only=agent.mode == "plan"))
        try:
            if not child.verdict:
                async with self._slots:
                    child = await self._delegation.work(child, job, isolation)
            async with self._merging:  # So that each merges with what the last one left.
                merged = await isolation.merge() if isolation else Output("")
        except AgentError as error:
            raise ToolError("failed", f"The subagent could not work: {error}") from error
        assert child.verdict
        lines = [child.report or "(It gave no report.)", "", _verdict(child.verdict), merged.text]
        failed = merged.failed or child.verdict.outcome not in WENT_WELL
        return Output("\n".join(lines).rstrip(), failed)

    def _agents(self) -> dict[str, AgentDefinition]:
        return {agent.name: agent for agent in BUILT_IN} | self._project.extensions.agents

    def _agent(self, args: SubagentArguments) -> AgentDefinition:
        agents = self._agents()
        alike = (name for name in agents if _loosely(name) == _loosely(args.agent))
        for name in (args.agent or WORKER.name, *alike, OUR_AGENTS.get(args.agent)):
            if name and name in agents:
                return agents[name]
        raise ToolError("not_found", f"There is no agent {args.agent!r}. Use: {', '.join(agents)}.")


def _loosely(name: str) -> str:
    """Normalise a name: `Code Reviewer` is listed as `Code-Reviewer`, and people write either."""
    return name.strip().lower().replace("-", " ")


def _verdict(verdict: Verdict) -> str:
    text = verdict_message(verdict, markdown=False).replace("\n", " ")
    return f"[The runtime's verdict on the subagent ({verdict.outcome}): {text}]"
