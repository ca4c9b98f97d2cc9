"""/fix, and the hint at it when a model has got nowhere."""

from collections.abc import Callable
from dataclasses import dataclass

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode
from acp_server.core.events import CommandInfo, Notice
from acp_server.core.frontend import User
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.journal.journal import Journal
from acp_server.session.commands import TurnCommand
from acp_server.snapshots import Snapshots
from acp_server.verify.expected import named_in

STUCK = ("failed", "degenerate", "empty", "truncated")


@dataclass
class FixCommand:
    """Leads a `/fix` turn, and suggests one after a turn that got nowhere."""

    snapshots: Snapshots
    journal: Journal
    user: User
    mode: Callable[[], Mode]

    def command(self) -> TurnCommand:
        info = CommandInfo("fix", "Fix a failing test, one function at a time", "[test]")
        return TurnCommand(info, self._fix)

    async def suggest(self, ending: Ending) -> None:
        turn = self.journal.history.turn
        if turn.goal.command or turn.goal.read_only or self.mode() == "plan":
            return
        named = named_in((each.text for each in turn.requests), ()).likely
        if words := suggestion(ending, turn.goal.needs_changes, named):
            await self.user.emit(Notice(words))

    async def _fix(self, turn: Turn, test: str) -> Verdict:
        from acp_server.features.fix.repair import repair

        return await repair(turn, self.snapshots, test)


def suggestion(ending: Ending, needs_changes: bool, named: tuple[str, ...] = ()) -> str | None:
    """The hint to try `/fix`, if it applies. `named` are the tests that the request names."""
    verdict = ending.verdict
    if not verdict:
        return None
    idle = (needs_changes or bool(named)) and verdict.outcome == "no_changes"
    if not (verdict.outcome in STUCK or ending.out_of_steps or idle):
        return None
    failing = (*verdict.checks.broken, *verdict.checks.still_failing) if verdict.checks else ()
    start = f"If {named[0]} fails, try /fix {named[0]}" if named else "If a test fails, try /fix"
    start = f"Try /fix {failing[0]}" if failing else start
    return f"{start} (in a shell: acp-agent fix). It asks the model for one function at a time."
