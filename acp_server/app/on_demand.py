"""The slash commands whose code is imported on first use, so that no first reply waits for it."""

from dataclasses import dataclass

from acp_server.agent.turn import Turn
from acp_server.core.events import CommandInfo
from acp_server.core.verdict import Verdict
from acp_server.features.permissions.rules import Rules
from acp_server.features.subagents.delegation import Delegation
from acp_server.session.commands import TurnCommand
from acp_server.snapshots.changes import ChangeLog
from acp_server.verify.verifier import Verifier

_INIT = CommandInfo("init", "Draft an AGENTS.md, and run the commands that it names", "[wishes]")
_COMMIT = CommandInfo(
    "commit", "Commit the agent's changes", "[--all] [--with PATH] [--message TEXT] [wishes]"
)
_ATTEMPTS = CommandInfo(
    "attempts", "Try a task several times; the tests pick the best try", "N [--model NAME] TASK"
)
_REVIEW = CommandInfo(
    "review", "Look for defects in the uncommitted changes, or in all since a branch", "[ref]"
)


@dataclass
class OnDemand:
    """Lists these commands, and gives each what it needs when it runs."""

    delegation: Delegation
    change_log: ChangeLog
    rules: Rules
    verifier: Verifier

    def commands(self) -> tuple[TurnCommand, ...]:
        return (
            TurnCommand(_INIT, self._init),
            TurnCommand(_COMMIT, self._commit),
            TurnCommand(_ATTEMPTS, self._attempts),
            TurnCommand(_REVIEW, self._review),
        )

    async def _init(self, turn: Turn, typed: str) -> Verdict:
        from acp_server.features.agents_file import InitCommand

        return await InitCommand(self.delegation).run(turn, typed)

    async def _commit(self, turn: Turn, typed: str) -> Verdict:
        from acp_server.features.commit.command import CommitCommand

        return await CommitCommand(self.change_log).run(turn, typed)

    async def _attempts(self, turn: Turn, typed: str) -> Verdict:
        from acp_server.features.attempts.command import AttemptsCommand

        return await AttemptsCommand(self.delegation, self.change_log, self.rules).run(turn, typed)

    async def _review(self, turn: Turn, typed: str) -> Verdict:
        from acp_server.features.code_review.command import ReviewCommand

        return await ReviewCommand(self.delegation, self.change_log, self.verifier).run(turn, typed)
