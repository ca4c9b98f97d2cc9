"""`acp-agent fork [ID] [--to TURN]`: copies a session and prints the new id."""

import argparse

from acp_server.cli.headless import undoing
from acp_server.config import paths
from acp_server.journal.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  acp-agent resume "$(acp-agent fork)" "Try it with a queue"'
    undoing.add_arguments(parser, conflicts=False)
    parser.add_argument("--to", metavar="TURN", type=int, help="copy only what came before this")


def main(args: argparse.Namespace) -> int:
    return undoing.carry_out(args, lambda undoer: undoer.fork(Store(paths.sessions_dir()), args.to))
