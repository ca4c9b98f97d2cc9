"""Failures that we expect. Any other exception is our bug: it fails one request and is logged."""

from typing import Literal

from acp_server.core.questions import Question
from acp_server.core.verdict import Outcome


class AgentError(Exception):
    """An expected failure. Its text tells a person the cause and, if possible, what to do."""

    def __init__(self, cause: str = "", cure: str = "") -> None:
        super().__init__(f"{cause} {cure}" if cure else cause)
        self.cause = cause
        self.cure = cure  # Given apart where `doctor` shows it on a line of its own.


class UsageError(AgentError):
    """Bad arguments or settings."""


class UnknownSession(UsageError):
    """No stored session has this id."""

    def __init__(self, session_id: str) -> None:
        super().__init__(f"There is no session {session_id!r}. `acp-agent sessions` lists them.")


class ModelError(AgentError):
    """The model server failed, and retrying did not or cannot help."""


class SignInNeeded(ModelError):
    """No model is configured, or its server refused the key."""


class ContextOverflow(ModelError):
    """The request did not fit. `window` is the real size, when the server said it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class ToolsUnsupported(ModelError):
    """The server takes no tool definitions for this model."""


ToolFailure = Literal[
    "bad_arguments",
    "not_found",
    "no_match",
    "ambiguous",
    "conflict",
    "unsupported",
    "timeout",
    "failed",
]


class ToolError(AgentError):
    """A call failed. Its text is for the model, and says what to try next."""

    def __init__(self, kind: ToolFailure, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Refused(Exception):
    """A call was stopped by the user ("rejected") or by a rule, mode or hook ("denied")."""

    def __init__(self, status: Literal["rejected", "denied"], message: str) -> None:
        super().__init__(message)
        self.status = status


class TurnStopped(Exception):
    """Ends the turn now, with this outcome."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.reason = reason


class Parked(TurnStopped):
    """Nobody answered a question. The turn ends, and can be resumed with the answer."""

    def __init__(self, question: Question, why: str) -> None:
        super().__init__("needs_approval", f"{question.about.title} awaits an answer ({why})")
        self.question = question


class OutOfSteps(TurnStopped):
    """The turn has used all the steps that `max_steps` allows."""

    def __init__(self, limit: int) -> None:
        super().__init__("incomplete", f"the limit of {limit} steps was reached (`max_steps`)")
