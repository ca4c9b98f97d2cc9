"""`acp-agent fix [TEST]`: fixes a failing test, in steps that small models can manage."""

import argparse

from acp_server.cli.headless.runner import run_prompt
from acp_server.cli.options import add_fix_flags, add_output_flag, add_session_flags
from acp_server.core.turns import Goal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent fix tests/test_stats.py::test_median"
    parser.add_argument(
        "test", nargs="?", default="", metavar="TEST", help="default: the first test that fails"
    )
    add_fix_flags(parser)
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    return run_prompt(args, f"/fix {args.test}".strip(), Goal(needs_changes=True))
