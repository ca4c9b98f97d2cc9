"""Checks a goal each time that the model stops, and sends the model back while it is not met."""

import hashlib
from dataclasses import dataclass, field

import anyio
from msgspec.structs import replace

from acp_server.agent.gates import may_change, send_back
from acp_server.agent.turn import Turn
from acp_server.core.text import count, fenced, first_few, one_line
from acp_server.core.verdict import Verdict
from acp_server.features.goal.progress import (
    REACHED,
    Pursuit,
    Round,
    RoundEnded,
    rounds_of,
    said_to_be_left,
    why_to_stop,
)
from acp_server.features.shell.once import OneCommand, approved
from acp_server.features.shell.tool import ShellArguments
from acp_server.features.verdict.checks import account
from acp_server.features.verdict.commands import Verdicts
from acp_server.journal.entries import Nudged
from acp_server.verify.expected import named_in
from acp_server.verify.plan import digest
from acp_server.verify.verifier import Finding


@dataclass
class _Notes:
    """What one round has found so far."""

    done: list[str] = field(default_factory=list)
    not_done: list[str] = field(default_factory=list)
    for_model: list[str] = field(default_factory=list)
    results: list[object] = field(default_factory=list)

    def missing(self, what: str, details: str = "") -> None:
        self.not_done.append(what)
        self.for_model.append(details or what)


class Rounds:
    """The gate and the judge of a turn that pursues a goal."""

    def __init__(self, goal: Pursuit, verdicts: Verdicts) -> None:
        self.stopped = ""  # Why the goal has ended, once it has.
        self._goal = goal
        self._started = anyio.current_time()
        self._verdicts = verdicts
        self._verdict = Verdict("incomplete", "the goal was not checked")

    def so_far(self, turn: Turn) -> Pursuit:
        """The goal, with what it has used up to now."""
        seconds = self._goal.seconds + anyio.current_time() - self._started
        return replace(self._goal, rounds=len(rounds_of(turn.history, self._goal)), seconds=seconds)

    async def gate(self, turn: Turn) -> Nudged | None:
        goal, notes = self._goal, _Notes()
        await self._run_commands(turn, notes)  # First, since they may change files.
        finding, files = await self._finding(turn)
        self._verdict = finding.verdict
        self._weigh(turn, finding, notes)
        _note_what_model_says(turn, notes)
        ended = Round(tuple(notes.done), tuple(notes.not_done), files, _digest(notes.results))
        turn.journal.keep(RoundEnded(goal.turn, ended))
        turn.journal.keep(self.so_far(turn))
        rounds = rounds_of(turn.history, goal)
        self.stopped = why_to_stop(rounds, goal.most_rounds)
        if self.stopped or not may_change(turn):  # After a refusal, the user should speak next.
            return None
        why = f"round {len(rounds)} has not reached the goal ({first_few(ended.not_done, 2)})"
        text = "\n\n".join([f"The goal is not reached: {goal.text}", *notes.for_model, "Go on."])
        return await send_back(turn, "goal", why, text)

    async def judge(self, _: Turn) -> Verdict:
        verdict = self._verdict
        if self.stopped == REACHED and not verdict.changed:
            return replace(verdict, outcome="no_changes", reason="the goal's checks hold")
        if self.stopped == REACHED:
            return verdict
        outcome = "incomplete" if verdict.outcome in ("verified", "no_changes") else verdict.outcome
        why = self.stopped or "a request was refused"
        reason = f"the goal is not reached, as {why}; {verdict.reason}"
        return replace(verdict, outcome=outcome, reason=reason)

    async def _run_commands(self, turn: Turn, notes: _Notes) -> None:
        for number, command in enumerate(self._goal.until):
            tool, args = OneCommand(), ShellArguments(command, turn.settings.checks.timeout)
            call_id = f"goal_{turn.state.id}_{turn.state.steps}_{number}"
            result = await approved(turn.tools).perform(tool, args, call_id)
            # Fewer complaints are progress, but the times that a tool prints are not.
            notes.results.append((tool.exit_code, result.text.count("\n")))
            if result.status == "ok":
                notes.done.append(f"{command} succeeds")
            else:
                notes.missing(f"{command} fails", f"{command} must succeed:\n{fenced(result.text)}")

    async def _finding(self, turn: Turn) -> tuple[Finding, str]:
        """The verdict on all changes since the goal was set, and a digest of them."""
        goal, verdicts = self._goal, self._verdicts
        subject = await verdicts.turns.since_turn(goal.turn)
        subject.requested = named_in([goal.text], [*goal.expect, *turn.state.goal.expect])
        finding = await verdicts.verifier.verify(turn.tools, turn.settings, subject)
        changes = [(change.name, digest(change)) for change in subject.changes]
        return await verdicts.turns.concluded(finding), _digest(changes) if changes else ""

    def _weigh(self, turn: Turn, finding: Finding, notes: _Notes) -> None:
        verdict, checks = finding.verdict, finding.verdict.checks
        notes.results.append((verdict.outcome, verdict.reason, checks and checks.passed))
        if verdict.changed:
            notes.done.append(
                f"{count(len(verdict.changed), 'file')} changed: {first_few(verdict.changed)}"
            )
        if checks and checks.fixed:
            notes.done.append(f"now passing: {first_few(checks.fixed, 8)}")
        # The checks that a goal names may have held all along, so the model is asked once more.
        has_checks = self._goal.until or (finding.facts and finding.facts.requested)
        if not (verdict.changed or (has_checks and rounds_of(turn.history, self._goal))):
            notes.missing("no file has changed")
        if verdict.outcome == "verified":
            notes.done.append(f"verified: {verdict.reason}")
        else:
            notes.missing(f"{verdict.outcome}: {verdict.reason}", account(finding, turn.tools.room))


def _note_what_model_says(turn: Turn, notes: _Notes) -> None:
    todos = [todo.text for todo in turn.history.todos if todo.status != "completed"]
    left = [*todos, *said_to_be_left(turn.state.reply.text if turn.state.reply else "")]
    notes.results.append(len(left))
    for item in dict.fromkeys(left):
        notes.missing(f"left, by the model's word: {one_line(item, 200)}", f"Still open: {item}")


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
