"""`acp-agent doctor`: checks the model, the settings and the tools, and suggests remedies."""

import argparse
import json
import platform
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio
import msgspec

from acp_server import __version__
from acp_server.cli.checkup import model as model_checks
from acp_server.cli.checkup import surroundings
from acp_server.cli.checkup.findings import CheckupResult, show
from acp_server.cli.checkup.user import Absent
from acp_server.cli.inspect import scratch_session
from acp_server.cli.options import add_output_flag, add_session_flags, flags_from, workspace_from
from acp_server.config import paths
from acp_server.config.loading import Flags, load_settings
from acp_server.config.settings import Settings
from acp_server.core.errors import AgentError, TurnStopped, UsageError
from acp_server.core.text import count
from acp_server.models.choice import configured_model
from acp_server.session.model_choice import ModelServers

_SET_UP = "Run `acp-agent setup`."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It sends the model three small requests, and exits with 1 if a check fails.\n\n"
        "example:\n  acp-agent doctor --output json"
    )
    add_output_flag(parser)
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    findings: list[CheckupResult] = []

    def report(finding: CheckupResult) -> None:
        findings.append(finding)
        if args.output == "text":
            show(finding)
        elif args.output == "jsonl":
            print(json.dumps(msgspec.to_builtins(finding)), flush=True)

    system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    if args.output == "text":
        print(f"acp-agent {__version__}, {system}\n", flush=True)
    anyio.run(_examine, workspace_from(args), flags_from(args), report)
    failed, warned = (sum(f.status == status for f in findings) for status in ("failed", "warning"))
    if args.output == "json":
        about = {"version": __version__, "system": system, "log": str(paths.log_file())}
        print(json.dumps({"ok": not failed, **about, "checks": msgspec.to_builtins(findings)}))
    elif args.output == "text":
        totals = f"{count(failed, 'failure')}, {count(warned, 'warning')}"
        print(f"\n{totals}. The log is {paths.log_file()}")
    return 1 if failed else 0


async def _examine(folder: Path, flags: Flags, report: Callable[[CheckupResult], None]) -> None:
    try:
        load_settings(folder, flags)
    except UsageError as error:
        return report(
            CheckupResult("settings", "failed", str(error), "Fix this, then run `doctor` again.")
        )
    async with scratch_session(folder, flags) as (host, features):
        for finding in surroundings.settings(features):
            report(finding)
        for check in (
            _model(host.models, features.project.settings),
            surroundings.tools(features.project),
            surroundings.servers(features),
        ):
            async for finding in check:
                report(finding)
    return None


async def _model(servers: ModelServers, settings: Settings) -> AsyncIterator[CheckupResult]:
    try:
        choice = configured_model(settings)
        if not choice and (found := await servers.discover(settings)):
            choice = found.choice(settings)
        if not choice:
            named = settings.model
            detail = (
                f"No server is known for {named}." if named else "None is configured or running."
            )
            yield CheckupResult("model", "failed", detail, _SET_UP)
            return
        model = await model_checks.reach(servers, choice, Absent(), settings.local_threads)
    except (AgentError, TurnStopped) as error:
        yield model_checks.failure(error)
        return
    yield model_checks.answers(model, choice)
    if choice.needs_engine:
        yield await model_checks.gpu()
    async for finding in model_checks.abilities(model):
        yield finding
