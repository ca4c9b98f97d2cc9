"""`/mcp`: shows the MCP servers, signs in to one, or restarts it."""

from dataclasses import dataclass
from importlib import import_module

from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo, Notice
from acp_server.core.frontend import User
from acp_server.core.text import code, literal
from acp_server.features.mcp.server import START_PATIENCE, McpStatus
from acp_server.features.mcp.servers import McpServers
from acp_server.session.commands import Command
from acp_server.session.extensions import ExtensionLoader
from acp_server.session.project import Project

ACTIONS = ("login", "logout", "restart")


@dataclass
class McpCommand:
    """Answers `/mcp`."""

    servers: McpServers
    project: Project
    user: User
    loader: ExtensionLoader

    def command(self) -> Command:
        hint = f"[{'|'.join(ACTIONS)} NAME]"
        about = CommandInfo("mcp", "Show the MCP servers, sign in to one or restart it", hint)
        return Command(about, self.run)

    async def run(self, arguments: str) -> str:
        if self.loader.between_turns:
            await self.loader.ask_for_trust()
            await self.loader.settle()
        if arguments:
            action, _, name = (word.strip() for word in arguments.partition(" "))
            await self._act(action, name)
        await self.servers.await_starts(self.project.settings.mcp_wait)
        return "\n".join(map(_line, self.servers.statuses())) or "No MCP server is configured."

    async def _act(self, action: str, name: str) -> None:
        if action not in ACTIONS or name not in self.servers.by_name:
            names = literal(", ".join(self.servers.by_name) or "none")
            raise UsageError(f"Use `/mcp {'|'.join(ACTIONS)} NAME`. The servers are: {names}.")
        config = self.servers.by_name[name].config
        if action != "restart":
            await run_sync(import_module, "acp_server.features.mcp.sign_in")
            from acp_server.features.mcp.sign_in import sign_in, sign_out

            async def show(url: str) -> None:
                await self.user.emit(Notice(f"To sign in to {name}, open {url}"))

            await (
                sign_in(config.settings, show) if action == "login" else sign_out(config.settings)
            )
        await self.servers.start(config).await_start(START_PATIENCE)


def _line(status: McpStatus) -> str:
    return f"- {code(status.name)}, from {literal(status.source)}: {literal(status.summary)}"
