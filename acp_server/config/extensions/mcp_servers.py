"""Reads the MCP servers that the editor, our settings, Claude Code and Cursor define."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from acp_server.config.claude import Layer, claude_home, managed_servers_file
from acp_server.config.extensions.catalog import McpServer
from acp_server.config.extensions.mcp_variables import expanded, known_variables, with_env_file
from acp_server.config.extensions.reading import USER, CatalogReader, Owner, listed, table
from acp_server.config.extensions.variables import shown
from acp_server.config.grants import TrustRequest
from acp_server.config.json_files import parse_json
from acp_server.config.locks import barred_server
from acp_server.config.mcp import McpServerSettings
from acp_server.config.text_files import read_text
from acp_server.core.json_text import shallow
from acp_server.core.repository import main_checkout, owning_folder

EDITOR = "the editor"
_TYPES = {"streamable-http": "http", "streamablehttp": "http", "streamable_http": "http"}


class _Servers(msgspec.Struct, rename="camel"):
    """What `.claude.json` says of servers, for one project or for all."""

    mcp_servers: Any = None
    disabled_mcp_servers: Any = None
    enabled_mcpjson_servers: Any = None
    disabled_mcpjson_servers: Any = None
    enable_all_project_mcp_servers: Any = None


class _Private(_Servers):
    projects: dict[str, _Servers] = msgspec.field(default_factory=dict)


def read_mcp_servers(
    reader: CatalogReader,
    from_editor: Sequence[Mapping[str, Any]],
    configured: Mapping[str, McpServerSettings],
    layers: Sequence[Layer],
) -> None:
    """Read every source, highest priority first. The first definition of a name is used whole."""
    home = Path.home()
    _add_file(reader, managed_servers_file(), USER)
    for given in from_editor:
        add_servers(reader, {str(given.get("name")): _from_editor(given)}, EDITOR, USER)
    for name, settings in configured.items():
        _add(reader, name, settings, "config.toml", USER)
    private_file = (claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else home) / ".claude.json"
    private = reader.json(private_file, _read_private) or {}
    projects = {Path(os.path.realpath(k)): v for k, v in table(private.get("projects")).items()}
    places = dict.fromkeys([*reader.folders, main_checkout(reader.project)])
    here = [table(projects[place]) for place in places if place in projects]
    off = [name for each in here for name in listed(each.get("disabledMcpServers"))]
    for each in here:
        add_servers(reader, each.get("mcpServers"), private_file, USER, off)
    for folder in reader.folders:
        _add_shared(reader, folder / ".mcp.json", here, layers, off)
        _add_file(reader, folder / ".cursor" / "mcp.json", reader.of_project)
    add_servers(reader, private.get("mcpServers"), private_file, USER, off)
    _add_file(reader, home / ".cursor" / "mcp.json", USER)


def add_servers(
    reader: CatalogReader, entries: Any, source: Path | str, owner: Owner, off: Sequence[str] = ()
) -> None:
    if entries and not isinstance(entries, dict):
        reader.reject(source, "mcpServers", "`mcpServers` must map names to servers")
    servers = {}
    for name, entry in table(entries).items():
        try:
            settings = _settings(entry, in_cursor=Path(source).parent.name == ".cursor")
        except ValueError as error:
            reader.reject(source, name, f"MCP server {name}: {str(error).replace('`$.', '`')}")
        else:
            servers[name] = replace(settings, enabled=False) if name in off else settings
    wanted = {name: entries[name] for name, settings in servers.items() if settings.enabled}
    lines = tuple(_describe(name, servers[name], entry) for name, entry in wanted.items())
    if reader.granted(owner, TrustRequest("MCP servers", Path(source), lines, wanted)):
        for name, settings in servers.items():
            settings = with_env_file(reader, settings, entries[name].get("envFile"), source)
            _add(reader, name, settings, source, owner)


def drop_barred_servers(reader: CatalogReader, layers: Sequence[Layer]) -> None:
    """Obey the lists of allowed and denied servers. A managed file of servers bars all others."""
    managed, servers = managed_servers_file(), reader.catalog.mcp_servers
    for server in list(servers.values()):
        why = barred_server(layers, server.given_name, server.settings)
        if os.path.exists(managed) and server.source != str(managed):
            why = f"only those in {managed} may be used"
        if why:
            del servers[server.name]
            reader.skip(server.source, f"MCP server {server.name}: {why}", broken=True)


def servers_in(data: dict[str, Any]) -> Any:
    """The server entries of a file. A plugin's file may omit the `mcpServers` key around them."""
    return data.get("mcpServers", {k: v for k, v in data.items() if isinstance(v, dict)})


