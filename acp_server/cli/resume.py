"""`acp-agent resume ID`: answers a parked question, or continues a session with a new prompt."""

import argparse

from acp_server.app.host import Host
from acp_server.cli import goals
from acp_server.cli.headless.runner import run_headless
from acp_server.cli.options import add_output_flag, add_session_flags, words_from
from acp_server.core.errors import UsageError
from acp_server.core.messages import Text, UserMessage
from acp_server.core.questions import Answer, Question
from acp_server.core.turns import Ending, Goal
from acp_server.session.session import Session


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n"
        "  acp-agent resume 3f9c2a71b0de --approve\n"
        '  acp-agent resume 3f9c2a71b0de "Now add a test"'
    )
    parser.add_argument("id", metavar="ID", help="from `acp-agent sessions`")
    parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="a new request")
    answers = parser.add_mutually_exclusive_group()
    answers.add_argument("--approve", action="store_true", help="allow the parked request, once")
    answers.add_argument("--reject", action="store_true", help="refuse the parked request")
    answers.add_argument("--option", metavar="NAME", help="pick one of the question's options")
    parser.add_argument("--feedback", metavar="TEXT", default="", help="explain your answer")
    goals.add_expect_flag(parser)
    goals.add_schema_flag(parser)
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    answering = args.approve or args.reject or args.option
    if answering and args.prompt:
        raise UsageError("Give an answer or a new prompt. To explain an answer, use --feedback.")
    prompt = words_from(args.prompt, "a prompt") if args.prompt else None
    expect, schema = goals.expected_from(args), goals.schema_from(args)
    if not prompt and (expect or schema is not None):
        raise UsageError("--expect and --output-schema need a prompt: a parked turn keeps its own.")

    async def go_on(_: Host, session: Session) -> Ending:
        turn = session.history.turn
        if prompt:
            # A conversation that began with `ask` stays read-only until a mode is named.
            read_only = turn.goal.read_only and "mode" not in args
            goal = Goal(read_only=read_only, expect=expect, output_schema=schema)
            return await session.prompt(UserMessage((Text(prompt),)), goal)
        return await session.resume(_answer(turn.parked, args) if turn.parked else None)

    return run_headless(args, go_on, args.id)


def _answer(question: Question, args: argparse.Namespace) -> Answer | None:
    if not (args.approve or args.reject or args.option):
        return None
    kind = "allow_once" if args.approve else "reject_once"
    for option in question.options:
        if option.id == args.option if args.option else option.kind == kind:
            return Answer(option, feedback=args.feedback)
    names = ", ".join(option.id for option in question.options)
    raise UsageError(f"This question has no such answer. Use --option with one of: {names}.")
