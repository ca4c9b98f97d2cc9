"""Tells whether a model is so small that the runtime should lead."""

import re

from acp_server.agent.turn import Turn
from acp_server.core.patterns import lazy_pattern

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


def runtime_leads(turn: Turn) -> bool:
    """Whether the runtime does all that it can in the model's place. The turn must be connected."""
    small = is_small(turn.model.name, turn.model.info.parameters)
    return turn.settings.lead == "runtime" or (turn.settings.lead == "auto" and small)
