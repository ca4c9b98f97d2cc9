"""Tells the model what the checks found: when it asks, and when it stops too early."""

from collections.abc import Callable

from acp_server.agent.gates import may_change, send_back
from acp_server.agent.turn import Turn
from acp_server.config.settings import Settings
from acp_server.core.messages import Data
from acp_server.features.verdict.turns import TurnVerdicts
from acp_server.journal.entries import Nudged
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.verify.comparison import detail_of
from acp_server.verify.facts import Facts
from acp_server.verify.judge import missing_evidence, place_of, problem_line
from acp_server.verify.verifier import Finding
from acp_server.workspace.workspace import Workspace

TESTS_SHOWN = 5
TESTS_NAMED = 30
_WAY_OUT = "stop, and give your reason on a line that starts with `OBJECTION:`."
_NOTHING_CHANGED = (
    "No file has changed, so the task is not done. Make the change with your tools. "
    f"If none is needed or possible, {_WAY_OUT}"
)
_MEND = (
    "Fix the code. Do not delete, skip or weaken tests. "
    f"If the user asked for this result, or a test is wrong, or it cannot be done, {_WAY_OUT}"
)
_SUPPLY = (
    "Settle each point: test what you changed with a test that fails without the change, and "
    f"remove what is not needed. If the user's request rules that out, {_WAY_OUT}"
)


class ChecksGate:
    """Runs the checks when the model stops, and sends it back for what failed or is missing."""

    def __init__(self, verdicts: TurnVerdicts) -> None:
        self._verdicts = verdicts

    async def __call__(self, turn: Turn) -> Nudged | None:
        finding = await self._verdicts.of_turn(turn.tools, turn.settings)
        verdict, nudges, room = finding.verdict, turn.state.nudges, turn.tools.room
        retries = turn.settings.checks.retries
        if verdict.outcome == "failed" and nudges["checks"] < retries:
            text = f"The checks failed: {account(finding, room)}\n\n{_MEND}"
            return await send_back(turn, "checks", verdict.reason, text)
        missing = list(missing_evidence(finding.facts)) if finding.facts else []
        # A small model is more likely to undo its fix than to write a test for it.
        may_ask = retries and not (nudges["evidence"] or verdict.objection or turn.small_window)
        if verdict.outcome == "unverified" and missing and may_ask and may_change(turn):
            text = f"The change is not verified: {account(finding, room)}\n\n{_SUPPLY}"
            return await send_back(turn, "evidence", "; ".join(missing), text)
        owes_changes = turn.state.goal.needs_changes and may_change(turn) and not verdict.commits
        if verdict.outcome == "no_changes" and owes_changes and not nudges["changes"]:
            return await send_back(turn, "changes", "no file has changed", _NOTHING_CHANGED)
        return None


class RunChecksArguments(Data):
    """Run the project's whole test suite. Prefer this to the shell: it is not run again."""


class RunChecks(Tool[RunChecksArguments]):
    """Lets the model run the checks early. If it then changes nothing, that run is the verdict."""

    name = "run_checks"
    arguments = RunChecksArguments
    timeout = None

    def __init__(self, verdicts: TurnVerdicts, settings: Callable[[], Settings]) -> None:
        self._verdicts = verdicts
        self._settings = settings

    def intent(self, args: RunChecksArguments, workspace: Workspace) -> Intent:
        return Intent("Ask for the checks")  # They are a call of their own, with its permission.

    async def run(self, args: RunChecksArguments, call: Call) -> Output:
        finding = await self._verdicts.checked(call.runtime, self._settings(), asked=True)
        outcome = finding.verdict.outcome
        text = f"{outcome.capitalize()}: {account(finding, call.room * 2 // 3, old_failures=True)}"
        return Output(text, failed=outcome == "failed")


def account(finding: Finding, room: int, old_failures: bool = False) -> str:
    """The verdict's reason, with the details behind it, in about `room` characters."""
    verdict, facts = finding.verdict, finding.facts
    said = [f"{verdict.reason}."]
    if not (facts and verdict.checks):
        return said[0]
    old = verdict.checks.still_failing if old_failures else ()
    names = list(dict.fromkeys([*verdict.checks.broken, *facts.missed, *old]))
    said.append(f"Command: {facts.command}")
    said += [f"Not passing: {', '.join(names[:TESTS_NAMED])}"] if names else []
    # The tests of a file that does not load share one error.
    details = {detail_of(name, facts.after): name for name in names[:TESTS_SHOWN]}
    details.pop("", None)
    shown = [(name, detail) for detail, name in details.items()]
    if (names and not shown) or not facts.after.complete:
        shown.append(("Output", facts.after.output))
    shown += _missing(facts)
    said += [f"{title}:\n{_clipped(text, room // len(shown))}" for title, text in shown]
    return "\n\n".join(said)


def _missing(facts: Facts) -> list[tuple[str, str]]:
    collected = facts.collected
    lists = {
        "Lines that no passing test ran": [place_of(n, facts) for n in collected.coverage.unrun],
        "New findings": list(map(problem_line, collected.problems)),
        "Wrong versions that pass": list(map(problem_line, collected.mutations.survivors)),
    }
    return [(title, text) for title, lines in lists.items() if (text := "\n".join(lines))]


def _clipped(text: str, room: int) -> str:
    """Keep a text's start and end: some runners put the cause first, and others last."""
    text = text.strip()
    return text if len(text) <= room else f"{text[: room // 3]}\n[...]\n{text[-room * 2 // 3 :]}"
