"""`acp-agent setup [EDITOR]`: sets up a model, or adds the agent to an editor or Claude Code."""

import argparse
from importlib import import_module

from acp_server.cli.options import SETTING_FLAGS

# Each is set up by `main(args)` in the module `setup_NAME`.
EDITORS = ("zed", "claude-hook")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n"
        "  acp-agent setup\n"
        "  acp-agent setup --base-url http://127.0.0.1:8000/v1 --model qwen3\n"
        "  acp-agent setup zed\n"
        "  acp-agent setup claude-hook"
    )
    parser.add_argument("editor", nargs="?", choices=EDITORS, help="add the agent to its settings")
    parser.add_argument("--yes", action="store_true", help="write or download without asking")
    parser.add_argument("--file", metavar="PATH", help="the editor's settings, if not the usual")
    for name in ("model", "base_url", "api"):
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, default=argparse.SUPPRESS, **SETTING_FLAGS[name])


def main(args: argparse.Namespace) -> int:
    name = (args.editor or "model").replace("-", "_")
    code: int = import_module(f"{__name__}_{name}").main(args)
    return code
