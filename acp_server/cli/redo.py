"""`acp-agent redo [ID]`: restores what was last undone."""

import argparse

from acp_server.cli.headless import undoing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent redo"
    undoing.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    return undoing.carry_out(args, lambda undoer: undoer.redo(args.on_conflict))
