"""Plugins: those in the folders that the settings name, and those that Claude Code installed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from acp_server.config import paths
from acp_server.config.claude import Layer, claude_home
from acp_server.config.extensions.agents import read_agents
from acp_server.config.extensions.catalog import Plugin
from acp_server.config.extensions.hooks import add_unreadable_guard, read_hooks
from acp_server.config.extensions.mcp_servers import add_servers, servers_in
from acp_server.config.extensions.reading import CatalogReader, Owner, listed, table, with_variables
from acp_server.config.extensions.skills import command_name, read_commands, read_skills
from acp_server.config.grants import TrustRequest
from acp_server.config.settings import LanguageServerSettings, Settings
from acp_server.core.repository import main_checkout

_MANIFEST = ".claude-plugin/plugin.json"
_PARTS = (_MANIFEST, "skills", "commands", "agents", "hooks", ".mcp.json", ".lsp.json", "SKILL.md")


def read_plugins(reader: CatalogReader, settings: Settings, layers: Sequence[Layer]) -> None:
    for root, name in [*_named(reader, settings.plugins), *_installed(reader, layers)]:
        _read(reader, root, name, settings)


def _named(reader: CatalogReader, folders: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """Find the plugins in these folders. Each folder is a plugin, or contains some."""
    for folder in (reader.project / os.path.expanduser(name) for name in folders):
        candidates = [folder] if _is_plugin(folder) else sorted(folder.glob("[!.]*"))
        found = [(root, root.name) for root in candidates if _is_plugin(root)]
        if not found:
            reader.skip(folder, "`plugins` names it, but it holds no plugin", broken=True)
        yield from found


def _is_plugin(folder: Path) -> bool:
    return any(os.path.exists(folder / part) for part in _PARTS)


def _installed(reader: CatalogReader, layers: Sequence[Layer]) -> Iterator[tuple[Path, str]]:
    path = claude_home() / "plugins" / "installed_plugins.json"
    installed = table((reader.json(path) or {}).get("plugins"))
    enabled = _enabled(reader, layers, installed)
    for name in enabled.keys() - installed.keys():
        reader.skip(path, f"plugin {name} is named in settings, but is not installed")
    places = (*reader.folders, main_checkout(reader.project))
    for name, entries in installed.items():
        installs = [table(entry) for entry in listed(entries)]
        here = [i for i in installs if _real(i.get("projectPath")) in places]
        chosen = next(iter(here + [i for i in installs if not i.get("projectPath")]), {})
        root = _real(chosen.get("installPath"))
        if not root:
            reader.skip(path, f"plugin {name} is installed for another project")
        elif enabled.get(name) is False:
            reader.skip(root, f"plugin {name} is turned off")
        elif not os.path.isdir(root):
            reader.reject(path, name, f"plugin {name} is missing from {root}")
        else:
            yield root, name.partition("@")[0]


def _enabled(reader: CatalogReader, layers: Sequence[Layer], installed: Any) -> dict[str, bool]:
    """Which plugins the settings turn on or off.

    A project needs trust to overrule the user, whose plugin may be a guard.
    """
    enabled: dict[str, bool] = {}
    for layer in reversed(layers):
        said = {k: v is not False for k, v in table(layer.data.get("enabledPlugins")).items()}
        changes = (k for k, on in said.items() if k in installed and on != enabled.get(k, True))
        lines = tuple(f"{name}: {'on' if said[name] else 'off'}" for name in changes)
        if reader.granted(
            Owner(needs_trust=layer.from_project), TrustRequest("plugins", layer.path, lines)
        ):
            enabled |= said
    return enabled


def _real(path: Any) -> Path | None:
    sound = path and isinstance(path, str) and "\0" not in path
    return Path(os.path.realpath(os.path.expanduser(path))) if sound else None


def _read(reader: CatalogReader, root: Path, name: str, settings: Settings) -> None:
    manifest = reader.json(root / _MANIFEST)
    if manifest is None:
        add_unreadable_guard(reader, root / _MANIFEST)
        return
    name = command_name(str(manifest.get("name") or name))
    if first := next((each for each in reader.catalog.plugins if each.name == name), None):
        reader.skip(root, f"the name {name} is taken by {first.root}")
        return
    reader.catalog.plugins.append(Plugin(name, root, str(manifest.get("version") or "")))
    data = paths.state_dir() / "plugins" / name
    variables = {"CLAUDE_PLUGIN_ROOT": str(root), "CLAUDE_PLUGIN_DATA": str(data)}
    inside = any(path.is_relative_to(reader.folders[-1]) for path in (root, root.resolve()))
    base = reader.of_project if inside else Owner()
    owner = Owner(base.confined_to, base.needs_trust, f"{name}:", variables)

    def places(key: str) -> list[Path]:
        named = (each for each in listed(manifest.get(key)) if isinstance(each, str))
        return [Path(os.path.normpath(root / with_variables(each, variables))) for each in named]

    def tables(key: str, default: str) -> Iterator[tuple[Path, dict[str, Any] | None]]:
        for path in dict.fromkeys([root / default, *places(key)]):
            yield path, reader.json(path)
        yield from ((root / _MANIFEST, t) for t in listed(manifest.get(key)) if isinstance(t, dict))

    only_skill = [root] if os.path.isfile(root / "SKILL.md") else []
    for folder in dict.fromkeys([root / "skills", *only_skill, *places("skills")]):
        read_skills(reader, folder, owner)
    for place in places("commands") or [root / "commands"]:
        read_commands(reader, place, owner)
    for place in places("agents") or [root / "agents"]:
        read_agents(reader, place, owner, settings.models)
    for source, hooks in tables("hooks", "hooks/hooks.json"):
        _add_hooks(reader, hooks, source, owner)
    for source, servers in tables("mcpServers", ".mcp.json"):
        add_servers(reader, servers_in(servers or {}), source, owner)
    for source, servers in tables("lspServers", ".lsp.json"):
        _add_language_servers(reader, servers or {}, source, owner)
    _add_programs(reader, root / "bin", owner)


def _add_hooks(
    reader: CatalogReader, data: dict[str, Any] | None, source: Path, owner: Owner
) -> None:
    if data is None:
        add_unreadable_guard(reader, source)
    else:
        read_hooks(reader, data.get("hooks", data), source, owner)


def _add_programs(reader: CatalogReader, folder: Path, owner: Owner) -> None:
    request = TrustRequest(
        "programs on the PATH", folder, tuple(sorted(p.name for p in folder.glob("*")))
    )
    if request.lines and reader.granted(owner, request):
        reader.catalog.programs.append(folder)


def _add_language_servers(
    reader: CatalogReader, entries: dict[str, Any], source: Path, owner: Owner
) -> None:
    servers = {}
    for name, entry in ((name, table(entry)) for name, entry in entries.items()):
        words = (*listed(entry.get("command")), *listed(entry.get("args")))
        given = {
            "command": [with_variables(str(word), owner.variables) for word in words],
            "languages": entry.get("extensionToLanguage"),
            "env": table(entry.get("env")),
            "initialization_options": table(entry.get("initializationOptions")),
            "settings": table(entry.get("settings")),
        }
        try:
            servers[owner.prefix + name] = msgspec.convert(given, LanguageServerSettings)
        except msgspec.ValidationError:
            problem = "needs `command`, and `extensionToLanguage` and `env` must map text to text"
            reader.reject(source, name, f"language server {name} {problem}")
    lines = tuple(f"{name}: {' '.join(server.command)}" for name, server in servers.items())
    if reader.granted(owner, TrustRequest("language servers", source, lines, entries)):
        reader.catalog.language_servers |= servers
