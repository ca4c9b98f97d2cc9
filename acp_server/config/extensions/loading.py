"""Where everything is looked for, and which of two things with one name wins."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acp_server.config import paths
from acp_server.config.claude import Layer, claude_home, claude_settings
from acp_server.config.extensions.agents import read_agents
from acp_server.config.extensions.catalog import Catalog
from acp_server.config.extensions.hooks import read_hooks
from acp_server.config.extensions.instructions import read_instructions
from acp_server.config.extensions.mcp_servers import drop_barred_servers, read_mcp_servers
from acp_server.config.extensions.plugins import read_plugins
from acp_server.config.extensions.reading import USER, CatalogReader
from acp_server.config.extensions.skills import read_commands, read_skills
from acp_server.config.extensions.variables import read_variables
from acp_server.config.locks import locks_in
from acp_server.config.settings import Settings

_FOLDERS = (".acp-agent", ".claude", ".agents", ".cursor")


def load_catalog(
    reader: CatalogReader, settings: Settings, editors_servers: Sequence[Mapping[str, Any]] = ()
) -> Catalog:
    """Read all extensions into a catalog. It blocks: call it in a thread."""
    home = Path.home()
    users = (paths.config_dir(), claude_home(), home / ".agents", home / ".cursor")
    personal = [(folder, USER) for folder in users]
    shared = [(at / name, reader.of_project) for at in reader.folders for name in _FOLDERS]
    claude = claude_settings(reader.project)
    layers = claude.layers
    for warning in claude.warnings:  # The rules' reader tells the user.
        reader.skip(*warning.partition(": ")[::2])

    # As in Claude Code, the user's skill beats the project's, but the project's agent wins.
    for folder, owner in personal + shared:
        read_skills(reader, folder / "skills", owner)
    for folder, owner in personal + shared:
        read_commands(reader, folder / "commands", owner)
    for folder, owner in shared + personal:
        read_agents(reader, folder / "agents", owner, settings.models)
    read_instructions(reader)
    read_variables(reader, layers)
    read_mcp_servers(reader, editors_servers, settings.mcp_servers, layers)
    read_plugins(reader, settings, layers)
    drop_barred_servers(reader, layers)
    _read_settings_hooks(reader, layers)
    return reader.catalog


def _read_settings_hooks(reader: CatalogReader, layers: Sequence[Layer]) -> None:
    """Read the hooks in Claude Code's settings files.

    A project can turn off its own hooks, but not the user's. Managed hooks cannot be turned off.
    """
    off = [layer for layer in layers if layer.data.get("disableAllHooks") is True]
    all_off = any(not layer.from_project for layer in off)
    if locked := locks_in(layers).managed_hooks_only:
        for hook in reader.catalog.hooks:
            reader.skip(hook.source, f"{locked} allows only managed hooks", broken=True)
    if all_off or locked:
        reader.catalog.hooks.clear()
    for layer in layers:
        if layer.scope != "managed" and locked:
            if layer.data.get("hooks"):
                reader.skip(layer.path, f"{locked} allows only managed hooks", broken=True)
        elif layer.scope != "managed" and (all_off or (off and layer.from_project)):
            reader.skip(layer.path, f"hooks are turned off in {off[-1].path}")
        else:
            owner = reader.of_project if layer.from_project else USER
            read_hooks(reader, layer.data.get("hooks"), layer.path, owner)
