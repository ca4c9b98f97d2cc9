"""`acp-agent` with no command: starts the daemon and opens the terminal interface."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import anyio

from acp_server.acp import rpc
from acp_server.cli.options import flags_from, workspace_from
from acp_server.core.errors import AgentError, SignInNeeded, UsageError
from acp_server.processes.running import Launch
from acp_server.terminal.client import Client, connect
from acp_server.terminal.conversation import Note


def main(args: argparse.Namespace) -> int:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        raise UsageError(
            "The interface needs a terminal. A script uses `acp-agent run TASK`, and an editor "
            "`acp-agent --stdio`. `acp-agent --help` lists the commands."
        )
    cwd = workspace_from(args)
    if not cwd.is_dir():
        raise UsageError(f"The workspace {cwd} is not a folder.")
    first = "\n\n".join(filter(None, [getattr(args, "task", ""), _piped_task()]))
    if args.resume == "":
        if first:
            raise UsageError("With a task, --resume needs the session's id.")
        first = "/resume"
    try:
        return anyio.run(_run, args, cwd, first)
    except SignInNeeded:
        from acp_server.cli import setup_model

        print("Welcome. acp-agent needs a model to work with.")
        if (warnings := setup_model.set_up(args)) is None:
            return setup_model.FAILED
        return anyio.run(_run, args, cwd, first, warnings)


def _piped_task() -> str:
    if sys.stdin.isatty():
        return ""
    task = sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()
    terminal = os.open(os.ttyname(sys.stdout.fileno()), os.O_RDWR)  # For the keys from here on.
    os.dup2(terminal, 0)
    os.close(terminal)
    return task


async def _run(
    args: argparse.Namespace, cwd: Path, first: str, warnings: Sequence[str] = ()
) -> int:
    # The daemon writes the log itself, and on its stderr it would spoil the screen.
    async with connect(_daemon(args, cwd), cwd, subprocess.DEVNULL) as client:
        await _open(client, args)
        for warning in warnings:  # The interface is about to cover what the set-up printed.
            client.add(Note(warning, "warning"))
        from acp_server.terminal.app import TerminalApp

        app = TerminalApp(client, first)
        await app.run_async()
    if client.conversation.title:
        print(f"To continue: acp-agent --resume {client.session_id}")
    return app.return_code or 0


async def _open(client: Client, args: argparse.Namespace) -> None:
    try:
        session_id = args.resume
        if args.latest:
            if not (stored := await client.sessions()):
                raise UsageError("This workspace has no session to continue. Run `acp-agent`.")
            session_id = stored[0]["sessionId"]
        await client.open(session_id)
    except rpc.RpcError as error:
        kinds = {rpc.AUTH_REQUIRED: SignInNeeded, rpc.INTERNAL_ERROR: AgentError}
        raise kinds.get(error.code, UsageError)(str(error)) from error


def _daemon(args: argparse.Namespace, cwd: Path) -> Launch:
    flags = flags_from(args)
    words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.settings.items()]
    words += ["--trust"] if flags.trust else []
    words += [f"--trace={args.trace.expanduser().absolute()}"] if "trace" in args else []
    command = (sys.executable, "-P", "-m", "acp_server", "--stdio", *words)
    return Launch(command, cwd, dict(os.environ))
