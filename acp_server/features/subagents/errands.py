"""Lets a slash command run a subagent, shown as one call of the turn."""

from collections.abc import Callable
from dataclasses import dataclass

from acp_server.agent.turn import Turn
from acp_server.core.errors import AgentError, TurnStopped
from acp_server.core.verdict import Verdict
from acp_server.features.subagents.delegation import WENT_WELL, Assignment, ChildState, Delegation
from acp_server.features.subagents.isolation import Isolation
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.verify.wording import verdict_message
from acp_server.workspace.workspace import Workspace


@dataclass
class Errand(Tool[str]):
    """Runs one subagent. Only the runtime calls this tool; its argument is the call's title."""

    name = "errand"
    arguments = str
    timeout = None

    delegation: Delegation
    job: Assignment
    isolate: Callable[[Call], Isolation] | None = None

    def intent(self, args: str, workspace: Workspace) -> Intent:
        return Intent(args)

    async def run(self, args: str, call: Call) -> Output:
        isolation = self.isolate(call) if self.isolate else None
        child = await self.delegation.work(self.delegation.child(call.id), self.job, isolation)
        assert child.verdict
        if self.job.goal.read_only and child.verdict.outcome == "no_changes":
            return Output("[Done]")
        return Output(verdict_message(child.verdict, False), child.verdict.outcome not in WENT_WELL)

    async def outcome(self, turn: Turn, title: str, call_id: str) -> ChildState:
        """Run the errand, unless it ended before the turn was parked."""
        if not self.delegation.child(call_id).verdict:
            result = await turn.tools.perform(self, title, call_id)
            if not self.delegation.child(call_id).verdict:
                return ChildState(call_id, 0, verdict=Verdict("error", result.text))
        return self.delegation.child(call_id)

    async def answer(self, turn: Turn, title: str) -> str:
        """The reply of a subagent that only reads. If it gives none, the turn ends as it did."""
        child = await self.outcome(turn, title, f"{self.job.name}_{turn.state.id}")
        assert child.verdict
        if child.verdict.outcome == "error":
            raise AgentError(child.verdict.reason)
        if child.verdict.outcome not in WENT_WELL:
            raise TurnStopped(child.verdict.outcome, child.verdict.reason)
        return child.report
