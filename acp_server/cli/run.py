"""`acp-agent run TASK`: carries out a task, and exits with the verdict's code."""

import argparse

from acp_server.cli import goals
from acp_server.cli.headless.runner import run_prompt
from acp_server.cli.options import add_output_flag, add_session_flags, words_from
from acp_server.core.turns import Goal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  acp-agent run --mode auto "Make test_parse pass"'
    parser.add_argument("task", nargs="*", metavar="TASK", help="or give it on standard input")
    goals.add_expect_flag(parser)
    goals.add_schema_flag(parser)
    goals.add_effort_flags(parser)
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    expect, schema = goals.expected_from(args), goals.schema_from(args)
    goal = Goal(needs_changes=True, expect=expect, output_schema=schema)
    return run_prompt(args, goals.prompt_from(args, words_from(args.task, "a task")), goal)
