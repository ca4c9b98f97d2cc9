"""What a turn is asked to achieve, and how it ended."""

from typing import Any

from acp_server.core.errors import AgentError
from acp_server.core.messages import Data, Usage
from acp_server.core.questions import Question
from acp_server.core.verdict import Verdict


class Goal(Data):
    """What a turn must achieve. It is stored, so that a resumed turn has the same goal."""

    read_only: bool = False  # Runs in `plan` mode, whatever the session's mode is.
    needs_changes: bool = False  # A reply that changed nothing is sent back.
    expect: tuple[str, ...] = ()  # Tests that must pass.
    output_schema: dict[str, Any] | None = None  # A JSON Schema that the answer must fit.
    command: str | None = None  # A slash command that leads the turn in the model's place.


class Ending(Data):
    """The answer to a prompt. A slash command that starts no turn has no verdict."""

    verdict: Verdict | None
    text: str = ""  # The model's last words, or the command's.
    usage: Usage = Usage()
    question: Question | None = None  # The one that is parked.
    error: AgentError | None = None
    refused: bool = False  # By the model's provider.
    out_of_steps: bool = False
    mistyped: bool = False  # The prompt named a command that does not exist.
