"""Runs a subagent within one of its parent's calls, for the model or for a slash command.

A parked call is made again from the start, so it first looks in the journal for how far it got.
"""

from collections.abc import Callable
from contextlib import AsyncExitStack, closing

from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.agents import AgentDefinition
from acp_server.core.events import RunningTask
from acp_server.core.frontend import User
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.features.subagents.child import Child, ChildSetup, inherit_options, run_child
from acp_server.features.subagents.isolation import Isolation
from acp_server.features.subagents.relay import Relay
from acp_server.journal.journal import Journal
from acp_server.journal.store import Store
from acp_server.session.activity import Activity
from acp_server.workspace.workspace import Workspace

AT_ONCE = 4
WENT_WELL = ("verified", "unverified", "no_changes")


class ChildState(Data, tag="subagent"):
    """How far a subagent has got, stored so that a parked call can resume."""

    call_id: str
    number: int
    session_id: str = ""
    report: str = ""
    verdict: Verdict | None = None  # Once it has ended.


class Assignment(Data):
    """What a subagent is asked to do."""

    name: str  # Labels its calls and questions.
    agent: AgentDefinition
    prompt: str
    goal: Goal


class Delegation:
    """Starts a session's subagents, and resumes those that were parked."""

    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        user: User,
        tasks: TaskGroup,
        activity: Activity,
        open_child: Callable[[ChildSetup], Child],
    ) -> None:
        self._workspace = workspace
        self._journal = journal
        self._user = user
        self._tasks = tasks
        self._activity = activity
        self._open_child = open_child
        self._store = Store(journal.folder / "subagents")  # Deleted with the parent.

    def child(self, call_id: str) -> ChildState:
        """The state of this call's subagent, which may not have started yet."""
        known = {each.call_id: each for each in self._journal.history.turn.records.all(ChildState)}
        if call_id not in known:
            known[call_id] = ChildState(call_id, len(known) + 1)
            self._journal.keep(known[call_id])
        return known[call_id]

    async def work(
        self, child: ChildState, job: Assignment, isolation: Isolation | None = None
    ) -> ChildState:
        """Run the subagent to its verdict. Raises `Parked`, with the subagent parked too."""
        async with AsyncExitStack() as stack:
            task = RunningTask(child.call_id, "subagent", f"{job.name}: {one_line(job.prompt, 60)}")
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
                closing(Relay(self._user, self._journal, job.name, child.call_id, copy))
            )
            inherit_options(journal, self._journal, job.agent)
            journal.followers.append(relay.copy)
            if isolation:
                isolation.child_journal = journal
            trial = isolation.trial if isolation else None
            opened = self._open_child(ChildSetup(job.agent, journal, relay, workspace, trial))
            ending = await run_child(self._tasks, opened, relay, job.prompt, job.goal)
        self._journal.keep(child := replace(child, report=ending.text, verdict=ending.verdict))
        return child
