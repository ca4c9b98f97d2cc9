"""Sends the model back if the checks failed, or if it had to change a file and did not."""

from acp_server.agent.gates import may_change, send_back
from acp_server.agent.turn import Turn
from acp_server.journal.entries import Nudged
from acp_server.verify.comparison import detail_of
from acp_server.verify.verifier import Finding, Verifier

TESTS_SHOWN = 5
TESTS_NAMED = 30
_NOTHING_CHANGED = (
    "No file has changed, so the task is not done. Make the change with your tools. "
    "If none is needed or possible, say why."
)


class ChecksGate:
    """Runs the checks when the model stops, and sends it back to fix what failed."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier

    async def __call__(self, turn: Turn) -> Nudged | None:
        finding = await self._verifier.of_turn(turn.tools, turn.settings)
        nudges, outcome = turn.state.nudges, finding.verdict.outcome
        if outcome == "failed" and nudges["checks"] < turn.settings.checks.retries:
            text = facts(finding, turn.tools.room)
            return await send_back(turn, "checks", finding.verdict.reason, text)
        owes_changes = turn.state.goal.needs_changes and may_change(turn)
        if outcome == "no_changes" and owes_changes and not nudges["changes"]:
            return await send_back(turn, "changes", "no file has changed", _NOTHING_CHANGED)
        return None


def facts(finding: Finding, room: int) -> str:
    """What failed and why, in about `room` characters."""
    verdict, evidence = finding.verdict, finding.evidence
    said = [f"The checks failed: {verdict.reason}."]
    if evidence and verdict.checks:
        names = list(dict.fromkeys([*verdict.checks.broken, *evidence.missed]))
        said.append(f"Command: {evidence.command}")
        said += [f"Not passing: {', '.join(names[:TESTS_NAMED])}"] if names else []
        # The tests of a file that does not load share one error.
        details = {detail_of(name, evidence.after): name for name in names[:TESTS_SHOWN]}
        details.pop("", None)
        shown = [(name, detail) for detail, name in details.items()]
        if not (shown and evidence.after.complete):
            shown.append(("Output", evidence.after.output))
        said += [f"{title}:\n{_clipped(text, room // len(shown))}" for title, text in shown]
    return "\n\n".join([*said, "Fix the code. Do not delete, skip or weaken tests."])


def _clipped(text: str, room: int) -> str:
    """Keep a text's start and end: some runners put the cause first, and others last."""
    text = text.strip()
    return text if len(text) <= room else f"{text[: room // 3]}\n[...]\n{text[-room * 2 // 3 :]}"
