"""`acp-agent rewind [ID] [--to TURN]`: returns files, conversation or both to before a turn."""

import argparse

from acp_server.cli.headless import undoing
from acp_server.features.undo.actions import Undoer


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent rewind --to 2 --only files"
    undoing.add_arguments(parser)
    parser.add_argument(
        "--to", metavar="TURN", type=int, help="go to before this turn (default: list the turns)"
    )
    parser.add_argument("--only", choices=("files", "conversation"), help="default: both")


def main(args: argparse.Namespace) -> int:
    async def rewind(undoer: Undoer) -> str:
        if args.to is None:
            return await undoer.turns()
        return await undoer.rewind(args.to, args.only or "both", args.on_conflict)

    return undoing.carry_out(args, rewind)
