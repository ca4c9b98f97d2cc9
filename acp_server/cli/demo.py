"""`acp-agent demo`: runs `fix`, and then a request in plain words, on a copy of a small project.

The bug and the request are prepared; the code is not.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from acp_server.cli.headless.runner import EXIT_CODES, run_prompt
from acp_server.cli.options import add_fix_flags, add_output_flag, add_session_flags
from acp_server.core.errors import UsageError
from acp_server.core.turns import Goal

# Its files end in .txt, so that no tool takes them for part of this package.
PROJECT = Path(__file__).with_name("demo_project")
REQUEST = "Add a function mode(values) that returns the most common value, and write a test for it."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent demo --yes"
    parser.add_argument(
        "--yes", action="store_true", help="approve the download, the tests and the edit"
    )
    add_fix_flags(parser)
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    if "cwd" in args:
        raise UsageError("`demo` makes a folder of its own. For your project, use `acp-agent fix`.")
    args.cwd = Path(tempfile.mkdtemp(prefix="acp-agent-demo-"))
    for file in PROJECT.glob("*.txt"):
        (args.cwd / file.stem).write_bytes(file.read_bytes())
    vars(args).setdefault("mode", "ask")
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    args.check = f"{python} -m unittest"  # Not a check that the settings name for other projects.
    print(f"A small project with a failing test is now in {args.cwd}.", file=sys.stderr)
    code = run_prompt(args, "/fix", Goal(needs_changes=True))
    if code == 0 and args.output == "text":  # A script expects one result.
        print(f"\nNow a request in plain words: {REQUEST}", file=sys.stderr)
        code = run_prompt(args, REQUEST, Goal(needs_changes=True))
        code = 0 if code == EXIT_CODES["unverified"] else code  # It was done, and says its doubts.
    if code == 0:
        print("\nNext, in a project of yours: acp-agent fix [TEST], or run TASK", file=sys.stderr)
    return code
