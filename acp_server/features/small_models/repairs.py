"""Corrects a call's name and arguments where their meaning is certain. All of it is pure.

Most misnamings are another agent's names, which the model was trained on. What cannot be fixed is
left as it is, and the runtime answers it with the tool's schema.
"""

import json
import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from acp_server.core.messages import ToolCall
from acp_server.core.patterns import lazy_pattern
from acp_server.models.text_calls.loose_json import read_whole

Schema = dict[str, Any]

# Others' names for each of ours, in lower case and without separators.
_TOOLS = {
    "read_file": "read view viewfile open openfile cat getfile fileread",
    "write_file": "write create createfile writetofile savefile filewrite",
    "edit_file": "edit replace strreplace searchreplace replaceinfile replacestringinfile fileedit",
    "list_files": "ls list listdir listdirectory glob findfiles",
    "grep": "search rg ripgrep grepsearch searchfiles searchfilecontent searchcode",
    "shell": "bash sh run exec execute terminal runcommand runshell runshellcommand executecommand "
    "execcommand executebash runterminalcmd runterminalcommand",
    "todo": "todos todowrite writetodos updatetodos updateplan",
}
_ARGUMENTS = {
    "path": "file filepath filename targetfile absolutepath relativepath dir directory dirpath "
    "folder targetdirectory",
    "content": "contents text filetext filecontent code data",
    "old_text": "old oldstring oldstr oldcontent oldcode search find",
    "new_text": "new newstring newstr newcontent newcode replace replacement",
    "command": "cmd script commandline",
    "pattern": "regex query globpattern glob searchpattern",
    "glob": "include filepattern",
    "ignore_case": "i caseinsensitive",
    "context": "c contextlines",
    "files_only": "l fileswithmatches",
    "offset": "startline linestart",
    "limit": "maxlines",
    "background": "runinbackground isbackground",
    "items": "todos tasks plan steps",
    "text": "content step task title description",
    "input": "patch",
}
_VALUES = {
    "completed": "done complete finished",
    "in_progress": "doing active started",
    "pending": "todo open notstarted",
}
_PREFIX = lazy_pattern(r"^(functions?|tools?|default_api)[.:]")


def repaired(call: ToolCall, schemas: Mapping[str, Schema]) -> ToolCall:
    """The call with its name and arguments corrected. A correct call stays exactly as it is."""
    name = tool_name(call.name, schemas)
    if not name:
        return call
    arguments = _object(call.arguments)
    if arguments is None:
        return replace(call, name=name)
    fitted = _fitted(_unwrapped(arguments, schemas[name]), schemas[name])
    text = json.dumps(_with_limit(fitted) if name == "read_file" else fitted)
    try:
        sound = json.dumps(json.loads(call.arguments)) == text
    except (ValueError, RecursionError):
        sound = False
    return replace(call, name=name, arguments=call.arguments if sound else _readable(text))


def tool_name(written: str, names: Collection[str]) -> str | None:
    if written in names:
        return written
    written = _PREFIX.sub("", written.partition("<|")[0].strip())
    on_a_server = [name for name in names if name.endswith(f"__{written}")]
    meant = _meant(written, names, _TOOLS)
    if on_a_server:
        return on_a_server[0] if len(on_a_server) == 1 and not meant else None
    return meant


def _meant(written: str, names: Collection[str], aliases: Mapping[str, str]) -> str | None:
    key = _plain(written)
    matches = [name for name in names if _plain(name) == key]
    matches = matches or [name for name in names if key in aliases.get(name, "").split()]
    return matches[0] if len(matches) == 1 else None


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _object(text: str) -> dict[str, Any] | None:
    value = read_whole(text)
    if isinstance(value, str):  # Encoded twice.
        value = read_whole(value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, dict) else None


def _unwrapped(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    for key in ("arguments", "parameters", "args", "input"):
        is_wrapper = arguments.keys() - {"name"} == {key} and key not in schema.get(
            "properties", ()
        )
        if is_wrapper and isinstance(inner := arguments[key], dict):
            return inner
    return arguments


def _with_limit(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn the last line to read into a number of lines."""
    key = next((key for key in arguments if _plain(key) in ("endline", "lineend")), "")
    first, last = arguments.get("offset", 1), arguments.get(key)
    if "limit" in arguments or not (isinstance(first, int) and isinstance(last, int)):
        return arguments
    return {k: v for k, v in arguments.items() if k != key} | {"limit": last - max(first, 1) + 1}


def _fitted(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    kinds = _kinds(schema)
    if isinstance(value, str) and kinds and "string" not in kinds:
        typed = read_whole(value)
        value = value if typed is None else typed
    if isinstance(value, dict):
        return _fitted_object(value, schema)
    if isinstance(value, list):
        return [_fitted(item, schema.get("items")) for item in value]
    if isinstance(value, str) and value not in (choices := schema.get("enum", [value])):
        return _meant(value, [c for c in choices if isinstance(c, str)], _VALUES) or value
    return value


def _kinds(schema: Schema) -> set[str]:
    kinds: set[str] = set()
    for each in schema.get("anyOf") or [schema]:
        kind = each.get("type", "string") if isinstance(each, dict) else "string"
        kinds.update(kind if isinstance(kind, list) else [kind])
    return kinds


def _fitted_object(given: dict[str, Any], schema: Schema) -> dict[str, Any]:
    fields = schema.get("properties") or {}
    free = () if schema.get("additionalProperties") else fields.keys() - given.keys()
    meant = {key: _meant(key, free, _ARGUMENTS) for key in given if key not in fields}
    claims = list(meant.values())
    fitted = {}
    for key, value in given.items():
        name = meant.get(key)
        name = name if name and claims.count(name) == 1 else key
        if name == "command" and _is_argv(value) and _kinds(fields.get(name, {})) == {"string"}:
            value = value[0] if len(value) == 1 else shlex.join(value)
        fitted[name] = _fitted(value, fields.get(name))
    return fitted


def _is_argv(value: Any) -> bool:
    """Whether a list is one command's arguments, and not several commands or shell syntax."""
    if not (value and isinstance(value, list) and all(isinstance(word, str) for word in value)):
        return False
    if len(value) == 1 or (len(value) == 3 and value[1] in ("-c", "-lc")):
        return True
    return value[1].startswith("-") and all(word == shlex.quote(word) for word in value)


def _readable(text: str) -> str:
    return json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
