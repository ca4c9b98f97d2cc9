"""`acp-agent verify`: gives the verdict on the working tree, whoever changed it, with no model."""

import argparse
import signal
from pathlib import Path

import anyio
from msgspec.structs import replace

from acp_server.app.host import open_host
from acp_server.cli import goals, pull_requests
from acp_server.cli.headless.console import Console
from acp_server.cli.headless.runner import EXIT_CODES
from acp_server.cli.options import SETTING_FLAGS, flags_from, workspace_from
from acp_server.config.loading import Flags, load_settings
from acp_server.config.settings import Settings
from acp_server.core.events import VerdictShown
from acp_server.core.messages import new_id
from acp_server.core.questions import ALLOW, Answer, Question, Unanswered
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.session.session import Session
from acp_server.verify.expected import named_in
from acp_server.verify.plan import Subject
from acp_server.verify.wording import verdict_message


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  acp-agent verify\n  acp-agent verify --base main --output json"
    parser.add_argument(
        "--base",
        metavar="REF",
        default="HEAD",
        help="the commit to compare with; a branch means its merge base (default: HEAD)",
    )
    goals.add_expect_flag(parser)
    parser.add_argument("--accept", action="store_true", help="accept what was done to the tests")
    help_deep = "also see whether the tests catch wrong versions of the changed lines"
    parser.add_argument("--deep", action="store_true", help=help_deep)
    parser.add_argument(
        "--output",
        choices=("text", "json", "jsonl", "markdown", "github"),
        default="text",
        help="markdown: a comment for a pull request; github: annotations and a job summary",
    )
    group = parser.add_argument_group("checks", argument_default=argparse.SUPPRESS)
    group.add_argument("--check", **SETTING_FLAGS["check"])
    help_mode = "full runs the checks outside the sandbox"
    group.add_argument("--mode", choices=("auto", "full"), help=help_mode)
    group.add_argument("--trust", action="store_true", help="use all of the project's settings")
    group.add_argument("--cwd", metavar="DIR", help="the workspace (default: here)")


def main(args: argparse.Namespace) -> int:
    console = _Consenting(args.output)
    requested = named_in((), goals.expected_from(args))
    asks = Subject((), requested, accept_all=args.accept, deep=args.deep)
    folder = workspace_from(args)
    verdict = anyio.run(verdict_for, folder, flags_from(args), args.base, asks, console)
    if args.output == "markdown":
        print(pull_requests.comment(verdict))
    elif args.output == "github":
        pull_requests.report_to_github(verdict, folder)
    else:
        console.finish(None, Ending(verdict))
    return EXIT_CODES[verdict.outcome]


async def verdict_for(
    folder: Path, flags: Flags, base: str, asks: Subject, console: Console | None = None
) -> Verdict:
    """Check a folder in a session that is not kept, so that `undo` never takes it for work."""
    shown = console or _Consenting("json")
    async with open_host(flags) as host:
        session = await host.open(host.store.create(folder), lambda _: shown)
        shown.label = session.workspace.label
        verdict = Verdict("cancelled", "stopped by the user")
        try:
            with anyio.CancelScope() as scope:
                host.tasks.start_soon(_cancel_on_signal, scope)
                verifier = (await host.features(session)).verdicts.verifier
                tools, settings = session.new_turn().tools, _settings(session)
                verdict = (await verifier.of_branch(tools, settings, base, asks)).verdict
        finally:
            await host.delete(session.id)
    await shown.emit(VerdictShown(new_id("msg"), verdict, verdict_message(verdict)))
    return verdict


def _settings(session: Session) -> Settings:
    """The settings with the project's own checks, which need no trust: the user asked for them."""
    project = session.project
    own = load_settings(project.root, project.flags, lambda _: True).settings
    # Nobody is waiting to go on with a conversation, so a slow suite runs whole.
    checks = own.checks if own.checks.run == "related" else replace(own.checks, run="full")
    return replace(project.settings, check=own.check, checks=checks)


class _Consenting(Console):
    """Allows the checks, in the sandbox where there is one: running the command is the consent."""

    async def ask(self, question: Question) -> Answer | Unanswered:
        once = next((option for option in question.options if option.id == ALLOW.id), None)
        return Answer(once) if once else await super().ask(question)


async def _cancel_on_signal(scope: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async for _ in signals:
            scope.cancel()
