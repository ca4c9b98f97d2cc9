"""The verdict: recording changes, the gates, the checks, and `/verify`, `/diff` and `/skip`."""

import shlex
from datetime import datetime
from itertools import takewhile

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.verdict import Verdict
from acp_server.features.planning import open_todos
from acp_server.features.verdict import answer
from acp_server.features.verdict.checks import ChecksGate
from acp_server.features.verdict.diffs import diff_message
from acp_server.journal.past import PastTurn, read_past, writes_of
from acp_server.session.commands import Command, TurnCommand
from acp_server.session.session import Session
from acp_server.snapshots import Snapshots
from acp_server.snapshots.changes import ChangeLog, unseen
from acp_server.verify.expected import named_in
from acp_server.verify.recording import Recorder
from acp_server.verify.verifier import Verifier


def ledger_of(session: Session) -> ChangeLog:
    workspace = session.workspace
    return session.shared(
        ChangeLog, lambda: ChangeLog(session.journal, workspace, Snapshots(workspace.root))
    )


def install(session: Session) -> None:
    change_log, parts = ledger_of(session), session.parts
    recorder = Recorder(change_log.snapshots)
    verifier = Verifier(change_log, recorder)

    async def begin() -> None:
        verifier.begin_turn()
        if session.mode() != "plan":
            session.tasks.start_soon(change_log.snapshots.prepare)

    async def judge(turn: Turn) -> Verdict:
        return (await verifier.of_turn(turn.tools, turn.settings)).verdict

    session.before_turn.append(begin)
    parts.call_hooks.append(recorder)
    parts.sections.append(answer.section)
    parts.gates += [open_todos, ChecksGate(verifier), answer.fitting_answer]
    parts.judge = judge
    _add_commands(session, change_log, verifier)


def _add_commands(session: Session, change_log: ChangeLog, verifier: Verifier) -> None:
    async def turns() -> list[PastTurn]:
        return (await run_sync(read_past, session.journal)).turns

    async def verify(turn: Turn, tests: str) -> Verdict:
        """All since the last `verified`, so that running it again clears no doubt."""
        open_turns = takewhile(lambda past: past.outcome != "verified", reversed(await turns()))
        changing = [past for past in open_turns if past.writes][::-1]
        since = datetime.fromisoformat(changing[0].started).timestamp() if changing else None
        try:
            named = named_in((), [*shlex.split(tests), *turn.state.goal.expect])
        except ValueError as error:
            raise UsageError(f"Cannot read the tests' names: {error}.") from error
        writes = writes_of(changing)
        finding = await verifier.examine(turn.tools, turn.settings, writes, named, since, True)
        return finding.verdict

    async def diff(scope: str) -> str:
        if scope not in ("", "all"):
            raise UsageError("Use `/diff` for the last turn that changed files, or `/diff all`.")
        changing = [past for past in await turns() if past.writes]
        writes = writes_of(changing if scope else changing[-1:])
        return await run_sync(diff_message, await change_log.changes(writes), unseen(writes))

    async def skip(_: str) -> str:
        return "Skipped the checks." if verifier.skip() else "No checks are running."

    add = session.commands.add
    add(TurnCommand(CommandInfo("verify", "Run the checks and give a verdict", "[tests]"), verify))
    add(Command(CommandInfo("diff", "Show what the agent last changed", "[all]"), diff))
    add(Command(CommandInfo("skip", "Stop the running checks, and let the turn end"), skip))
