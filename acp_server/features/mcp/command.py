"""A session's MCP servers, and the /mcp command."""

from importlib import import_module

from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.events import Notice
from acp_server.core.text import code, literal
from acp_server.features.mcp.server import START_PATIENCE, McpStatus
from acp_server.features.mcp.servers import McpServers
from acp_server.session.extensions import extensions_of
from acp_server.session.session import Session

ACTIONS = ("login", "logout", "restart")


def mcp_servers_of(session: Session) -> McpServers:
    """A subagent has its parent's."""
    if session.parent:
        return mcp_servers_of(session.parent)

    return session.shared(
        McpServers, lambda: McpServers(session.project, session.tasks, session.environment)
    )


def mcp_statuses(session: Session) -> list[McpStatus]:
    return mcp_servers_of(session).statuses()


async def mcp_command(session: Session, arguments: str) -> str:
    if not session.running:
        await session.prepare_trust()
        await extensions_of(session).settle()
    servers = mcp_servers_of(session)
    if arguments:
        action, _, name = (word.strip() for word in arguments.partition(" "))
        if action not in ACTIONS or name not in servers.by_name:
            names = literal(", ".join(servers.by_name) or "none")
            raise UsageError(f"Use `/mcp {'|'.join(ACTIONS)} NAME`. The servers are: {names}.")
        config = servers.by_name[name].config
        if action != "restart":
            await run_sync(import_module, "acp_server.features.mcp.sign_in")
            from acp_server.features.mcp.sign_in import sign_in, sign_out

            async def show(url: str) -> None:
                await session.user.emit(Notice(f"To sign in to {name}, open {url}"))

            await (
                sign_in(config.settings, show) if action == "login" else sign_out(config.settings)
            )
        await servers.start(config).await_start(START_PATIENCE)
    await servers.await_starts(session.settings.mcp_wait)
    return "\n".join(map(_line, servers.statuses())) or "No MCP server is configured."


def _line(status: McpStatus) -> str:
    return f"- {code(status.name)}, from {literal(status.source)}: {literal(status.summary)}"
