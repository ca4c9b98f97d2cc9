"""Gates: what sends the model back to work when it stops.

Invariant: a gate goes by facts, never by what the reply claims, and gives up after a few tries.
"""

from acp_server.agent.turn import Turn
from acp_server.core.events import Notice
from acp_server.journal.entries import Nudged

# APIs deliver a nudge in the user's role, and a model would let it outrank the real request.
FROM_RUNTIME = "[From the runtime, not the user]"


async def send_back(turn: Turn, gate: str, why: str, text: str) -> Nudged:
    """Nudge the model, and show the user `why`, or it would seem to continue for no reason."""
    await turn.user.emit(Notice(f"Sending the model back: {why}."))
    return Nudged(gate, f"{FROM_RUNTIME} {text}")


def may_change(turn: Turn) -> bool:
    """Whether to expect edits: not in plan mode, or after a refusal, which explains their lack."""
    refused = any(not answer.option.allows for answer in turn.state.answers.values())
    return turn.mode() != "plan" and not refused
