"""Claude Code's settings files, layer by layer."""

import os
import sys
from pathlib import Path
from typing import Any, Literal

from acp_server.config.json_files import read_json
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.repository import private_file, project_folders

Scope = Literal["managed", "local", "project", "user"]

MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


class Layer(Data):
    """One of Claude Code's settings files, parsed."""

    path: Path
    scope: Scope
    data: dict[str, Any]

    @property
    def from_project(self) -> bool:
        """Whether the project supplied it, so it needs trust. "Local" files get committed too."""
        return self.scope in ("local", "project")


class ClaudeSettings(Data):
    """All of Claude Code's settings files that apply to a project."""

    layers: tuple[Layer, ...]  # Highest priority first.
    warnings: tuple[str, ...] = ()  # One for each file that could not be read.
    broken: tuple[Path, ...] = ()  # Those files.


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def managed_servers_file() -> Path:
    return MANAGED / "managed-mcp.json"


def _managed_files() -> list[Path]:
    if not MANAGED.exists():  # The usual case, and this is asked for every tool call.
        return []
    added = sorted(MANAGED.glob("managed-settings.d/[!.]*.json"), reverse=True)
    return [*added, MANAGED / "managed-settings.json"]


def claude_settings(project: Path | None) -> ClaudeSettings:
    files: dict[Path, Scope] = dict.fromkeys(_managed_files(), "managed")
    for folder in project_folders(project) if project else ():
        files[private_file(folder, ".claude/settings.local.json")] = "local"
        files[folder / ".claude" / "settings.json"] = "project"
    files[claude_home() / "settings.json"] = "user"  # Also when the project is the home folder.
    layers, warnings, broken = [], [], []
    for path, scope in files.items():
        try:
            if data := read_json(path):
                layers.append(Layer(path, scope, data))
        except UsageError as error:
            warnings.append(f"{error} Nothing in this file applies.")
            broken.append(path)
    return ClaudeSettings(tuple(layers), tuple(warnings), tuple(broken))
