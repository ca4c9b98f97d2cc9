"""Decides which of a session's changes a verdict is about, and has them checked."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config.settings import Settings
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import first_few, one_line
from acp_server.core.verdict import Verdict
from acp_server.features.verdict.commits import commits_of_turn
from acp_server.journal.past import PastTurn, Write, read_past, writes_of
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange, unseen
from acp_server.tools.runtime import ToolRuntime
from acp_server.verify.expected import Expected, RequestedTests, named_in
from acp_server.verify.ignored import runners_edited_since, steering_since
from acp_server.verify.judge import judge_changes, with_objection
from acp_server.verify.plan import Accepted, Subject
from acp_server.verify.recording import CommandsBegan, CommandWatch, LeftRunning
from acp_server.verify.roles import roles_of
from acp_server.verify.verifier import Finding, Verifier

# A keyword of ours, like a tool's name: the reason may be in any language.
_OBJECTION = lazy_pattern(r"^[ \t>*_`#-]*OBJECTION[*_` ]*:[*_`\s]*(\S.*)", re.MULTILINE)


class TurnVerdicts:
    """Gives the verdict on the current turn, or on all that is not yet verified."""

    def __init__(self, change_log: ChangeLog, recorder: CommandWatch, verifier: Verifier) -> None:
        self._change_log = change_log
        self._journal = change_log.journal
        self._recorder = recorder
        self._verifier = verifier
        self._latest: tuple[object, int, Finding] | None = None

    async def of_turn(self, tools: ToolRuntime, settings: Settings) -> Finding:
        """Check the current turn, and weigh what the model said last."""
        state = self._journal.history.turn
        finding = await self.checked(tools, settings) if state.writes else None
        if not finding or not (finding.verdict.changed or unseen(state.writes)):
            finding = Finding(judge_changes(()))
        return await self.concluded(finding)

    async def concluded(self, finding: Finding) -> Finding:
        """Add the model's objection, if its last reply has one, and the turn's commits."""
        state = self._journal.history.turn
        found = _OBJECTION.search(state.reply.text if state.reply else "")
        verdict = with_objection(finding.verdict, one_line(found[1], 400) if found else "")
        commits = await commits_of_turn(self._change_log.workspace.root, state)
        return Finding(replace(verdict, commits=commits), finding.facts)

    async def checked(self, tools: ToolRuntime, settings: Settings, asked: bool = False) -> Finding:
        """Run the checks, unless they have run in this turn on the same files.

        The model, the gate and the final verdict all ask.
        """
        state = self._journal.history.turn
        if self._latest and self._latest[0] == await self._state_key():
            _, commands, finding = self._latest
            # A command may have fixed a failure without changing a file, by installing a package.
            passed = finding.facts and finding.facts.after.passed
            if passed or commands == self._recorder.commands:
                return finding
        own = await self._change_log.changes(state.writes)
        if not (own or asked or unseen(state.writes)):
            return Finding(judge_changes(()))
        earlier = _unsettled((await self.past_turns())[:-1])
        since = next((each.time for each in state.records.all(CommandsBegan)), None)
        subject = await self.subject([*writes_of(earlier), *state.writes], _start(earlier) or since)
        subject.own, subject.requested = own, self._requested()
        subject.asked = asked and not own
        finding = await self._verifier.verify(tools, settings, subject)
        # Taken afterwards, since tests may leave files behind.
        self._latest = await self._state_key(), self._recorder.commands, finding
        return finding

    async def since_verified(self) -> Subject:
        """All changes since the last `verified` turn, so that a rerun hides no doubt."""
        turns = reversed(await self.past_turns())
        changing = [t for t in takewhile(lambda t: t.outcome != "verified", turns) if t.writes]
        return await self._of_turns(changing[::-1])

    async def since_turn(self, first: str) -> Subject:
        """The changes from this turn on, judged together with the unsettled ones before it."""
        turns = await self.past_turns()
        earlier = list(takewhile(lambda turn: turn.id != first, turns))
        own = turns[len(earlier) :]
        subject = await self._of_turns([*_unsettled(earlier), *own])
        subject.own = await self._change_log.changes(writes_of(own))
        return subject

    async def _of_turns(self, turns: Sequence[PastTurn]) -> Subject:
        """These turns' changes, to be checked even if there are none."""
        subject = await self.subject(writes_of(turns), _start(turns))
        subject.asked = True
        return subject

    async def past_turns(self) -> list[PastTurn]:
        return (await run_sync(read_past, self._journal)).turns

    async def subject(self, writes: Sequence[Write], since: float | None) -> Subject:
        """`since` is the time from which commands may have written files that git ignores."""
        changes = await self._change_log.changes(writes)
        accepted = self._journal.history.records.last(Accepted) or Accepted({})
        doubts = []
        if why := unseen(writes):
            doubts.append(f"what commands changed is not known ({why})")
        if unsaved := [change.name for change in changes if change.unsaved]:
            doubts.append(f"tests cannot see the unsaved text of {first_few(unsaved)}")
        if tests := await self._tests_changed_in_background():
            doubts.append(f"{first_few(tests)} changed while a command ran in the background")
        if since and (hidden := await self._ignored_tests(changes, max(since, accepted.time))):
            what = "tests, settings or runners that git ignores"
            doubts.append(f"{what} were written: {first_few(hidden)}")
        return Subject(changes, doubts=doubts, accepted=accepted)

    def _requested(self) -> RequestedTests:
        state = self._journal.history.turn
        required = [name for each in state.records.all(Expected) for name in each.tests]
        same_function = [name for each in state.records.all(Expected) for name in each.kindred]
        requests = (each.text for each in state.requests)
        return named_in(requests, [*state.goal.expect, *required], same_function)

    async def _state_key(self) -> object:
        state = self._journal.history.turn
        try:
            files: object = (await self._change_log.snapshots.take()).key
        except Unavailable:
            files = self._recorder.commands
        return state.id, files, len(state.written), len(state.requests), self._requested()

    async def _ignored_tests(self, changes: Sequence[FileChange], since: float) -> list[str]:
        snapshots, known = self._change_log.snapshots, {change.name for change in changes}
        try:
            await snapshots.take()  # Its limits hold for the listing too.
            ignored = await snapshots.ignored()
        except Unavailable:
            return []  # What commands changed is then not known, which is a doubt of its own.
        found = await run_sync(steering_since, snapshots.root, ignored, since)
        found += await run_sync(runners_edited_since, snapshots.root, ignored, since)
        return [name for name in found if name not in known]

    async def _tests_changed_in_background(self) -> list[str]:
        state, snapshots = self._journal.history.turn, self._change_log.snapshots
        left_running = state.records.all(LeftRunning)
        if not left_running:
            return []
        try:
            found = await snapshots.differences(left_running[0].snapshot, await snapshots.take())
        except Unavailable:
            return ["tests may have"]
        known = await self._change_log.steps(state.writes)
        others = [each for each in found if each.path not in known]
        load = self._change_log.load
        changes = [FileChange(d.path, await load(d.before), await load(d.after)) for d in others]
        roles = await run_sync(roles_of, changes)
        edited = (c.name for c in changes if c.before and c.name in roles.tests)
        return list(dict.fromkeys([*edited, *roles.settings]))


def _unsettled(turns: Sequence[PastTurn]) -> list[PastTurn]:
    """The latest turns, if they broke or weakened a test, lack evidence or were never checked.

    Their changes are judged again with this turn's, or their damage would pass for an old failure.
    """
    later = takewhile(lambda turn: not _is_settled(turn.verdict), reversed(turns))
    return [turn for turn in later if turn.writes][::-1]


def _is_settled(verdict: Verdict | None) -> bool:
    if not (verdict and (checks := verdict.checks)):
        return False
    found = verdict.evidence
    lacks_evidence = found and (found.unrun or found.uncollected or found.problems)
    # After an objection, such as that the user wants no tests, asking again would only nag.
    if lacks_evidence and verdict.outcome != "verified" and not verdict.objection:
        return False
    meant_to_fail = found.fail_without_change if found else ()
    broken = set(checks.broken) - set(meant_to_fail)
    ran = checks.passed or checks.failed
    return bool(ran) and not (broken or checks.lost or checks.altered)


def _start(turns: Sequence[PastTurn]) -> float | None:
    return datetime.fromisoformat(turns[0].started).timestamp() if turns else None
