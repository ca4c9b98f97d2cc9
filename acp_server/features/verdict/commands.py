"""Judges each turn, and offers `/verify` and `/skip`."""

import shlex
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile

from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.verdict import Verdict
from acp_server.journal.past import PastTurn, read_past, writes_of
from acp_server.session.commands import Command, TurnCommand
from acp_server.snapshots.changes import ChangeLog
from acp_server.verify.expected import named_in
from acp_server.verify.recording import Recorder
from acp_server.verify.verifier import Verifier


class Verdicts:
    """Records what a session changes, and draws the verdict on it."""

    def __init__(self, change_log: ChangeLog, tasks: TaskGroup, mode: Callable[[], Mode]) -> None:
        self.recorder = Recorder(change_log.snapshots)
        self.verifier = Verifier(change_log, self.recorder)
        self._change_log = change_log
        self._tasks = tasks
        self._mode = mode

    async def begin(self) -> None:
        self.verifier.begin_turn()
        if self._mode() != "plan":
            self._tasks.start_soon(self._change_log.snapshots.prepare)

    async def judge(self, turn: Turn) -> Verdict:
        return (await self.verifier.of_turn(turn.tools, turn.settings)).verdict

    def commands(self) -> tuple[Command | TurnCommand, ...]:
        verify = CommandInfo("verify", "Run the checks and give a verdict", "[tests]")
        skip = CommandInfo("skip", "Stop the running checks, and let the turn end")
        return (
            TurnCommand(verify, self._verify),
            Command(skip, self._skip),
        )

    async def _turns(self) -> list[PastTurn]:
        return (await run_sync(read_past, self._change_log.journal)).turns

    async def _verify(self, turn: Turn, tests: str) -> Verdict:
        """Check all changes since the last `verified` turn, so that a rerun hides no doubt."""
        open_turns = takewhile(
            lambda past: past.outcome != "verified", reversed(await self._turns())
        )
        changing = [past for past in open_turns if past.writes][::-1]
        since = datetime.fromisoformat(changing[0].started).timestamp() if changing else None
        try:
            named = named_in((), [*shlex.split(tests), *turn.state.goal.expect])
        except ValueError as error:
            raise UsageError(f"Cannot read the tests' names: {error}.") from error
        writes = writes_of(changing)
        finding = await self.verifier.examine(turn.tools, turn.settings, writes, named, since, True)
        return finding.verdict

    async def _skip(self, _: str) -> str:
        return "Skipped the checks." if self.verifier.skip() else "No checks are running."
