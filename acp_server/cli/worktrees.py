"""Runs a command in a git worktree of its own, for `--worktree [NAME]`."""

import argparse
import sys
from collections.abc import Callable

import anyio

from acp_server.cli.headless.runner import EXIT_CODES
from acp_server.cli.options import workspace_from
from acp_server.core.errors import UsageError
from acp_server.core.text import inert
from acp_server.features.worktree.checkouts import how_to_go_on, open_checkout, remove_if_untouched

_COMMANDS = (None, "run", "ask", "fix", "review")


def in_worktree(args: argparse.Namespace, main: Callable[[argparse.Namespace], int]) -> int:
    if args.stdio or args.command not in _COMMANDS:
        raise UsageError(
            "--worktree is for the terminal, `run`, `ask`, `fix` and `review`. "
            "Elsewhere, open the worktree's folder, or name it with --cwd."
        )
    checkout = anyio.run(open_checkout, workspace_from(args), args.worktree)
    _say(" ".join([f"Working in {checkout.top}, on branch {checkout.branch}.", *checkout.notes]))
    args.cwd, code = checkout.workspace, None
    try:
        code = main(args)
        return code
    finally:
        # A conversation or a parked question needs its folder, and a name asks for one that lasts.
        wanted = args.worktree or not args.command or code == EXIT_CODES["needs_approval"]
        if not wanted and anyio.run(remove_if_untouched, checkout):
            _say("Nothing changed in the worktree, so it has been removed.")
        else:
            _say(how_to_go_on(checkout))


def _say(text: str) -> None:
    print(inert(text), file=sys.stderr)
