"""Sets a session's goal, and leads each turn while one is open."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from dataclasses import replace as copy_with

import anyio
from msgspec.structs import replace

from acp_server.agent.loop import run_loop
from acp_server.agent.turn import Turn
from acp_server.core.errors import Parked, UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.messages import Text, UserMessage
from acp_server.core.text import count, literal, one_line
from acp_server.core.verdict import Verdict
from acp_server.features.goal.progress import (
    HINT,
    REACHED,
    Pursuit,
    account_of,
    read_goal,
    rounds_of,
)
from acp_server.features.planning import open_todos
from acp_server.features.verdict.checks import ChecksGate
from acp_server.features.verdict.commands import Verdicts
from acp_server.journal.entries import Withdrawn
from acp_server.journal.journal import Journal
from acp_server.session.commands import OURS, Command, Commands

_INFO = CommandInfo("goal", "Keep working until a goal is reached and verified", HINT)
_OPEN = "The goal is still open. Any prompt goes on with it, and `/goal clear` drops it"
_RULES = (
    "Work until it is reached. Whenever you stop, the runtime checks, and sends you back if need "
    "be. If you stop with part of it undone, name each such part on a line that starts with "
    "`LEFT:`. Write no such line once all is done."
)


@dataclass
class Goals:
    """Offers `/goal`. Its turns are ordinary ones, so the user can speak during them."""

    journal: Journal
    verdicts: Verdicts
    commands: Commands

    def command(self) -> Command:
        return Command(_INFO, self._answer, needs_idle=True)

    def carried(self, _: Turn | None = None) -> str:
        """What the model must know of the open goal, also after a compaction."""
        if not (goal := self._open()):
            return ""
        commands = [f"This command must succeed: {command}" for command in goal.until]
        return "\n".join([f"The user's goal: {goal.text}", *commands, _RULES])

    def status(self) -> str:
        goal = self._open()
        return f"Open goal: {literal(one_line(goal.text))}" if goal else ""

    async def lead(self, otherwise: Callable[[Turn], Awaitable[Verdict]], turn: Turn) -> Verdict:
        self._take_up(turn)
        if not (goal := self._open()) or turn.mode() == "plan":
            return await otherwise(turn)
        from acp_server.features.goal.rounds import Rounds

        rounds = Rounds(goal, self.verdicts)
        # A round covers all that these two ask, and does not give up as soon.
        gates = (g for g in turn.parts.gates if not (g is open_todos or isinstance(g, ChecksGate)))
        turn.parts = copy_with(turn.parts, gates=(*gates, rounds.gate), judge=rounds.judge)
        parked = False
        try:
            with anyio.move_on_after(goal.minutes and goal.minutes * 60 - goal.seconds):
                return await run_loop(turn)
            rounds.stopped = f"its budget of {count(goal.minutes or 0, 'minute')} is spent"
            return Verdict(
                "incomplete", f"the goal is not reached, as {rounds.stopped}", turn.changed()
            )
        except Parked:
            parked = True
            raise
        finally:
            goal = replace(rounds.so_far(turn), ended=rounds.stopped)
            turn.journal.keep(goal)
            with anyio.CancelScope(shield=True):
                if not parked:
                    await turn.say(self._account(goal))

    async def _answer(self, typed: str) -> str | UserMessage:
        goal = self.journal.history.records.last(Pursuit)
        if not typed:
            return self._account(goal) if goal else f"There is no goal. Set one: `/goal {HINT}`."
        if typed == "clear":
            if not (goal := self._open()):
                return "No goal is open."
            self.journal.keep(goal := replace(goal, ended="you dropped it"))
            return self._account(goal)
        read_goal(typed)
        name = f"{OURS}goal" if "goal" in self.commands else "goal"
        return UserMessage((Text(f"/{name} {typed}"),))

    def _take_up(self, turn: Turn) -> None:
        """Store a new goal inside its turn, so that rewinding the turn drops it too."""
        typed = turn.state.requests[0].text if turn.state.requests else ""
        command, arguments = self.commands.find(typed)
        if command and command.info is _INFO and not turn.state.records.last(Pursuit):
            if turn.mode() == "plan":
                turn.journal.append(Withdrawn())
                raise UsageError("`plan` mode changes nothing. Pick another mode with /mode.")
            goal = read_goal(arguments)
            turn.journal.keep(replace(goal, expect=turn.state.goal.expect, turn=turn.state.id))
            turn.tell(self.carried())

    def _open(self) -> Pursuit | None:
        goal = self.journal.history.records.last(Pursuit)
        return goal if goal and not goal.ended else None

    def _account(self, goal: Pursuit) -> str:
        rounds = rounds_of(self.journal.history, goal)
        last = rounds[-1] if rounds else None
        if not goal.ended:
            return f"{account_of(goal, last, 'Goal not reached yet')}\n\n{_OPEN}."
        reached = goal.ended == REACHED
        return account_of(
            goal, last, "Goal reached" if reached else f"Goal not reached: {goal.ended}"
        )
