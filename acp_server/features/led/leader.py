"""Decides whether the runtime or the model leads a turn."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from acp_server.agent.loop import run_loop
from acp_server.agent.turn import Gate, Turn
from acp_server.core.patterns import lazy_pattern
from acp_server.core.verdict import Verdict
from acp_server.snapshots import Snapshots

SMALL = 5e9  # Parameters.
_SIZE_IN_NAME = lazy_pattern(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)


def is_small(name: str, parameters: int | None) -> bool:
    """Whether the model is too small to steer tools, by its server's word or else by its name.

    The window says nothing of this: a large model may be served with a small one.
    """
    sizes = _SIZE_IN_NAME.findall(name.rpartition("/")[2])
    # `1m` is a window of a million tokens. No chat model has under 100 million parameters.
    named = [float(n) * (1e9 if unit in "bB" else 1e6) for n, unit in sizes]
    return (parameters or max((size for size in named if size >= 1e8), default=SMALL)) < SMALL


@dataclass
class Leader:
    """Carries out a turn that no command leads."""

    snapshots: Snapshots
    instructions: Callable[[Turn], str]
    on_stop: Gate  # The user's hooks, which may send the model back.

    async def lead(self, turn: Turn) -> Verdict:
        await turn.connect()
        small = is_small(turn.model.name, turn.model.info.parameters)
        if turn.settings.lead == "runtime" or (turn.settings.lead == "auto" and small):
            from acp_server.features.led.turn import LedTurn

            led = LedTurn(turn, self.snapshots, self.instructions(turn), self.on_stop)
            if verdict := await led.run():
                return verdict
        return await run_loop(turn)
