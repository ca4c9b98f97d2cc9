"""Decides which language servers a session may start, and offers `/lsp`."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config.grants import TrustRequest
from acp_server.core.effects import Mode, Run
from acp_server.core.events import CommandInfo
from acp_server.core.text import code, literal
from acp_server.features.language_servers.diagnostics import ServerFinder
from acp_server.features.language_servers.installed import TSSERVER, Installed, find_installed
from acp_server.features.language_servers.servers import LanguageServers, ServerStatus
from acp_server.features.permissions.launcher import SandboxLauncher
from acp_server.policy.decisions import Allow, Policy
from acp_server.processes.running import Launch
from acp_server.session.asker import Asker
from acp_server.session.commands import Command
from acp_server.session.project import Project


class LanguageAccess:
    """Finds the installed servers, and starts only those that the project's trust allows."""

    def __init__(
        self,
        servers: LanguageServers,
        project: Project,
        user: Asker,
        tasks: TaskGroup,
        mode: Callable[[], Mode],
        policy: Callable[[], Policy],
        sandbox: SandboxLauncher,
    ) -> None:
        self.servers = servers
        self.finder = ServerFinder(servers, self._launch)
        self._project = project
        self._user = user
        self._tasks = tasks
        self._mode = mode
        self._policy = policy
        self._sandbox = sandbox

    def command(self) -> Command:
        about = CommandInfo("lsp", "Show the language servers, and allow those that need trust")
        return Command(about, self._show)

    async def look(self) -> None:
        """Find out which servers are installed or configured now."""
        project, settings = self._project, self._project.settings
        configured = project.extensions.language_servers | settings.language_servers
        installed = await run_sync(
            find_installed, project.root, configured, settings.find_language_servers
        )
        self.servers.offer(installed)
        self.servers.files_may_have_changed()
        for each in installed:
            if each.problem:
                await self._user.warn_once(f"Language server {each.name}: {each.problem}.")

    async def statuses(self) -> list[ServerStatus]:
        """The state of each server that is installed or configured. None is started."""
        await self.look()
        return [
            replace(server.status, problem="it needs trust: run /lsp to allow it")
            if server.state == "idle" and self._needs_trust(server.installed)
            else server.status
            for server in self.servers.all
        ]

    def _launch(self, installed: Installed) -> Callable[[], Launch] | None:
        server, project, root = installed.server, self._project, self.servers.root
        if root != project.root and installed.runs_project_code and self._mode() == "ask":
            return None  # In a subagent's copy, it might run edits that are not yet approved.
        if self._is_trusted(installed):
            return partial(Launch, server.command, root, project.environment() | server.env)
        if self._may_confine(installed):
            return partial(self._sandbox.for_reading, shlex.join(server.command), server.env)
        if project.trust.answer(_request(installed)) is None:
            risk = f"Language server {installed.name} would run this project's code."
            self._tasks.start_soon(self._user.warn_once, f"{risk} Run /lsp to allow it.")
        return None

    def _needs_trust(self, installed: Installed) -> bool:
        return not (self._is_trusted(installed) or self._may_confine(installed))

    def _is_trusted(self, installed: Installed) -> bool:
        """Whether a server may run outside the sandbox, as it may where a command could."""
        if not installed.runs_project_code or self._project.trust.grants(_request(installed)):
            return True
        command = Run(shlex.join(installed.server.command), unsandboxed=True)
        return isinstance(self._policy().decide("shell", command), Allow)

    def _may_confine(self, installed: Installed) -> bool:
        """Whether it can run in the sandbox unasked. tsserver needs to write nothing."""
        if installed.name != TSSERVER or self._mode() != "auto" or not self._sandbox.is_complete():
            return False
        command = Run(shlex.join(installed.server.command))
        return isinstance(self._policy().decide("shell", command), Allow)

    async def _show(self, _: str) -> str:
        await self.look()
        found = (server.installed for server in self.servers.all)
        await self._project.trust.ask(*map(_request, filter(self._needs_trust, found)))
        lines = (
            f"- {code(s.name)} ({literal(' '.join(s.suffixes))}): "
            + literal(f"{s.state}, {s.problem}" if s.problem else s.state)
            for s in await self.statuses()
        )
        return "\n".join(lines) or "No language server was found."


def _request(installed: Installed) -> TrustRequest:
    command = installed.server.command
    return TrustRequest("language servers", Path(command[0]), (shlex.join(command),))
