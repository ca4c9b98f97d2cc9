"""`acp-agent undo [ID] [--file PATH]`: reverts the last turn's file changes."""

import argparse

from acp_server.cli.headless import undoing
from acp_server.cli.options import workspace_from


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent undo --file src/app.py"
    undoing.add_arguments(parser)
    parser.add_argument("--file", metavar="PATH", help="take back only this file or folder")


def main(args: argparse.Namespace) -> int:
    if args.file is not None:
        path = str(workspace_from(args) / args.file)
        return undoing.carry_out(args, lambda undoer: undoer.undo_file(path, args.on_conflict))
    return undoing.carry_out(args, lambda undoer: undoer.undo(args.on_conflict))
