"""Our calls under the names and arguments that Claude Code's hooks expect."""

from typing import Any

import msgspec

from acp_server.core.effects import Change, Read, Run, Start, Use
from acp_server.core.messages import Data, ToolResult
from acp_server.tools.call import Call

# Their name for each tool, and for those of its arguments that they call otherwise.
_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "shell": (
        "Bash",
        {"background": "run_in_background", "unsandboxed": "dangerouslyDisableSandbox"},
    ),
    "read_file": ("Read", {"path": "file_path"}),
    "write_file": ("Write", {"path": "file_path"}),
    "edit_file": (
        "Edit",
        {"path": "file_path", "old_text": "old_string", "new_text": "new_string"},
    ),
    "list_files": ("Glob", {}),
    "grep": ("Grep", {}),
    "web_fetch": ("WebFetch", {}),
    "web_search": ("WebSearch", {}),
    "todo": ("TodoWrite", {"items": "todos"}),
    "skill": ("Skill", {"name": "skill", "arguments": "args"}),
    "subagent": ("Agent", {"agent": "subagent_type"}),
}
_ALWAYS_GIVEN = {
    "Glob": {"pattern": "**/*"},
    "WebFetch": {"prompt": ""},
    "Agent": {"description": ""},
}
_OLD_NAMES = {"Agent": "Task"}


class ClaudeCall(Data):
    """A tool call as Claude Code would name it."""

    name: str
    input: dict[str, Any]

    def names(self, call: Call) -> set[str]:
        """Every name by which a hook's matcher may refer to the call."""
        return {self.name, _OLD_NAMES.get(self.name, self.name), call.tool.name}


def is_seen_by_file(call: Call) -> bool:
    """Whether hooks see each file as an Edit or Write: Claude Code has no patch or merge tool."""
    return call.tool.name not in _TOOLS and call.tool.kind == "edit"


def takes_input(call: Call) -> bool:
    """Whether a hook sees the call's own arguments, and so can replace them."""
    return call.tool.name in _TOOLS or any(isinstance(e, Use) for e in call.intent.effects)


def as_claude_call(call: Call) -> ClaudeCall:
    """Translate a call. A tool that Claude Code lacks is named by its effect, so guards see it."""
    ours = _given(call)
    if call.tool.name not in _TOOLS:
        match call.intent.effects:
            case (Use(tool=tool), *_):
                return ClaudeCall(tool, ours)
            case (Run(), *_):
                commands = (e.command for e in call.intent.effects if isinstance(e, Run))
                return ClaudeCall("Bash", {"command": "\n".join(commands)})
            case (Read(path=path), *_):
                return ClaudeCall("Read", {"file_path": str(path)})
        return ClaudeCall(call.tool.name, ours)
    name, renamed = _TOOLS[call.tool.name]
    if ours.get("path"):
        ours["path"] = str(call.workspace.resolve(ours["path"]))
    if name == "Bash" and "timeout" in ours:
        ours["timeout"] *= 1000
    if name == "Agent":
        ours["agent"] = next(e.names[0] for e in call.intent.effects if isinstance(e, Start))
    if name == "TodoWrite":
        ours["items"] = [item | {"content": item["text"]} for item in ours.get("items", ())]
    theirs = {renamed.get(key, key): value for key, value in ours.items() if value is not None}
    return ClaudeCall(name, _ALWAYS_GIVEN.get(name, {}) | theirs)


def as_claude_edit(change: Change) -> ClaudeCall:
    if change.before is None:
        return ClaudeCall("Write", {"file_path": change.path, "content": change.after})
    texts = {"old_string": change.before, "new_string": change.after or ""}
    return ClaudeCall("Edit", {"file_path": change.path, **texts})


def with_input(call: Call, theirs: dict[str, Any]) -> Any:
    """Translate a hook's input into the call's new arguments. Raises `ToolError` if invalid."""
    name, renamed = _TOOLS.get(call.tool.name, ("", {}))
    back = {their_key: key for key, their_key in renamed.items()}
    fillers = _ALWAYS_GIVEN.get(name, {})
    ours = {back.get(k, k): v for k, v in theirs.items() if k not in fillers or fillers[k] != v}
    if name == "Bash" and isinstance(ours.get("timeout"), int | float):
        ours["timeout"] /= 1000
    return call.tool.parse(ours)


def as_claude_response(seen: ClaudeCall, result: ToolResult) -> dict[str, Any]:
    if seen.name == "Bash":
        return {"stdout": result.text, "stderr": "", "interrupted": False}
    if seen.name in ("Edit", "Write"):
        return {"filePath": seen.input["file_path"], "success": True}
    return {"content": result.text}


def _given(call: Call) -> dict[str, Any]:
    given = msgspec.to_builtins(call.args, enc_hook=str)
    return given if isinstance(given, dict) else {}
