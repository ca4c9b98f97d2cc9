"""`acp-agent setup zed`: adds the agent to Zed's settings."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from acp_server.cli.other_programs import NAME, add_to_settings, own_command
from acp_server.config.json_editing import with_value
from acp_server.config.json_files import parse_json
from acp_server.core.errors import UsageError


def main(args: argparse.Namespace) -> int:
    path, edit = Path(args.file or settings_file()), partial(with_agent, command=own_command())
    return add_to_settings(path, edit, args.yes, f"In Zed's agent panel, press + and pick {NAME}.")


def settings_file() -> Path:
    """Return the path of Zed's settings. On macOS, Zed always uses ~/.config."""
    folder = os.environ.get("XDG_CONFIG_HOME") if sys.platform != "darwin" else None
    return Path(folder or Path.home() / ".config") / "zed" / "settings.json"


def with_agent(text: str, name: str, command: list[str]) -> str:
    """Add the agent to the settings.

    An existing entry keeps its other settings, and the flags after `--stdio`.
    """
    servers = parse_json(text, name).get("agent_servers") or {}
    if not isinstance(servers, dict):
        raise UsageError(f"{name}: `agent_servers` should be an object, in braces.")
    entry = {"type": "custom", "command": command[0], "args": [*command[1:], "--stdio"]}
    known = servers.get(NAME)
    if not isinstance(known, dict):
        return with_value(text, ("agent_servers", NAME), entry)
    theirs = known.get("args")
    if isinstance(theirs, list) and "--stdio" in theirs:
        entry["args"] = [*command[1:], *theirs[theirs.index("--stdio") :]]
    for key, value in reversed(entry.items()):
        text = with_value(text, ("agent_servers", NAME, key), value)
    return text
