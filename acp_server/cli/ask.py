"""`acp-agent ask QUESTION`: answers a question without changing files."""

import argparse

from acp_server.cli import goals
from acp_server.cli.headless.runner import run_prompt
from acp_server.cli.options import add_output_flag, add_session_flags, words_from
from acp_server.core.turns import Goal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  acp-agent ask "Where are retries handled?"'
    parser.add_argument("question", nargs="*", metavar="QUESTION", help="or on standard input")
    goals.add_schema_flag(parser)
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    goal = Goal(read_only=True, output_schema=goals.schema_from(args))
    return run_prompt(args, words_from(args.question, "a question"), goal)
