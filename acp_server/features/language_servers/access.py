"""Language servers: the errors that an edit adds, navigation, and the outline that needs none."""

import shlex
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config.grants import TrustRequest
from acp_server.core.effects import Run
from acp_server.core.events import CommandInfo
from acp_server.core.text import code, literal
from acp_server.features.language_servers.diagnostics import AddedErrors, ServerFinder
from acp_server.features.language_servers.installed import Installed, find_installed
from acp_server.features.language_servers.navigation import FindDefinition, FindReferences
from acp_server.features.language_servers.servers import LanguageServers, ServerStatus
from acp_server.policy.decisions import Allow
from acp_server.processes.running import Launch
from acp_server.session.commands import Command
from acp_server.session.extensions import extensions_of
from acp_server.session.session import Session
from acp_server.tools.outline import Outline


def install(session: Session) -> None:
    servers = _servers(session)
    finder = ServerFinder(servers, partial(_launch, session))
    session.parts.add_tools(Outline(), FindDefinition(finder), FindReferences(finder))
    session.parts.call_hooks.append(AddedErrors(finder))
    session.before_turn.append(partial(_look, session))
    about = CommandInfo("lsp", "Show the language servers, and allow those that need trust")
    session.commands.add(Command(about, partial(_show, session)))


async def language_server_statuses(session: Session) -> list[ServerStatus]:
    """Of those that are installed or configured. None is started."""
    await _look(session)
    return [
        replace(server.status, problem="it needs trust, which /lsp gives")
        if server.state == "idle" and _needs_trust(session, server.installed)
        else server.status
        for server in _servers(session).all
    ]


def _servers(session: Session) -> LanguageServers:
    root = session.workspace.root
    if session.parent and session.parent.workspace.root == root:
        return _servers(session.parent)
    return session.shared(
        LanguageServers, lambda: LanguageServers(root, session.tasks, session.warn_once)
    )


async def _look(session: Session) -> None:
    settings = session.settings
    configured = extensions_of(session).current.language_servers | settings.language_servers
    installed = await run_sync(
        find_installed, session.project, configured, settings.find_language_servers
    )
    _servers(session).offer(installed)
    _servers(session).files_may_have_changed()
    for each in installed:
        if each.problem:
            await session.warn_once(f"Language server {each.name}: {each.problem}.")


def _launch(session: Session, installed: Installed) -> Launch | None:
    server = installed.server
    in_copy = session.workspace.root != session.project
    if in_copy and installed.runs_project_code and session.mode() == "ask":
        return None  # It might run edits that the user has yet to approve.
    if not _needs_trust(session, installed):
        return Launch(server.command, session.workspace.root, session.environment() | server.env)
    if session.trust.answer(_want(installed)) is None:
        advice = f"Language server {installed.name} would run this project's code. /lsp allows it."
        session.tasks.start_soon(session.warn_once, advice)
    return None


def _needs_trust(session: Session, installed: Installed) -> bool:
    """A server runs outside the sandbox. That needs no trust where a command could do so too."""
    if not installed.runs_project_code or session.trust.grants(_want(installed)):
        return False
    command = Run(shlex.join(installed.server.command), unsandboxed=True)
    return not isinstance(session.policy().decide("shell", command), Allow)


def _want(installed: Installed) -> TrustRequest:
    command = installed.server.command
    return TrustRequest("language servers", Path(command[0]), (shlex.join(command),))


async def _show(session: Session, _: str) -> str:
    await _look(session)
    found = (server.installed for server in _servers(session).all)
    await session.trust.ask(*(_want(each) for each in found if _needs_trust(session, each)))
    lines = (
        f"- {code(s.name)} ({literal(' '.join(s.suffixes))}): "
        + literal(f"{s.state}, {s.problem}" if s.problem else s.state)
        for s in await language_server_statuses(session)
    )
    return "\n".join(lines) or "No language server was found."
