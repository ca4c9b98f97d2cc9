"""Turns code that a small model only showed in its reply into an edit.

It is the commonest way for one to get nowhere, and telling it how to save the code does not help:
it gives the same reply again. So where the user has ordered a change, and the code can belong to
only one file, it is proposed as an edit of that file.
"""

import json
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.gates import may_change
from acp_server.agent.turn import Turn
from acp_server.core.errors import ToolError
from acp_server.core.messages import AssistantMessage, ToolCall, new_id
from acp_server.core.patterns import lazy_pattern
from acp_server.features.small_models.files import (
    calls_made,
    files_quoted,
    files_read,
    files_wanted,
)
from acp_server.source.functions import functions_in
from acp_server.source.splicing import closed_blocks, without_block
from acp_server.tools.function_edits import with_functions
from acp_server.verify.roles import is_test

MOST_FILES = 5
# A sentence that opens with one of these words, and is no question.
_ORDER = lazy_pattern(
    r"(?im)(^|[.!] +)(please )?"
    r"(add|change|correct|create|fix|implement|make|mend|repair|rewrite|update|write) [^?\n]*$"
)


async def with_shown_edit(reply: AssistantMessage, turn: Turn) -> AssistantMessage:
    if not (turn.small_window and (blocks := closed_blocks(reply.text)) and _change_is_due(turn)):
        return reply
    files = dict.fromkeys([*files_wanted(turn), *await files_quoted(turn), *files_read(turn)])
    fitting = [edit for f in list(files)[:MOST_FILES] if (edit := await _edit(f, blocks, turn))]
    if len(fitting) != 1:
        return reply
    call = ToolCall(new_id("call"), "edit_file", json.dumps(fitting[0]))
    if (call.name, call.arguments) in ((each.name, each.arguments) for each in calls_made(turn)):
        return reply  # To send a refused edit again is to insist, which only the model may do.
    # A model that sees its code twice in a reply goes on to write everything twice.
    return replace(reply, text=without_block(reply.text, fitting[0]["new_text"]), calls=(call,))


def _change_is_due(turn: Turn) -> bool:
    ordered = any(_ORDER.search(asked.text) for asked in turn.state.requests[-1:])
    able = "edit_file" in turn.tools.tools and may_change(turn)
    return ordered and able and not turn.changed()


async def _edit(file: Path, blocks: list[str], turn: Turn) -> dict[str, str] | None:
    try:
        name, source = turn.workspace.label(file), await turn.workspace.read(file)
    except (ToolError, OSError):
        return None
    if source and is_test(name):  # A failing test is often read, and seldom the thing to change.
        return None
    for block in blocks:
        if await run_sync(_belongs, name, source, block):
            return {"path": name, "old_text": "", "new_text": block}
    return None


def _belongs(name: str, source: str | None, block: str) -> bool:
    """Whether it holds functions for a new file, or new versions of a file's own."""
    if source is None:
        return bool(functions_in(name, block))
    try:
        return bool(with_functions(name, source, block))
    except ToolError:
        return False
