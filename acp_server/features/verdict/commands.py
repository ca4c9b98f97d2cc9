"""Judges each turn, and offers `/verify`, `/accept` and `/skip`."""

import shlex
import time
from collections.abc import Callable

from anyio.abc import TaskGroup

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.verdict import Verdict
from acp_server.features.verdict.turns import TurnVerdicts
from acp_server.session.commands import Command, TurnCommand
from acp_server.snapshots.changes import ChangeLog
from acp_server.verify.expected import named_in
from acp_server.verify.plan import Accepted, digest
from acp_server.verify.recording import CommandWatch
from acp_server.verify.verifier import Verifier


class Verdicts:
    """Records what a session changes, and draws the verdict on it."""

    def __init__(self, change_log: ChangeLog, tasks: TaskGroup, mode: Callable[[], Mode]) -> None:
        self.recorder = CommandWatch(change_log.snapshots)
        self.verifier = Verifier(change_log)
        self.turns = TurnVerdicts(change_log, self.recorder, self.verifier)
        self._change_log = change_log
        self._tasks = tasks
        self._mode = mode

    async def begin(self) -> None:
        self.verifier.begin_turn()
        if self._mode() != "plan":
            self._tasks.start_soon(self._change_log.snapshots.prepare)

    async def judge(self, turn: Turn) -> Verdict:
        return (await self.turns.of_turn(turn.tools, turn.settings)).verdict

    def commands(self) -> tuple[Command | TurnCommand, ...]:
        verify = CommandInfo("verify", "Run the checks and give a verdict", "[deep] [tests]")
        accept = CommandInfo("accept", "Accept the changed tests, and give the verdict again")
        skip = CommandInfo("skip", "Stop the running checks, and let the turn end")
        return (
            TurnCommand(verify, self._verify),
            TurnCommand(accept, self._accept),
            Command(skip, self._skip),
        )

    async def _verify(self, turn: Turn, tests: str) -> Verdict:
        try:
            names = shlex.split(tests)
        except ValueError as error:
            raise UsageError(f"Cannot read the tests' names: {error}.") from error
        subject = await self.turns.since_verified()
        subject.deep = names[:1] == ["deep"]
        subject.requested = named_in((), [*names[subject.deep :], *turn.state.goal.expect])
        return (await self.verifier.verify(turn.tools, turn.settings, subject)).verdict

    async def _accept(self, turn: Turn, _: str) -> Verdict:
        """Accept the tests as they are now. A later edit of them is judged afresh."""
        changes = (await self.turns.since_verified()).changes
        if not changes:
            raise UsageError("There is nothing to accept: no change is waiting for a verdict.")
        files, now = {change.name: digest(change) for change in changes}, time.time()
        turn.journal.keep(Accepted(files, time=now))
        subject = await self.turns.since_verified()
        subject.accept_all = True
        finding = await self.verifier.verify(turn.tools, turn.settings, subject)
        if finding.facts:
            turn.journal.keep(Accepted(files, tuple(finding.facts.accepted), now))
        return finding.verdict

    async def _skip(self, _: str) -> str:
        return "Skipped the checks." if self.verifier.skip() else "No checks are running."
