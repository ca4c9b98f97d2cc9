"""Decides whether the runtime or the model leads a turn."""

from collections.abc import Callable
from dataclasses import dataclass

from acp_server.agent.loop import run_loop
from acp_server.agent.turn import Gate, Turn
from acp_server.core.verdict import Verdict
from acp_server.features.small_models.size import runtime_leads
from acp_server.snapshots import Snapshots


@dataclass
class Leader:
    """Carries out a turn that no command leads."""

    snapshots: Snapshots
    instructions: Callable[[Turn], str]
    on_stop: Gate  # The user's hooks, which may send the model back.

    async def lead(self, turn: Turn) -> Verdict:
        await turn.connect()
        if runtime_leads(turn):
            from acp_server.features.led.turn import LedTurn

            led = LedTurn(turn, self.snapshots, self.instructions(turn), self.on_stop)
            if verdict := await led.run():
                return verdict
        return await run_loop(turn)
