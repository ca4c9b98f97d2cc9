"""The command line: one module for each command, with `configure(parser)` and `main(args)`.

Invariant: only the chosen command is imported, and an expected failure is one line, never a
traceback.
"""

import argparse
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from acp_server import __version__
from acp_server.core.startup import importing

COMMANDS = {
    "run": "carry out a task, and exit with the verdict's code",
    "ask": "answer a question, changing nothing",
    "fix": "fix a failing test, in a way that small models can manage",
    "verify": "give the verdict on the working tree or a branch, with no model",
    "hook": "give Claude Code the verdict when it stops; see `setup claude-hook`",
    "review": "have a model look for defects in a change, and test what it finds",
    "demo": "watch a real model fix a small project in a temporary folder",
    "resume": "answer a parked question, or continue a session",
    "inspect": "show the instructions, skills, hooks and servers that are loaded",
    "undo": "revert the last turn's file changes",
    "redo": "restore what was last undone",
    "rewind": "go back to before a turn: files, conversation or both",
    "fork": "copy a session, to continue it in two ways",
    "sessions": "list stored sessions",
    "eval": "measure whether a model can do real work",
    "setup": "choose, try and save a model; or add the agent to an editor",
    "doctor": "check the model, the sandbox, the tests, servers and settings",
    "completion": "print a script that completes these commands in a shell",
}

USAGE_ERROR = 2
FAILURE = 8
INTERRUPTED = 130
NEEDS_UNIX = "it needs Linux or macOS. On Windows, install and run it inside WSL (`wsl --install`)."


def main() -> NoReturn:
    if sys.platform == "win32":  # Before any import that needs Unix.
        print(f"acp-agent: {NEEDS_UNIX}", file=sys.stderr)
        sys.exit(USAGE_ERROR)
    with importing():
        from acp_server.core.errors import AgentError, UsageError
        from acp_server.core.text import inert

    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may have no way to spell a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_dispatch(sys.argv[1:]))
    except AgentError as error:
        print(f"acp-agent: {inert(str(error))}", file=sys.stderr)
        sys.exit(USAGE_ERROR if isinstance(error, UsageError) else FAILURE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python complains as it flushes.
        sys.exit(FAILURE)
    except Exception as error:
        _report_bug(error)
        sys.exit(FAILURE)


def _add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"acp-agent {__version__}")


def _common_parser() -> argparse.ArgumentParser:
    from acp_server.cli.options import add_session_flags

    parser = argparse.ArgumentParser(
        prog="acp-agent",
        usage='%(prog)s [options] [COMMAND ... | "A TASK"]',
        description="A coding agent that editors start like a language server.\n"
        "With no command, it opens in this terminal.",
        epilog='examples:\n  acp-agent setup\n  acp-agent\n  acp-agent run "Make test_parse pass"',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_version(parser)
    parser.add_argument("--stdio", action="store_true", help="serve an editor over ACP")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument(
        "-c", "--continue", dest="latest", action="store_true", help="open the latest session here"
    )
    earlier.add_argument(
        "-r", "--resume", nargs="?", const="", metavar="ID", help="open a session, or pick one"
    )
    add_session_flags(parser)
    return parser


def build_parser(commands: list[str]) -> argparse.ArgumentParser:
    """Build the parser.

    Only the `commands` named get their arguments, since each needs an import.
    """
    parser = _common_parser()
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", prog=parser.prog)
    for name, summary in COMMANDS.items():
        command = choices.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=parser.formatter_class,
        )
        if name in commands:
            _add_version(command)
            import_module(f"{__name__}.{name}").configure(command)
    return parser


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    parser.exit_on_error = False
    try:
        return parser.parse_args(argv)
    except argparse.ArgumentError as error:
        if error.argument_name != "COMMAND":
            parser.error(str(error))
    return _parse_task(argv)


def _parse_task(argv: list[str]) -> argparse.Namespace:
    """Parse quoted words in a command's place as a task. A single word is more likely a typo."""
    from difflib import get_close_matches

    parser = _common_parser()
    parser.add_argument("task")
    parser.set_defaults(command=None)
    args, rest = parser.parse_known_args(argv)
    if len(args.task.split()) < 2 or args.stdio:
        near = get_close_matches(args.task, COMMANDS, 1, cutoff=0.75)
        advice = f"Did you mean `{near[0]}`?" if near else "--help lists them; a task needs quotes."
        parser.error(f"there is no command {args.task!r}. {advice}")
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def _with_bare_worktree(argv: list[str]) -> list[str]:
    """Keep `--worktree` from taking the command or the task after it for its name."""
    return [
        "--worktree=" if word == "--worktree" and (then in COMMANDS or then.split()[1:]) else word
        for word, then in zip(argv, [*argv[1:], ""], strict=False)
    ]


def _dispatch(argv: list[str]) -> int:
    with importing():
        parser = build_parser([word for word in argv if word in COMMANDS])
    args = _parse(parser, _with_bare_worktree(argv))
    if args.stdio and args.command not in (None, "setup"):  # An editor appends it to sign in.
        parser.error("--stdio takes no command")
    module = args.command or ("stdio" if args.stdio else "interactive")
    if module != "interactive" and (args.latest or args.resume is not None):
        parser.error("--continue and --resume take no command; see `acp-agent resume --help`")
    with importing():
        _start_recording(module, getattr(args, "trace", None))
        command = import_module(f"{__name__}.{module}")
    if "worktree" in args:
        from acp_server.cli.worktrees import in_worktree

        return in_worktree(args, command.main)
    code: int = command.main(args)
    return code


def _start_recording(module: str, trace: Path | None) -> None:
    from acp_server.config import logs

    logs.start_log(tracebacks=module == "stdio")  # An editor keeps the daemon's stderr as a log.
    if trace and module == "interactive":  # Its daemon, which sees both wires, writes the trace.
        logs.create_trace(trace.expanduser())
    elif trace:
        logs.start_trace(trace.expanduser().absolute())


def _report_bug(error: BaseException) -> None:
    import logging

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    logging.getLogger(__name__).exception("Unexpected %s: %s", type(error).__name__, error)
