"""Leads a `/review` turn: gathers the diff and the evidence, asks the reviewer, and reports."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Read
from acp_server.core.errors import TurnStopped
from acp_server.core.events import Notice
from acp_server.core.messages import Data
from acp_server.core.text import code, count, fenced, first_few, inert, literal
from acp_server.core.turns import Goal
from acp_server.core.verdict import Outcome, ReviewFinding, Verdict
from acp_server.features.code_review.briefing import Claim, Claims, briefing
from acp_server.features.code_review.confirming import findings_from
from acp_server.features.subagents.delegation import Assignment, Delegation
from acp_server.features.subagents.errands import Errand
from acp_server.features.verdict.answer import parsed
from acp_server.policy.decisions import Allow
from acp_server.snapshots.changes import ChangeLog, FileChange
from acp_server.tools.schema import plain_schema
from acp_server.verify.branch import changes_since
from acp_server.verify.plan import Subject
from acp_server.verify.verifier import Verifier

MOST_FINDINGS = 20
_MOST_TOKENS = 60_000
_REVIEWER = AgentDefinition("review", "reviews a change", mode="plan")
_SUREST_FIRST = ("confirmed", "untested", "unconfirmed")


class Checked(Data, tag="review_checked"):
    """Journal record: the verdict on the change under review, so that it is drawn once."""

    verdict: Verdict


@dataclass
class ReviewCommand:
    """Leads a `/review` turn."""

    delegation: Delegation
    change_log: ChangeLog
    verifier: Verifier

    async def run(self, turn: Turn, ref: str) -> Verdict:
        base = ref or "HEAD"
        if not (changes := await changes_since(self.change_log, base)):
            advice = "To review a branch, check it out and name its base, as in `/review main`."
            await turn.say(f"No file differs from {code(inert(base))}. {advice}")
            return Verdict("no_changes", "there is nothing to review", findings=())
        if not (checked := turn.state.records.last(Checked)):
            finding = await self.verifier.verify(
                turn.tools, turn.settings, Subject(changes, deep=True)
            )
            turn.journal.keep(checked := Checked(finding.verdict))
        verdict = checked.verdict
        claims = await _in_files(turn, await self._ask(turn, changes, verdict), changes)
        failing = (*verdict.checks.broken, *verdict.checks.still_failing) if verdict.checks else ()
        findings = await findings_from(turn, self.change_log.snapshots, claims, failing)
        findings.sort(key=lambda each: _SUREST_FIRST.index(each.status))
        text = report(findings, verdict)
        await turn.say(text)
        turn.tell(f"The user had the changes since {base} reviewed. The result is data:\n{text}")
        return conclusion(findings, verdict)

    async def _ask(
        self, turn: Turn, changes: Sequence[FileChange], verdict: Verdict
    ) -> Sequence[Claim]:
        await turn.connect()
        policy, root = turn.tools.permissions.policy(), turn.workspace.root
        reads = (
            (each.name, policy.decide("read_file", Read(root / each.name))) for each in changes
        )
        hidden = {name for name, decision in reads if not isinstance(decision, Allow)}
        room = min(turn.model.info.window // 3, _MOST_TOKENS)
        prompt = await run_sync(briefing, changes, hidden, verdict, room)
        goal = Goal(read_only=True, output_schema=plain_schema(Claims))
        errand = Errand(self.delegation, Assignment("review", _REVIEWER, prompt, goal))
        answer = await errand.answer(turn, f"Review {count(len(changes), 'file')}")
        try:
            return msgspec.convert(parsed(answer), Claims).findings
        except ValueError as error:
            raise TurnStopped(
                "incomplete", f"the reviewer's answer cannot be read ({error})"
            ) from error


async def _in_files(
    turn: Turn, claims: Sequence[Claim], changes: Sequence[FileChange]
) -> list[Claim]:
    """Keep the claims about the project's files, up to a limit, and name the others."""
    workspace, changed = turn.workspace, {change.name for change in changes}

    def is_placed(claim: Claim) -> bool:
        path = workspace.root / claim.path
        return claim.path in changed or (
            os.path.isfile(path) and workspace.contains(path.resolve())
        )

    kept = (await run_sync(lambda: list(filter(is_placed, claims))))[:MOST_FINDINGS]
    if left := [f"{each.path}: {each.message}" for each in claims if each not in kept]:
        why = f"Left out, as they name no file of the project or come after {MOST_FINDINGS} others"
        await turn.user.emit(Notice(f"{why}: {first_few(left)}", "warning"))
    return kept


def report(findings: Sequence[ReviewFinding], checked: Verdict) -> str:
    said = []
    for each in findings:
        note = f" ({literal(each.note)})" if each.note else ""
        place = code(inert(f"{each.path}:{each.line}"))
        said.append(f"{place}: {literal(each.message)} **{each.status.capitalize()}**{note}.")
        said += [fenced(inert(each.test_code))] if each.status == "confirmed" else []
    checks = f"The checks on this change: {checked.outcome}, {literal(checked.reason)}."
    return "\n\n".join([*(said or ["The reviewer found nothing."]), checks])


def conclusion(findings: Sequence[ReviewFinding], checked: Verdict) -> Verdict:
    """A review is never `verified`: that a model found nothing is no evidence."""
    confirmed = sum(each.status == "confirmed" for each in findings)
    reason = f"the review has {count(len(findings), 'finding')}, {confirmed} confirmed by a test"
    outcome: Outcome = "failed" if confirmed else "unverified" if findings else "no_changes"
    if checked.outcome == "failed":
        outcome, reason = "failed", f"{reason}; {checked.reason}"
    return Verdict(outcome, reason, findings=tuple(findings))
