"""The ways to sign in that an editor is offered."""

import os
import sys

from acp_server.acp.params import Capabilities
from acp_server.acp.rpc import Json
from acp_server.config import paths
from acp_server.models.chatgpt import LABEL

CHATGPT = {
    "id": "chatgpt",
    "name": LABEL,
    "description": "Use your ChatGPT Plus or Pro plan. A browser opens.",
}
_SET_UP = {
    "id": "setup",
    "name": "Set up a model",
    "description": "Pick a model, give its key and try it.",
}


def methods(can: Capabilities) -> list[Json]:
    settings = {
        "id": "settings",
        "name": "Use my settings",
        "description": f"Name a model in {paths.user_config_file()}, then pick this.",
    }
    if can.terminal_auth:  # The editor appends `args` to the command that started us.
        return [_SET_UP | {"type": "terminal", "args": ["setup"]}, CHATGPT, settings]
    if can.command_auth:
        return [_SET_UP | {"_meta": {"terminal-auth": _whole_command()}}, CHATGPT, settings]
    return [settings, CHATGPT]


def _whole_command() -> Json:
    """Describe the setup command in full, with the variables that locate our settings.

    The editor's terminal lacks our environment, and setup has to write where we read.
    """
    places = ("ACP_AGENT_HOME", "XDG_CONFIG_HOME", "PYTHONPATH")
    return {
        "label": "acp-agent setup",
        "command": sys.executable,
        "args": ["-P", "-m", "acp_server", "--stdio", "setup"],
        "env": {name: os.environ[name] for name in places if name in os.environ},
    }