def _add_shared(
    reader: CatalogReader,
    path: Path,
    here: Sequence[dict[str, Any]],
    layers: Sequence[Layer],
    off: Sequence[str],
) -> None:
    """The project's .mcp.json. Only the user's own files can approve its servers."""
    entries = servers_in(reader.json(path) or {})
    own = [*here, *(layer.data for layer in layers if not layer.from_project)]
    everyone = [*here, *(layer.data for layer in layers)]
    off = [*off, *(name for d in everyone for name in listed(d.get("disabledMcpjsonServers")))]
    names = [name for data in own for name in listed(data.get("enabledMcpjsonServers"))]
    all_approved = any(data.get("enableAllProjectMcpServers") is True for data in own)
    approved = {k: entries.pop(k) for k in [*table(entries)] if all_approved or k in names}
    add_servers(reader, approved, path, USER, off)
    add_servers(reader, entries, path, reader.of_project, off)


def _add_file(reader: CatalogReader, path: Path, owner: Owner) -> None:
    add_servers(reader, servers_in(reader.json(path) or {}), path, owner)


def _add(
    reader: CatalogReader, name: str, settings: McpServerSettings, source: Path | str, owner: Owner
) -> None:
    full_name = re.sub(
        r"[^A-Za-z0-9_-]", "_", f"plugin_{owner.prefix}{name}" if owner.prefix else name
    )
    if first := reader.catalog.mcp_servers.get(full_name):
        return reader.skip(source, f"MCP server {name}: the one from {first.source} is used")
    if not settings.enabled:
        return reader.skip(source, f"MCP server {name} is turned off")
    if not (settings.url if settings.type in ("http", "sse") else settings.command or settings.url):
        return reader.reject(source, name, f"MCP server {name} needs a `command` or a `url`")
    unset: set[str] = set()
    folder = owning_folder(reader.project, Path(source))
    if source != EDITOR:  # Its values are final.
        settings = expanded(settings, known_variables(reader, folder) | owner.variables, unset)
    if unset:
        reader.reject(source, name, f"MCP server {name}: {', '.join(sorted(unset))} is not set")
    if folder != reader.project:
        settings = replace(settings, cwd=str(folder / os.path.expanduser(settings.cwd)))
    settings = replace(settings, env=owner.variables | settings.env)
    reader.catalog.mcp_servers[full_name] = McpServer(full_name, str(source), settings, name)
    return None


def _settings(entry: Any, in_cursor: bool) -> McpServerSettings:
    if not isinstance(entry, dict):
        raise ValueError("expected an object")
    given = {key: value for key, value in entry.items() if value is not None}
    kind = str(given.get("type", "")).lower()
    if kind not in ("", "stdio", "http", "sse", *_TYPES):
        raise ValueError(f"the type {kind!r} is not supported. Use stdio, http or sse")
    if "url" in given and not (kind or in_cursor):
        raise ValueError('a `url` needs a `type`: "http" or "sse"')
    oauth = table(given.get("oauth"))
    given |= {
        "type": _TYPES.get(kind, kind) or None,
        "args": [_word(value) for value in listed(given.get("args"))],
        "enabled": given.get("enabled") is not False and given.get("disabled") is not True,
        "oauth": {
            "client_id": oauth.get("clientId"),
            "callback_port": oauth.get("callbackPort"),
            "scopes": " ".join(map(str, listed(oauth.get("scopes")))).split(),
        },
    }
    given.pop("timeout", None)  # Seconds in some agents' files, milliseconds in others.
    for key in ("env", "headers"):
        if isinstance(given.get(key), dict):
            given[key] = {name: _word(v) for name, v in given[key].items() if v is not None}
    return msgspec.convert(given, McpServerSettings, strict=False)


def _word(value: Any) -> Any:
    """Turn a number or boolean into text: ports and switches are often written without quotes."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _from_editor(given: Mapping[str, Any]) -> dict[str, Any]:
    pairs = {key: map(table, listed(given.get(key))) for key in ("env", "headers")}
    return {**given, **{k: {p.get("name"): p.get("value") for p in v} for k, v in pairs.items()}}


def _describe(name: str, settings: McpServerSettings, entry: dict[str, Any]) -> str:
    extras = [shown(*pair) for pair in (settings.env | settings.headers).items()]
    extras += (f"{key} {entry[key]}" for key in ("cwd", "envFile") if entry.get(key))
    command = shlex.join([settings.command, *settings.args]) if settings.command else ""
    target = " ".join(filter(None, (command, settings.url)))
    return f"{name}: {target}" + (f" ({', '.join(extras)})" if extras else "")


def _read_private(path: Path) -> dict[str, Any]:
    """Read `.claude.json` through a cache: it also holds history, and grows to megabytes."""
    try:
        status = path.stat()
    except OSError:
        return {}
    return _read_version(path, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=1)
def _read_version(path: Path, *_version: int) -> dict[str, Any]:
    """Keep only what is about servers, and do not even build the rest."""
    text = read_text(path)
    try:
        return dict(shallow(msgspec.to_builtins(msgspec.json.decode(text, type=_Private))))
    except (ValueError, RecursionError):  # The lenient reader takes it, or names the line.
        return parse_json(text, str(path))
