"""`acp-agent setup claude-hook`: makes the verdict Claude Code's Stop hook in this project."""

import argparse
import json
import shlex
from pathlib import Path

from acp_server.cli.other_programs import NAME, add_to_settings, own_command
from acp_server.config.json_editing import with_value
from acp_server.config.json_files import parse_json
from acp_server.core.errors import UsageError

# Not the shared file, since the command's path is this machine's. Not the user's own either: the
# hook runs a project's tests, which is for the user to allow project by project.
SETTINGS = ".claude/settings.local.json"
_TIMEOUTS = {"UserPromptSubmit": 60, "Stop": 1800}  # Seconds.


def main(args: argparse.Namespace) -> int:
    done = (
        f"When Claude Code stops after changing files, {NAME} now gives the verdict. "
        "The file holds a path of this machine, so have git ignore it."
    )
    return add_to_settings(Path(args.file or SETTINGS), with_hooks, args.yes, done)


def with_hooks(text: str, name: str) -> str:
    command = shlex.join([*own_command(), "hook"])
    hooks = parse_json(text, name).get("hooks") or {}
    for event, timeout in _TIMEOUTS.items():
        groups = hooks.get(event, []) if isinstance(hooks, dict) else None
        if not isinstance(groups, list):
            raise UsageError(f"{name}: `hooks` should be an object with a list for each event.")
        ours = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
        if ours not in groups:
            others = [group for group in groups if not _is_ours(group)]
            text = with_value(text, ("hooks", event), [*others, ours])
    return text


def _is_ours(group: object) -> bool:
    """Whether it holds only our hook, as an installation elsewhere may have written it."""
    spelled = json.dumps(group)
    ends = (f"{NAME} hook", f"{NAME}' hook", "acp-server hook", "acp_server hook")
    return spelled.count('"command":') == 1 and any(f'{end}"' in spelled for end in ends)
