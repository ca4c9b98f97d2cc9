"""A model that makes the same calls again and again is nudged, and then the user is asked.

A step is a repeat if a recent one had the same calls, the same results and the same files after it.
Polling and cycles of editing and testing change one of these, so they never count.
"""

import hashlib
import json
from collections.abc import Sequence

from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import TurnStopped
from acp_server.core.files import spelled_entry
from acp_server.core.messages import AssistantMessage, Data, Message, ToolCall, ToolResult
from acp_server.core.patterns import lazy_pattern
from acp_server.core.questions import Option, Question
from acp_server.core.views import CallView
from acp_server.models.wire import json_object

NUDGE_AT = 3  # Repeats in a row.
ASK_AT = 6
_REMEMBERED = 8  # Steps.
_NUDGE = (
    "You are repeating calls that you have made already, and their results do not change. "
    "Do something else, or stop and say what blocks you."
)
_OPTIONS = (
    Option("allow_once", "Go on", "allow_once"),
    Option("reject_once", "Stop", "reject_once"),
)
# What differs between two runs of the same thing: timings, addresses and temporary names.
_NOISE = lazy_pattern(
    r"\b\d+(\.\d+)? ?ms\b|\b\d+\.\d+ ?s(ec\w*)?\b|duration_ms:? [\d.]+|\b0x[0-9a-f]{6,}"
    r"|\bcall_[0-9a-f]{16}|\bpytest-\d+|/tmp\w{8}\b"
)


class Steps(Data, tag="steps"):
    """The turn's latest steps. It is journalled, so that a parked question is asked again."""

    taken: int = 0
    requests: int = 0  # The user's. A new one starts the count afresh.
    recent: tuple[str, ...] = ()
    repeats: int = 0

    def then(self, step: str) -> "Steps":
        repeats = self.repeats + 1 if step in self.recent else 0
        return replace(self, recent=(*self.recent, step)[-_REMEMBERED:], repeats=repeats)


async def watch_for_loops(turn: Turn) -> None:
    state = turn.state
    if not (turn.settings.guards.loops and state.reply and state.reply.calls):
        return
    steps = state.records.last(Steps)
    if not steps or steps.requests != len(state.requests):
        steps = Steps(requests=len(state.requests))
    if steps.taken != state.steps:
        step = _fingerprint(state.reply.calls, turn)
        steps = replace(steps.then(step), taken=state.steps)
        turn.journal.keep(steps)
        if steps.repeats == NUDGE_AT:
            turn.tell(_NUDGE)
    if steps.repeats >= ASK_AT:
        await _ask(turn, state.reply)
        turn.journal.keep(replace(steps, repeats=0))


def _fingerprint(calls: Sequence[ToolCall], turn: Turn) -> str:
    results = _results(turn.history.messages)
    made = sorted(_outcome(call, results.get(call.id)) for call in calls)
    changed = turn.state.changed_to(str)
    files = [(path, spelled_entry(changed[path])) for path in sorted(changed)]
    return hashlib.sha256(ascii((made, files)).encode()).hexdigest()[:8]


def _outcome(call: ToolCall, result: ToolResult | None) -> tuple[str, str, str]:
    text = _NOISE.sub("", result.text) if result else ""
    if result and result.status == "error" and text.startswith("Error ("):
        return call.name, "", text  # Other arguments that meet the very same error are no progress.
    arguments = json_object(call.arguments)
    return call.name, json.dumps(arguments, sort_keys=True) if arguments else call.arguments, text


def _results(messages: Sequence[Message]) -> dict[str, ToolResult]:
    results = {}
    for message in reversed(messages):
        if isinstance(message, AssistantMessage):
            break
        if isinstance(message, ToolResult):
            results[message.call_id] = message
    return results


async def _ask(turn: Turn, reply: AssistantMessage) -> None:
    state = turn.state
    about = CallView(f"loop_{state.id}_{state.steps}", "loop", "Go on despite the loop?", "other")
    reason = (
        f"The model's last {ASK_AT} steps repeated earlier ones, most recently with "
        f"{reply.calls[0].name}, and neither results nor files changed. It was told so."
    )
    if not state.goal.read_only:
        reason += " If it is stuck on a failing test, stop and try /fix."
    answer = await turn.user.ask(Question(about, _OPTIONS, reason))
    if answer.feedback:
        turn.tell(f"You were repeating yourself. The user says: {answer.feedback}")
    if not answer.option.allows:
        raise TurnStopped("incomplete", "the model was repeating its calls, and the user ended it")
