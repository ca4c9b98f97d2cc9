"""Checks the model's answer against a JSON Schema (`--output-schema`)."""

import json
import re
from typing import Any, NoReturn

from anyio.to_thread import run_sync

from acp_server.agent.gates import send_back
from acp_server.agent.turn import Turn
from acp_server.core.errors import TurnStopped, UsageError
from acp_server.core.json_text import schema_problem
from acp_server.core.patterns import lazy_pattern
from acp_server.journal.entries import Nudged

TRIES = 3
_FENCED = lazy_pattern(r"^```(?:json)?[ \t]*\n(.*?)\n```[ \t]*$", re.DOTALL | re.MULTILINE)


def section(turn: Turn) -> str:
    schema = turn.state.goal.output_schema
    if schema is None:
        return ""
    return f"Your last reply must be only JSON that fits this schema: {json.dumps(schema)}"


async def fitting_answer(turn: Turn) -> Nudged | None:
    schema, reply = turn.state.goal.output_schema, turn.state.reply
    if schema is None or not (
        problem := await run_sync(misfit, reply.text if reply else "", schema)
    ):
        return None
    if turn.state.nudges["answer"] >= TRIES:
        raise TurnStopped("incomplete", f"the answer does not fit the schema ({problem})")
    text = f"Your answer does not fit the schema: {problem}. Send only the JSON."
    return await send_back(turn, "answer", "its answer does not fit the schema", text)


def parsed(text: str) -> Any:
    """The JSON that is the whole text, or its one fenced block. Raises `ValueError`."""
    blocks = _FENCED.findall(text)
    try:
        return json.loads(blocks[0] if len(blocks) == 1 else text, parse_constant=_no_constant)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def misfit(text: str, schema: dict[str, Any]) -> str:
    from referencing.exceptions import Unresolvable

    try:
        value = parsed(text)
    except ValueError as error:
        return f"it is not JSON: {error}"
    try:
        found = schema_problem(value, schema)
    except Unresolvable as error:
        raise UsageError(
            f"The output schema refers to {error.ref}, which it does not define."
        ) from error
    if not found:
        return ""
    place, message = found
    return f"at {place}, {message}"


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
