"""Runs one turn from the command line, from opening the session to the exit code."""

import argparse
import signal
from collections.abc import Awaitable, Callable

import anyio

from acp_server.app.host import Host, open_host
from acp_server.cli.headless.console import Console
from acp_server.cli.options import flags_from, workspace_from
from acp_server.core.errors import SignInNeeded, UsageError
from acp_server.core.messages import Text, UserMessage
from acp_server.core.turns import Ending, Goal
from acp_server.core.verdict import Outcome
from acp_server.session.commands import SHELL
from acp_server.session.session import Session

EXIT_CODES: dict[Outcome, int] = {
    "verified": 0,
    "failed": 1,
    "needs_approval": 3,
    "unverified": 4,
    "no_changes": 5,
    "incomplete": 6,
    "truncated": 7,
    "empty": 7,
    "degenerate": 7,
    "error": 8,
    "cancelled": 130,
}

Action = Callable[[Host, Session], Awaitable[Ending]]


def run_prompt(args: argparse.Namespace, text: str, goal: Goal) -> int:
    return run_headless(args, lambda _, session: session.prompt(UserMessage((Text(text),)), goal))


def run_headless(args: argparse.Namespace, act: Action, session_id: str | None = None) -> int:
    """Run `act` in a new session, or in the stored one that is named, and return the exit code."""
    return anyio.run(_run, args, act, session_id)


async def _run(args: argparse.Namespace, act: Action, session_id: str | None) -> int:
    console = Console(args.output, getattr(args, "yes", False))
    async with open_host(flags_from(args)) as host:
        session = await _open(host, args, console, session_id)
        console.label = session.workspace.label
        host.tasks.start_soon(_cancel_on_signal, session)
        ending = await act(host, session)
        console.wants_json = session.history.turn.goal.output_schema is not None
        console.finish(session.id, ending)
        return exit_code(ending, session.history.turn.goal)


async def _open(
    host: Host, args: argparse.Namespace, console: Console, session_id: str | None
) -> Session:
    if session_id:
        here = workspace_from(args)
        moved = here if "cwd" in args else host.store.folder_for(session_id, here)
        return await host.load(session_id, lambda _: console, cwd=moved)
    try:
        return await host.create(workspace_from(args), lambda _: console)
    except SignInNeeded as error:
        raise UsageError(str(error)) from error


async def _cancel_on_signal(session: Session) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async for _ in signals:
            session.cancel()


def exit_code(ending: Ending, goal: Goal) -> int:
    if not ending.verdict:
        return 2 if ending.mistyped else 0
    need_not_change = goal.read_only or (goal.command or "").startswith(SHELL)
    if ending.verdict.outcome == "no_changes" and (need_not_change or ending.verdict.commits):
        return 0
    return 2 if isinstance(ending.error, UsageError) else EXIT_CODES[ending.verdict.outcome]
