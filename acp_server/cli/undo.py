"""`acp-agent undo [ID]`: reverts the last turn's file changes."""

import argparse

from acp_server.cli.headless import undoing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent undo"
    undoing.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    return undoing.carry_out(args, lambda undoer: undoer.undo(args.on_conflict))
