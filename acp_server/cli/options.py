"""Flags that several commands share."""

import argparse
import sys
from pathlib import Path
from typing import Any, get_args

from acp_server.config.loading import Flags
from acp_server.config.models import Api
from acp_server.core.effects import Mode
from acp_server.core.errors import UsageError

# Each overrides the setting of the same name.
SETTING_FLAGS: dict[str, dict[str, Any]] = {
    "model": {"metavar": "NAME", "help": "the model, such as anthropic/NAME"},
    "base_url": {"metavar": "URL", "help": "the model's server, ending in /v1"},
    "api": {"choices": get_args(Api), "help": "the API that the server speaks"},
    "context_window": {"metavar": "TOKENS", "type": int, "help": "if the server reports none"},
    "mode": {"choices": get_args(Mode), "help": "what may happen without asking (default: ask)"},
    "budget": {"metavar": "DOLLARS", "type": float, "help": "ask before spending more"},
    "check": {"metavar": "COMMAND", "help": "the command that runs the tests"},
    "max_steps": {"metavar": "N", "type": int, "help": "end a turn after this many model replies"},
}
FIX_FLAGS: dict[str, dict[str, Any]] = {
    "fix_samples": {"metavar": "N", "type": int, "help": "give up after this many samples"},
    "fix_seconds": {"metavar": "N", "type": float, "help": "or after this much time"},
    "fix_seed": {"metavar": "N", "type": int, "help": "draw the same samples each time"},
}


def add_session_flags(parser: argparse.ArgumentParser) -> None:
    """Add the common flags. They have no defaults, so they work before or after the command."""
    group = parser.add_argument_group("session", argument_default=argparse.SUPPRESS)
    for name, details in SETTING_FLAGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **details)
    group.add_argument("--trust", action="store_true", help="trust the project for this run")
    group.add_argument("--trace", metavar="FILE", type=Path, help="record ACP and model traffic")
    group.add_argument("--cwd", metavar="DIR", type=Path, help="the workspace (default: here)")
    about = "work in a git worktree, made or found by this name"
    group.add_argument("--worktree", nargs="?", const="", metavar="NAME", help=about)


def add_fix_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("search", argument_default=argparse.SUPPRESS)
    for name, details in FIX_FLAGS.items():
        group.add_argument(f"--{name.removeprefix('fix_')}", dest=name, **details)


def add_output_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        choices=("text", "json", "jsonl"),
        default="text",
        help="json: one object at the end; jsonl: an object for each event",
    )


def flags_from(args: argparse.Namespace) -> Flags:
    given = {name: value for name, value in vars(args).items() if name in SETTING_FLAGS | FIX_FLAGS}
    return Flags(given, trust=getattr(args, "trust", False))


def workspace_from(args: argparse.Namespace) -> Path:
    try:
        return Path(getattr(args, "cwd", ".")).expanduser().absolute()
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists.") from error


def words_from(words: list[str], what: str) -> str:
    """Join the arguments into a prompt. With none, or with `-`, read standard input."""
    piped = words == ["-"] or (not words and not sys.stdin.isatty())
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if piped else " ".join(words)
    if not text.strip():
        raise UsageError(f"Give {what}, as an argument or on standard input.")
    return text.strip()
