"""Decides a run's outcome. A run that was stopped is never counted as one that failed."""

from acp_server.core.messages import AssistantMessage
from acp_server.evaluation.driving import AgentRun
from acp_server.evaluation.grading import Grade
from acp_server.evaluation.results import Outcome
from acp_server.features.guards.repetition import Repetition

_STOPS: dict[str | None, Outcome] = {
    "needs_approval": "needs_approval",
    "truncated": "truncated",
    "empty": "empty",
    "degenerate": "degenerate",
}


def outcome_of(
    turn: AgentRun, last: AssistantMessage | None, grade: Grade | None
) -> tuple[Outcome, str]:
    """Returns the run's outcome, and the reason for it.

    `last` is the model's last reply, and `grade` is None if there was no change to grade. Only the
    grade can make a pass. The agent's own words can only say why it stopped.
    """
    if grade and grade.outcome == "passed":
        return "passed", grade.reason
    if stopped := _stopped(turn) or (not turn.verdict and _bad_reply(turn, last, bool(grade))):
        return stopped
    return (grade.outcome, grade.reason) if grade else ("no_changes", "no code was changed")


def _stopped(turn: AgentRun) -> tuple[Outcome, str] | None:
    if turn.cut:
        return "timeout", turn.cut
    if turn.error:
        return "error", turn.error
    if turn.verdict in _STOPS:
        return _STOPS[turn.verdict], turn.why
    if turn.unanswered:
        return "needs_approval", "the agent asked a question that could not be answered with allow"
    if turn.stop == "max_turn_requests":
        return "timeout", "the limit of steps was reached"
    if turn.stop == "max_tokens":
        return "truncated", "the reply was cut off"
    if turn.stop == "cancelled":
        return "error", "the agent cancelled its own turn"
    return None


def _bad_reply(
    turn: AgentRun, last: AssistantMessage | None, wrote: bool
) -> tuple[Outcome, str] | None:
    """Detects a last reply that repeats itself, was cut off or is empty.

    Other agents end their turn normally after such a reply, so we have to look at it.
    """
    if last and _goes_in_circles(last.reasoning + last.text):
        return "degenerate", "the reply kept repeating itself"
    if last and last.finish == "length":
        return "truncated", "the reply was cut off"
    silent = not any(e.text.strip() for e in turn.entries if e.kind in ("agent", "tool"))
    if not wrote and (not (last.text.strip() or last.calls) if last else silent):
        return "empty", "the reply was empty"
    return None


def _goes_in_circles(text: str) -> bool:
    watch = Repetition("text")
    return any(watch.feed(text[start : start + 64]) for start in range(0, len(text), 64))
