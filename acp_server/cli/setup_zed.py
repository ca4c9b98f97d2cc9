"""`acp-agent setup zed`: adds the agent to Zed's settings."""

import argparse
import os
import sys
from pathlib import Path

from acp_server.config.json_editing import with_value
from acp_server.config.json_files import parse_json
from acp_server.core.effects import Change
from acp_server.core.errors import UsageError
from acp_server.core.text import inert
from acp_server.workspace import disk
from acp_server.workspace.encoding import Document

NAME = "acp-agent"
DECLINED = 1
NOBODY_TO_ASK = 3  # As for a parked turn.


def main(args: argparse.Namespace) -> int:
    # Resolved, so that a link into a dotfiles repository stays a link.
    path = (Path(args.file).expanduser() if args.file else settings_file()).resolve()
    file = disk.load(path)
    before = file.text if file else ""
    after = with_agent(before, str(path), own_command())
    if after == before:
        print(f"{path} has {NAME} already.")
        return 0
    disk.check_writable(path)
    print(inert(Change(str(path), file.text if file else None, after).diff(str(path).lstrip("/"))))
    if not args.yes and not sys.stdin.isatty():
        print("Nothing was changed: there is no terminal to ask on. Add --yes to write this.")
        return NOBODY_TO_ASK
    if not args.yes and not _agrees():
        print("Nothing was changed.")
        return DECLINED
    disk.store(path, (file or Document()).encode(after), file.data if file else None)
    print(f"Done. In Zed's agent panel, press + and pick {NAME}.")
    return 0


def settings_file() -> Path:
    """Return the path of Zed's settings. On macOS, Zed always uses ~/.config."""
    folder = os.environ.get("XDG_CONFIG_HOME") if sys.platform != "darwin" else None
    return Path(folder or Path.home() / ".config") / "zed" / "settings.json"


def own_command() -> list[str]:
    """Return the command that starts this program, by its full path.

    Zed, started from the desktop, may not have this shell's PATH.
    """
    script = Path(sys.argv[0])
    if script.name in (NAME, "acp-server"):
        return [str(script.absolute())]
    return [sys.executable, "-P", "-m", "acp_server"]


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


def _agrees() -> bool:
    try:
        return input("Write this? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
