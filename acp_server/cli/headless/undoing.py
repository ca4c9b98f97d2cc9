"""What `undo`, `redo`, `rewind` and `fork` share: finding the session, and saying what was done."""

import argparse
from collections.abc import Awaitable, Callable

from acp_server.app.host import Host
from acp_server.cli.headless.runner import run_headless
from acp_server.cli.options import add_output_flag, workspace_from
from acp_server.config import paths
from acp_server.core.errors import Parked, UsageError
from acp_server.core.events import AgentSaid
from acp_server.core.messages import new_id
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.features.undo.actions import Undoer, Unfinished
from acp_server.journal.store import Store
from acp_server.session.session import Session


def add_arguments(parser: argparse.ArgumentParser, conflicts: bool = True) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: this folder's latest session")
    parser.add_argument("--cwd", metavar="DIR", default=argparse.SUPPRESS, help="the workspace")
    add_output_flag(parser)
    if conflicts:
        parser.add_argument(
            "--on-conflict",
            choices=("ask", "keep", "overwrite"),
            default="ask",
            help="for a later change that cannot be merged (default: ask)",
        )


def carry_out(args: argparse.Namespace, act: Callable[[Undoer], Awaitable[str]]) -> int:
    async def say(host: Host, session: Session) -> Ending:
        try:
            ending = Ending(None, await act((await host.features(session)).undoer))
        except Parked as parked:
            advice = "Run it again with `--on-conflict keep` or `--on-conflict overwrite`."
            text = f"No file was changed: {parked.reason}. {advice}"
            ending = Ending(Verdict("needs_approval", parked.reason), text)
        except Unfinished as unfinished:
            ending = Ending(Verdict("error", "some files could not be written"), str(unfinished))
        await session.user.emit(AgentSaid(new_id("msg"), f"{ending.text}\n"))
        return ending

    return run_headless(args, say, args.id or _latest(args))


def _latest(args: argparse.Namespace) -> str:
    folder = workspace_from(args)
    for summary in Store(paths.sessions_dir()).summaries(folder):
        if summary.title:
            return summary.id
    raise UsageError(f"There is no session in {folder}. `acp-agent sessions` lists them.")
