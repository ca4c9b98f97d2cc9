"""The subagent tool.

A parked call is made again from the start, so it first looks in the journal for how far it got.
"""

from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from typing import Annotated

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec import Meta
from msgspec.structs import replace

from acp_server.core.agents import BUILT_IN, OUR_AGENTS, WORKER, AgentDefinition
from acp_server.core.effects import Start
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.events import RunningTask
from acp_server.core.frontend import User
from acp_server.core.messages import Data
from acp_server.core.model import ToolSpec
from acp_server.core.text import one_line
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.features.permissions.rules import Rules
from acp_server.features.subagents.child import Child, ChildSetup, inherit_options, run_child
from acp_server.features.subagents.isolation import Isolation
from acp_server.features.subagents.relay import Relay
from acp_server.journal.journal import Journal
from acp_server.journal.store import Store
from acp_server.session.activity import Activity
from acp_server.session.project import Project
from acp_server.tools.call import Call
from acp_server.tools.schema import plain_schema
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.verify.wording import verdict_message
from acp_server.workspace.workspace import Workspace

AT_ONCE = 4
LISTING_ROOM = 1500  # Characters that describe the agents.
_WENT_WELL = ("verified", "unverified", "no_changes")


class SubagentArguments(Data):
    """Delegate to an agent that sees only your prompt. Calls in one reply run in parallel."""

    prompt: str
    agent: str = WORKER.name
    isolated: Annotated[bool, Meta(description="Work in a copy, then merge")] = False


class ChildState(Data, tag="subagent"):
    """How far a subagent has got, stored so that a parked call can resume."""

    call_id: str
    number: int
    session_id: str = ""
    report: str = ""
    verdict: Verdict | None = None  # Once it has ended.


class Subagent(Tool[SubagentArguments]):
    """Delegates a task to a subagent, and returns its report and verdict."""

    name = "subagent"
    arguments = SubagentArguments
    parallel = True
    timeout = None

    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        journal: Journal,
        user: User,
        tasks: TaskGroup,
        activity: Activity,
        rules: Rules,
        open_child: Callable[[ChildSetup], Child],
    ) -> None:
        self._project = project
        self._workspace = workspace
        self._journal = journal
        self._user = user
        self._tasks = tasks
        self._activity = activity
        self._rules = rules
        self._open_child = open_child
        self._store = Store(self._journal.folder / "subagents")  # Deleted with the parent.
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
        agent, child = self._agent(args), self._child(call)
        name = f"{agent.name} {child.number}"
        isolation = Isolation(call, name, self._rules) if args.isolated or agent.isolated else None
        try:
            if not child.verdict:
                async with self._slots:
                    child = await self._work(child, agent, name, args.prompt, isolation)
            async with self._merging:  # So that each merges with what the last one left.
                merged = await isolation.merge() if isolation else Output("")
        except AgentError as error:
            raise ToolError("failed", f"The subagent could not work: {error}") from error
        assert child.verdict
        lines = [child.report or "(It gave no report.)", "", _verdict(child.verdict), merged.text]
        failed = merged.failed or child.verdict.outcome not in _WENT_WELL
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

    def _child(self, call: Call) -> ChildState:
        known = {each.call_id: each for each in self._journal.history.turn.records.all(ChildState)}
        if call.id not in known:
            known[call.id] = ChildState(call.id, len(known) + 1)
            self._journal.keep(known[call.id])
        return known[call.id]

    async def _work(
        self,
        child: ChildState,
        agent: AgentDefinition,
        name: str,
        prompt: str,
        isolation: Isolation | None,
    ) -> ChildState:
        async with AsyncExitStack() as stack:
            task = RunningTask(child.call_id, "subagent", f"{name}: {one_line(prompt, 60)}")
            await stack.enter_async_context(self._activity.during(task))
            workspace = self._workspace
            if isolation:
                workspace = await stack.enter_async_context(isolation.worktree())
            if child.session_id:
                journal = await run_sync(self._store.open, child.session_id)
            else:
                journal = self._store.create(workspace.root, self._journal.header.id)
            stack.callback(journal.close)
            self._journal.keep(child := replace(child, session_id=journal.header.id))
            copy = workspace.root if isolation else None
            relay = stack.enter_context(
                closing(Relay(self._user, self._journal, name, child.call_id, copy))
            )
            inherit_options(journal, self._journal, agent)
            journal.followers.append(relay.copy)
            if isolation:
                isolation.child_journal = journal
            trial = isolation.trial if isolation else None
            opened = self._open_child(ChildSetup(agent, journal, relay, workspace, trial))
            goal = Goal(read_only=agent.mode == "plan")
            ending = await run_child(self._tasks, opened, relay, prompt, goal)
        self._journal.keep(child := replace(child, report=ending.text, verdict=ending.verdict))
        return child


def _loosely(name: str) -> str:
    """Normalise a name: `Code Reviewer` is listed as `Code-Reviewer`, and people write either."""
    return name.strip().lower().replace("-", " ")


def _verdict(verdict: Verdict) -> str:
    text = verdict_message(verdict, markdown=False).replace("\n", " ")
    return f"[The runtime's verdict on the subagent ({verdict.outcome}): {text}]"
