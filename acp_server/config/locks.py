"""The locks in Claude Code's settings, with which an organisation limits what its people may do."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from acp_server.config.claude import Layer
from acp_server.config.mcp import McpServerSettings
from acp_server.core.messages import Data


class Locks(Data):
    """For each lock, the file that sets it, or None."""

    managed_rules_only: Path | None = None
    managed_hooks_only: Path | None = None
    sandbox_only: Path | None = None
    no_full_mode: Path | None = None  # Also set by `sandbox_only`: that mode has no sandbox.


def locks_in(layers: Sequence[Layer]) -> Locks:
    managed = [layer for layer in layers if layer.scope == "managed"]
    sandbox_only = _set_by(managed, "false", "sandbox", "allowUnsandboxedCommands")
    # Anyone may bar the mode for themselves, or for their project.
    no_bypass = _set_by(layers, "disable", "permissions", "disableBypassPermissionsMode")
    return Locks(
        _set_by(managed, "true", "allowManagedPermissionRulesOnly"),
        _set_by(managed, "true", "allowManagedHooksOnly"),
        sandbox_only,
        no_bypass or sandbox_only,
    )


def barred_server(layers: Sequence[Layer], name: str, server: McpServerSettings) -> str:
    """Why the lists of allowed and denied MCP servers bar this one. Empty if they do not."""
    for layer in layers:
        if any(_matches(entry, name, server) for entry in _entries(layer, "deniedMcpServers")):
            return f"`deniedMcpServers` in {layer.path} bars it"
    managed = [layer for layer in layers if layer.scope == "managed"]
    lists = [layer for layer in layers if layer.data.get("allowedMcpServers") is not None]
    if _set_by(managed, "true", "allowManagedMcpServersOnly"):
        lists = [layer for layer in lists if layer in managed]
    elif not all(layer.from_project for layer in lists):  # A project cannot widen another's list.
        lists = [layer for layer in lists if not layer.from_project]
    allowed = [entry for layer in lists for entry in _entries(layer, "allowedMcpServers")]
    # A name is easy to copy, so it is not enough where commands or addresses are listed.
    exact = [
        each for each in allowed if ("serverUrl" if _is_remote(server) else "serverCommand") in each
    ]
    if lists and not any(_matches(entry, name, server) for entry in exact or allowed):
        return f"it is not among the `allowedMcpServers` in {lists[0].path}"
    return ""


def _set_by(layers: Sequence[Layer], locking: str, *keys: str) -> Path | None:
    for layer in layers:
        value: Any = layer.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if str(value).lower() == locking:
            return layer.path
    return None


def _entries(layer: Layer, key: str) -> list[dict[str, Any]]:
    value = layer.data.get(key) or []
    entries = value if isinstance(value, list) else [value]
    return [each if isinstance(each, dict) else {"serverName": each} for each in entries]


def _is_remote(server: McpServerSettings) -> bool:
    return server.type in ("http", "sse") or not server.command


def _matches(entry: dict[str, Any], name: str, server: McpServerSettings) -> bool:
    if "serverUrl" in entry:
        return _is_remote(server) and _fits(str(entry["serverUrl"]), server.url)
    if "serverCommand" in entry:
        return not _is_remote(server) and entry["serverCommand"] == [server.command, *server.args]
    return entry.get("serverName") == name


def _fits(pattern: str, url: str) -> bool:
    """Match the host and the path apart, or a `*` in the host could be met in another's path."""
    scheme, _, rest = pattern.rpartition("://")
    host, slash, path = rest.partition("/")
    try:
        given = urlsplit(url)
        place = (given.hostname or "").rstrip(".") + (f":{given.port}" if given.port else "")
    except ValueError:
        return False
    target = (given.path or "/") + (f"?{given.query}" if given.query else "")
    pairs = (given.scheme, scheme.lower()), (place, host.lower()), (target, slash + path)
    return all(fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", want or "*")) for text, want in pairs)
