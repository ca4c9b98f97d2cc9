"""Helping a small model to the right file: it invents folders, and it does not read first."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import ToolError
from acp_server.core.messages import AssistantMessage, ToolCall, ToolResult, new_id
from acp_server.core.patterns import lazy_pattern
from acp_server.models.text_calls.protocol import EXAMPLE_FILE
from acp_server.models.wire import json_object
from acp_server.source.splicing import closed_blocks

MOST_READ = 2  # Files that are read for the model at once.
_QUOTED_LINES = 3  # A shorter passage could be from anywhere.
_REPEATED = 400  # Characters of a request that are said again.
_INVENTED = lazy_pattern(r"(?:/home/user(?:name)?|/?path/to|/workspace|/project)(?:/project)?/(.+)")
_FILE_NAME = lazy_pattern(r"(?<![\w/.-])[\w/.-]+\.\w{1,8}\b")


def in_workspace(call: ToolCall, turn: Turn) -> ToolCall:
    """Correct an invented path: a missing /home/user/notes.txt is the project's notes.txt."""
    arguments = json_object(call.arguments) or {}
    path = arguments.get("path")
    if call.name not in ("read_file", "edit_file") or not isinstance(path, str):
        return call
    invented = _INVENTED.fullmatch(path)
    if not invented or any(path in asked.text for asked in turn.state.requests):
        return call
    with suppress(ToolError, OSError):
        if _file(invented[1], turn) and not turn.workspace.resolve(path).exists():
            return replace(call, arguments=json.dumps(arguments | {"path": invented[1]}))
    return call


def copies_example(call: ToolCall, turn: Turn) -> bool:
    """Whether it would create the file of the protocol's example, which nobody has asked for."""
    if not _writes_blindly(call) or _path(call) != EXAMPLE_FILE:
        return False
    wanted = any(EXAMPLE_FILE in asked.text for asked in turn.state.requests)
    return not (wanted or _file(EXAMPLE_FILE, turn))


def files_wanted(turn: Turn) -> list[Path]:
    """The workspace files that the user has named and that do not exist yet."""
    wanted = []
    for name in _named(turn):
        with suppress(ToolError, OSError):
            file = turn.workspace.resolve(name)
            wanted += [file] if turn.workspace.contains(file) and not file.exists() else []
    return wanted


def files_read(turn: Turn) -> list[Path]:
    """The files that the model has been shown, the latest first."""
    messages = turn.history.messages
    shown = {m.call_id for m in messages if isinstance(m, ToolResult) and m.status == "ok"}
    reads = [call for call in calls_made(turn) if call.name == "read_file" and call.id in shown]
    return _files(map(_path, reversed(reads)), turn)


async def files_quoted(turn: Turn) -> list[Path]:
    """The files that the user has named and has quoted, whole or in part."""
    blocks = (block for asked in turn.state.requests for block in closed_blocks(asked.text))
    passages = [_bare(block) for block in blocks if block.strip().count("\n") >= _QUOTED_LINES - 1]
    quoted = []
    for file in _files(_named(turn) if passages else (), turn):
        with suppress(ToolError, OSError):
            text = _bare(await turn.workspace.read(file) or "")
            quoted += [file] if any(passage in text for passage in passages) else []
    return quoted


async def reads_for_request(turn: Turn) -> tuple[ToolCall, ...]:
    """Calls that read the files which the user has named. Otherwise their text gets invented."""
    return _reads(_named(turn), await files_quoted(turn), turn)


async def reads_before(calls: Sequence[ToolCall], turn: Turn) -> tuple[ToolCall, ...]:
    """Calls that read the files which these calls would overwrite unseen."""
    blind = list(filter(_writes_blindly, calls))
    in_part = blind and all(call.name == "edit_file" for call in blind)
    return _reads(map(_path, blind), await files_quoted(turn) if in_part else (), turn)


def reminder(turn: Turn) -> str:
    """Repeat the request, which a small model forgets after reading a file."""
    request = turn.state.requests[-1].text.strip()
    ask = request if len(request) <= _REPEATED else request.rpartition("\n\n")[2]
    return f"Now, the request: {ask}" if len(ask) <= _REPEATED else "Now, the request above."


def _reads(paths: Iterable[object], known: Iterable[Path], turn: Turn) -> tuple[ToolCall, ...]:
    if not (files := _files(paths, turn)):
        return ()
    seen = {*known, *_files(map(_path, calls_made(turn)), turn)}
    unseen = [turn.workspace.label(file) for file in files if file not in seen]
    return tuple(
        ToolCall(new_id("call"), "read_file", json.dumps({"path": label}))
        for label in unseen[:MOST_READ]
    )


def _bare(text: str) -> str:
    return "\n".join(map(str.strip, text.strip().splitlines()))


def _named(turn: Turn) -> Iterator[str]:
    return (name for asked in turn.state.requests for name in _FILE_NAME.findall(asked.text)[:50])


def calls_made(turn: Turn) -> Iterator[ToolCall]:
    replies = (m for m in turn.history.messages if isinstance(m, AssistantMessage))
    return (call for reply in replies for call in reply.calls)


def _writes_blindly(call: ToolCall) -> bool:
    """Whether it quotes nothing of what it replaces."""
    old_text = (json_object(call.arguments) or {}).get("old_text")
    return call.name == "write_file" or (call.name == "edit_file" and old_text == "")


def _path(call: ToolCall) -> object:
    return (json_object(call.arguments) or {}).get("path")


def _files(paths: Iterable[object], turn: Turn) -> list[Path]:
    return list(dict.fromkeys(filter(None, (_file(path, turn) for path in paths))))


def _file(path: object, turn: Turn) -> Path | None:
    """The file of the workspace that this names, if there is one."""
    with suppress(ToolError, OSError):
        if isinstance(path, str) and (file := turn.workspace.resolve(path)).is_file():
            return file if turn.workspace.contains(file) else None
    return None
