"""Checks the settings, the sandbox, the test command and the servers.

No check runs the project's code or asks for trust.
"""

import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.app.wiring import Wiring
from acp_server.cli.checkup.findings import CheckupResult, Status
from acp_server.cli.inspect import MCP_PATIENCE
from acp_server.config import paths
from acp_server.config.loading import load_settings
from acp_server.sandbox.support import sandbox_support
from acp_server.session.project import Project
from acp_server.verify.discovery import discover

_SHELL_WORDS = {"cd", "source", ".", "export", "set", "exec", "for", "if"}


def settings(features: Wiring) -> Iterator[CheckupResult]:
    project = features.project
    file = paths.user_config_file()
    problems = [*load_settings(project.root, project.flags).warnings]
    problems += features.rules.book.warnings
    problems += (str(each) for each in project.extensions.skipped if each.broken)
    for problem in problems:
        yield CheckupResult(
            "settings", "warning", problem, "Fix or remove it; it is ignored for now."
        )
    if not problems:
        yield CheckupResult(
            "settings", "ok", f"{file} is valid." if file.exists() else "The defaults are in use."
        )
    if not all(map(project.trust.grants, project.trust_requests())):
        detail = "This project is not trusted, so some of what it configures is left out."
        yield CheckupResult(
            "trust", "warning", detail, "Trust it when a session asks, or use --trust."
        )


async def tools(project: Project) -> AsyncIterator[CheckupResult]:
    support = await run_sync(sandbox_support, project.settings.sandbox.backend)
    detail = support.describe().removesuffix(support.cure).strip()
    yield CheckupResult("sandbox", "warning" if support.problem else "ok", detail, support.cure)
    if not shutil.which("git"):
        yield CheckupResult("git", "failed", "Undo and test comparisons need git.", "Install git.")
    for finding in await run_sync(lambda: list(checks(project))):
        yield finding


def checks(project: Project) -> Iterator[CheckupResult]:
    root = project.root
    suites = discover(root, configured=project.settings.check).suites
    if not suites:
        cure = "Set `check` to the command that runs them."
        yield CheckupResult(
            "check command", "warning", "No tests were found to verify work with.", cure
        )
    for suite in suites:
        detail = suite.command + (f", in {suite.folder}" if suite.folder else "")
        if program := _missing_program(suite.command, root / suite.folder):
            cure = f"Install {program}, or set `check` to another command."
            yield CheckupResult(
                "check command", "failed", f"{detail}: {program} was not found.", cure
            )
        else:
            yield CheckupResult("check command", "ok", f"{detail} (not run; /verify runs it).")


async def servers(features: Wiring) -> AsyncIterator[CheckupResult]:
    await features.mcp_servers.await_starts(max(MCP_PATIENCE, features.project.settings.mcp_wait))
    for mcp in features.mcp_servers.statuses():
        cures: dict[str, tuple[Status, str]] = {
            "ready": ("ok", ""),
            "needs sign-in": ("warning", f"Run `/mcp login {mcp.name}` in a session."),
        }
        status, cure = cures.get(mcp.state, ("failed", f"Fix its entry in {mcp.source}."))
        yield CheckupResult("MCP server", status, f"{mcp.name}, {mcp.summary}", cure)
    if not features.mcp_servers.statuses():
        yield CheckupResult("MCP server", "ok", "None is configured.")
    found = await features.languages.statuses()
    for server in found:
        cure = f"Install it, or fix [language_servers.{server.name}]. `/lsp` shows more."
        if server.problem:
            yield CheckupResult(
                "language server", "warning", f"{server.name}: {server.problem}", cure
            )
        else:
            files = " ".join(server.suffixes)
            yield CheckupResult(
                "language server", "ok", f"{server.name}, for {files} (not started)."
            )
    if not found:
        yield CheckupResult("language server", "ok", "None was found. The agent works without one.")


def _missing_program(command: str, folder: Path) -> str | None:
    """Return the command's program if it is not installed. Only a plain name or path is checked."""
    with suppress(ValueError, StopIteration):
        program = next(word for word in shlex.split(command) if not re.match(r"\w+=", word))
        if re.fullmatch(r"[\w./ +-]+", program) and program not in _SHELL_WORDS:
            place = os.path.join(folder, program) if "/" in program else program
            return None if shutil.which(place) else program
    return None
