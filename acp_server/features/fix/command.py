"""/fix, and the hint at it when a model has got nowhere."""

from acp_server.agent.turn import Turn
from acp_server.core.events import CommandInfo, Notice
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.features.verdict.commands import ledger_of
from acp_server.session.commands import TurnCommand
from acp_server.session.session import Session
from acp_server.verify.expected import named_in

STUCK = ("failed", "degenerate", "empty", "truncated")


def install(session: Session) -> None:
    async def fix(turn: Turn, test: str) -> Verdict:
        from acp_server.features.fix.repair import repair

        return await repair(turn, ledger_of(session).snapshots, test)

    async def suggest(ending: Ending) -> None:
        goal = session.history.turn.goal
        if goal.command or goal.read_only or session.mode() == "plan":
            return
        named = named_in((each.text for each in session.history.turn.requests), ()).likely
        if words := suggestion(ending, goal.needs_changes, named):
            await session.user.emit(Notice(words))

    info = CommandInfo("fix", "Mend a failing test, one function at a time", "[test]")
    session.commands.add(TurnCommand(info, fix))
    session.after_turn.append(suggest)


def suggestion(ending: Ending, needs_changes: bool, named: tuple[str, ...] = ()) -> str | None:
    """`named` are the tests that the request names."""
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
