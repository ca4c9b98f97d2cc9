"""`acp-agent review [REF]`: has a model look for defects in a change, and tests its findings."""

import argparse

from acp_server.cli.headless.runner import EXIT_CODES, run_prompt
from acp_server.cli.options import add_output_flag, add_session_flags
from acp_server.core.turns import Goal
from acp_server.session.commands import OURS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n  acp-agent review\n  acp-agent review main --mode auto --output json"
    )
    about = "the commit to compare with; a branch means its merge base (default: HEAD)"
    parser.add_argument("ref", nargs="?", default="", metavar="REF", help=about)
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    code = run_prompt(args, f"/{OURS}review {args.ref}".strip(), Goal())
    return 0 if code == EXIT_CODES["no_changes"] else code
