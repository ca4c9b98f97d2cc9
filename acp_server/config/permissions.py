"""The lists of rules in every settings file, ours and Claude Code's."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp_server.config.claude import Layer, claude_settings
from acp_server.config.grants import TrustRequest
from acp_server.config.spelling import nearest
from acp_server.config.text_files import read_text
from acp_server.core.effects import Mode
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern

_MODES: dict[str, Mode] = {
    "plan": "plan",
    "default": "ask",
    "manual": "ask",
    "dontAsk": "ask",
    "acceptEdits": "auto",
    "auto": "auto",
    "bypassPermissions": "full",
}
_LISTS = ("allow", "ask", "deny", "additionalDirectories")
_PERMISSION_KEYS = (*_LISTS, "defaultMode", "disableBypassPermissionsMode", "disableAutoMode")
# Of Claude Code's many keys, those whose loss would lift a protection.
_GUARDING_KEYS = (
    *("permissions", "hooks", "sandbox", "allowedMcpServers", "deniedMcpServers"),
    *("allowManagedPermissionRulesOnly", "allowManagedHooksOnly", "allowManagedMcpServersOnly"),
)
_RESTRICTS = lazy_pattern(
    r"(?i)\b(deny|ask|PreToolUse|allowManaged\w+|disableBypass\w+|allowUnsandboxedCommands)\b"
)


class RuleFile(Data):
    """The permission rules of one settings file."""

    path: Path
    anchor: Path | None = None  # Where `/x` is, if not at the workspace.
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    directories: tuple[str, ...] = ()
    mode: Mode | None = None
    want: TrustRequest | None = None  # Until it is granted, only `ask` and `deny` count.
    # What may have held deny or ask rules but cannot be read, as text. It must not fail open.
    lost: str = ""
    scope: str = "user"  # Or "project", or "managed".

    def counts(self, trusts: Callable[[TrustRequest], bool]) -> bool:
        return self.want is None or trusts(self.want)

    def line_of(self, rule: str) -> int | None:
        with suppress(UsageError):
            text = read_text(self.path)
            for spelled in (json.dumps(rule, ensure_ascii=False), f"'{rule}'"):
                if spelled in text:
                    return text.count("\n", 0, text.index(spelled)) + 1
        return None


def claude_rule_files(project: Path | None) -> tuple[list[RuleFile], list[str]]:
    """Read Claude Code's rule files, highest priority first, and warn of what cannot be used."""
    settings = claude_settings(project)
    warnings = list(settings.warnings)
    files = [RuleFile(path, lost=_lost_with(path)) for path in settings.broken]
    for layer in settings.layers:
        for key, meant in _mistyped(layer.data):
            files.append(RuleFile(layer.path, lost=lost_under(key, layer.data[key])))
            warnings.append(f"{layer.path}: `{key}` is ignored. Did you mean `{meant}`?")
        table = layer.data.get("permissions") or {}
        if isinstance(table, dict):
            files.append(_rule_file(layer, table))
            warnings += (f"{layer.path}: {problem}" for problem in _problems(layer, table))
        else:
            files.append(RuleFile(layer.path, lost=str(table)))
            warnings.append(f"{layer.path}: `permissions` is not an object, so no rule applies.")
    return files, warnings


def lost_under(key: str, value: object) -> str:
    """What a key that is no setting holds, if that looks like a restriction."""
    text = f"{key} {value}"
    return text if value and _RESTRICTS.search(text) else ""


def _mistyped(data: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key in data:
        if key in ("allow", "ask", "deny"):
            yield key, f"permissions.{key}"
        elif key not in _GUARDING_KEYS and (meant := nearest(key, _GUARDING_KEYS, 0.88)):
            yield key, meant


def _rule_file(layer: Layer, table: dict[str, Any]) -> RuleFile:
    allow, ask, deny, directories = (_strings(table.get(name)) for name in _LISTS)
    mode = _MODES.get(str(table.get("defaultMode")))
    lost = " ".join(str(value) for name, value in table.items() if _is_lost(name, value))
    if not layer.from_project:
        lists = allow, ask, deny, directories
        return RuleFile(layer.path, layer.path.parent, *lists, mode, None, lost, layer.scope)
    # A project's "default" says nothing, and must not lift the user's own plan mode.
    mode = mode if mode in ("plan", "auto") else None
    lines = [f"allow {rule}" for rule in allow] + [f"work in {name}" for name in directories]
    lines += ["start in auto mode"] if mode == "auto" else []
    request = TrustRequest("permissions", layer.path, tuple(lines)) if lines else None
    return RuleFile(layer.path, None, allow, ask, deny, directories, mode, request, lost, "project")


def _lost_with(path: Path) -> str:
    try:
        text = read_text(path)
    except UsageError:
        return "Read"  # Nothing is known of it, so it may have held any rule.
    return text if _RESTRICTS.search(text) else ""


def _is_lost(name: str, value: object) -> bool:
    restricts = nearest(name, _PERMISSION_KEYS) in ("ask", "deny")
    return restricts and bool(value) and (name not in _LISTS or not _is_text(value))


def _is_text(value: object) -> bool:
    return len(_strings(value)) == (len(value) if isinstance(value, list) else 1)


def _strings(value: object) -> tuple[str, ...]:
    """The strings in a list of rules. A single rule without brackets is accepted too."""
    items = value if isinstance(value, list) else [value]
    return tuple(item for item in items if isinstance(item, str) and "\0" not in item)


def _problems(layer: Layer, table: dict[str, Any]) -> Iterator[str]:
    for name in _LISTS:
        if not _is_text(table.get(name) or []):
            yield f"`permissions.{name}` holds something that is not text, which is ignored."
    for name in (name for name in table if name not in _PERMISSION_KEYS):
        meant = nearest(name, _PERMISSION_KEYS)
        yield f"`permissions.{name}` is ignored." + (f" Write `{meant}`." if meant else "")
    mode = table.get("defaultMode")
    if mode is not None and str(mode) not in _MODES:
        yield f"`defaultMode` {mode!r} is ignored. Use one of: {', '.join(_MODES)}."
    elif mode == "bypassPermissions" and layer.from_project:
        yield "`bypassPermissions` is ignored: it counts only in your own settings."
