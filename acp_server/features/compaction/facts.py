"""Gathering from the journal what must outlast a compaction."""

from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.turn import Turn
from acp_server.core.messages import Data, Message, ToolResult, UserMessage
from acp_server.core.patterns import lazy_pattern
from acp_server.core.tokens import clip
from acp_server.features.compaction.brief import BriefContents
from acp_server.journal.history import request_text
from acp_server.tools.call import Call, CallHook

TEST_OUTPUT = 900  # Characters from the end of a run, where runners sum up.
_TEST_COMMAND = lazy_pattern(
    r"(?:^|[\s/;&|(])(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|nextest"
    r"|(?:go|cargo|npm|pnpm|yarn|bun|deno|dotnet|mix|swift|zig|make|just|mvn|gradlew?|rake)"
    r"\s+(?:run\s+|build\s+)?(?:test|check)|node\s+--test|(?<=/)(?:run[_-]?)?tests?(?:\.sh)?)"
    r"(?![\w./-])"
)
_ONLY_LOOKS = lazy_pattern(r"\s*(?:ls|cat|grep|rg|find|git|which|head|tail|wc|mkdir)\s[^;&|\n]*$")


class TestsRan(Data, tag="tests_ran"):
    """The end of the output of the model's latest test run."""

    call_id: str
    text: str


def runs_tests(command: str) -> bool:
    return bool(_TEST_COMMAND.search(command)) and not _ONLY_LOOKS.match(command)


class NoteTestRuns(CallHook):
    """Records the model's own test runs. The runtime's are known from the verdict and nudges."""

    async def after(self, call: Call, result: ToolResult) -> None:
        command = call.view.command or ""
        if call.tool.name == "shell" and call.view.exit_code is not None and runs_tests(command):
            text = f"$ {clip(command, 40)}\n{result.text[-TEST_OUTPUT:]}"
            call.runtime.journal.keep(TestsRan(call.id, text))


def gather(turn: Turn, kept: Sequence[Message]) -> BriefContents:
    """Collect the facts for a brief, without the requests that are among the `kept` messages."""
    history, asked = turn.history, turn.state.requests
    visible = {request_text(m) for m in kept if isinstance(m, UserMessage) and m.author == "user"}
    edited = (turn.workspace.label(Path(path)) for path in reversed(history.changed))
    return BriefContents(
        requests=tuple(request for request in history.requests if request not in visible),
        goal=request_text(asked[0]) if asked else "",
        todos=history.todos,
        changed=tuple(dict.fromkeys(edited)),
        tests=_tests(turn),
        carried=tuple(filter(None, (carry(turn) for carry in turn.parts.carried))),
    )


def _tests(turn: Turn) -> str:
    lines = []
    if (verdict := turn.history.checked) and (checks := verdict.checks):
        failing = ", ".join((*checks.broken, *checks.still_failing))
        counts = f"{checks.command}: {checks.passed} passed, {checks.failed} failed"
        lines.append(f"After an earlier turn, {counts}. {failing}".rstrip())
    if nudge := turn.state.last_nudge:
        lines.append(f"The runtime sent you back earlier in this turn: {clip(nudge, 250)}")
    if (ran := turn.state.records.last(TestsRan)) or (
        not lines and (ran := turn.history.records.last(TestsRan))
    ):
        lines.append(ran.text)
    return "\n".join(lines)
