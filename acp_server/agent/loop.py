"""The turn loop.

Invariant: each move is read from the journal, never from a local variable, so a resumed turn just
enters the loop again. A feature joins through `Parts`, not as a branch here.
"""

from collections.abc import Sequence
from functools import partial

from acp_server.agent.streaming import ShownReply
from acp_server.agent.turn import Guard, Turn, tokens_held
from acp_server.core.errors import OutOfSteps
from acp_server.core.events import UsageShown
from acp_server.core.messages import AssistantMessage
from acp_server.core.model import Listener, Request
from acp_server.core.verdict import Verdict
from acp_server.journal.entries import Delivered


async def run_loop(turn: Turn) -> Verdict:
    """Run a turn to its verdict.

    Any other end raises: `TurnStopped`, `AgentError` or cancellation.
    """
    await turn.connect()
    while True:
        if calls := turn.history.open_calls:
            await turn.tools.run_all(calls)
        elif not turn.history.model_has_stopped:
            await _step(turn)
        elif await _passes_gates(turn):
            verdict = await turn.parts.judge(turn)
            if turn.history.model_has_stopped:  # The user may have spoken during the checks.
                return verdict


async def _step(turn: Turn) -> None:
    if turn.state.steps >= turn.settings.max_steps:
        raise OutOfSteps(turn.settings.max_steps)
    await turn.connect()
    await deliver_queued(turn)
    for prepare in turn.parts.before_step:
        await prepare(turn)
    await deliver_queued(turn)

    request = turn.request()
    with ShownReply(turn.user, turn.journal) as shown:
        reply = await _guarded(turn, turn.parts.guards, request, shown.listen)
    turn.journal.append(reply, shown.id)
    held = tokens_held(request, reply)
    await turn.user.emit(UsageShown(held, turn.model.info.window, turn.history.usage))


async def _guarded(
    turn: Turn, guards: Sequence[Guard], request: Request, listen: Listener
) -> AssistantMessage:
    if not guards:
        return await turn.model.reply(request, listen)
    return await guards[0](turn, request, listen, partial(_guarded, turn, guards[1:]))


async def deliver_queued(turn: Turn) -> None:
    """Let the features see each waiting message, and put them all into the conversation."""
    for message in turn.history.queued:  # It may grow while a hook runs.
        if message.author == "user":
            for hook in turn.parts.on_prompt:
                await hook(turn, message)
    if turn.history.queued:
        turn.journal.append(Delivered())


async def _passes_gates(turn: Turn) -> bool:
    for gate in turn.parts.gates:
        if nudge := await gate(turn):
            turn.journal.append(nudge)
            return False
    return True
