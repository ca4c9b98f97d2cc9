"""MCP servers: their tools for the model, and their prompts as slash commands."""

from collections.abc import Callable
from functools import partial
from typing import Any

from acp_server.agent.turn import Turn
from acp_server.core.errors import ToolError, UsageError
from acp_server.core.events import CommandInfo, Notice
from acp_server.core.frontend import User
from acp_server.core.messages import UserMessage
from acp_server.core.model import Request
from acp_server.core.text import one_line
from acp_server.core.tokens import request_tokens
from acp_server.features.mcp.offers import RemotePrompt
from acp_server.features.mcp.server import RunningServer
from acp_server.features.mcp.servers import McpServers
from acp_server.features.mcp.tool import LONGEST_DESCRIPTION, McpTool, ResourceTool, full_name
from acp_server.features.skills.text import split_arguments
from acp_server.journal.entries import Queued, Withdrawn
from acp_server.session.commands import Commands
from acp_server.session.project import Project
from acp_server.session.prompt_commands import PromptCommands
from acp_server.tools.tool import Tool

WINDOW_SHARE = 0.1  # Beyond it, or beyond either limit below, the model finds the tools by search.
MOST_TOKENS = 20_000
MOST_TOOLS = 80  # Some providers take no more than 128 in all.


class Mcp:
    """Keeps a session's tools and commands in step with what its MCP servers offer."""

    def __init__(
        self,
        servers: McpServers,
        project: Project,
        user: User,
        tools: dict[str, Tool[Any]],
        commands: Commands,
        running_turn: Callable[[], Turn | None],
    ) -> None:
        self.servers = servers
        self.commands = PromptCommands(commands)
        self._project = project
        self._user = user
        self._tools = tools
        self._running_turn = running_turn
        self._offered: dict[str, McpTool] = {}
        self._told: dict[str, str] = {}  # The last trouble of each server that the user heard of.

    async def start_servers(self) -> None:
        await self.servers.use(self._project.extensions.mcp_servers)

    async def await_servers(self) -> None:
        await self.servers.await_starts(self._project.settings.mcp_wait)
        await self._report()

    async def register_tools(self) -> None:
        for name in self._offered:
            del self._tools[name]
        self._offered = dict(self.servers.tools)
        self._tools.update(self._offered)

    async def offer_tools(self, turn: Turn) -> None:
        await self.register_tools()
        tools = [tool for tool in self._offered.values() if not isinstance(tool, ResourceTool)]
        tokens = request_tokens(Request("", (), tuple(tool.spec for tool in tools)))
        room = min(turn.model.info.window * WINDOW_SHARE, MOST_TOKENS)
        for tool in tools:
            tool.on_demand = tool.plentiful = tokens > room or len(tools) > MOST_TOOLS

    def section(self, turn: Turn) -> str:
        if turn.small_window or not self._offered:
            return ""
        usable = (self._offered.get(spec.name) for spec in turn.tools.specs())
        return "\n".join(
            f'<mcp_server name="{server.config.name}">\n{text}\n</mcp_server>'
            for server in dict.fromkeys(tool.server for tool in usable if tool)
            if (text := server.offers.instructions.strip()[:LONGEST_DESCRIPTION])
        )

    async def changed(self) -> None:
        await self.commands.offer(
            {
                _command(server, prompt): partial(_expand, server, prompt)
                for server in self.servers.by_name.values()
                for prompt in server.offers.prompts
            }
        )
        if self._running_turn():  # Otherwise it waits for a turn, when somebody is looking.
            await self._report()

    async def _report(self) -> None:
        for name, server in list(self.servers.by_name.items()):
            trouble, told = _trouble(server), self._told.get(name, "")
            self._told[name] = trouble
            if trouble and trouble != told:
                await self._user.emit(Notice(f"MCP server {name} {trouble}", "warning"))
            elif told and not trouble:
                await self._user.emit(Notice(f"MCP server {name} is ready."))


def _trouble(server: RunningServer) -> str:
    problem = server.problem.rstrip(".")
    if server.state == "failed":
        return f"failed: {problem}. Run `/mcp restart {server.config.name}` to try again."
    if server.state == "needs sign-in":
        return f"needs you to sign in: {problem}"
    if server.state == "starting" and problem:
        return f"stopped, and is being restarted: {problem}."
    return (
        "has not answered yet. Its tools will be added when it does."
        if server.state == "starting"
        else ""
    )


def _command(server: RunningServer, prompt: RemotePrompt) -> CommandInfo:
    hint = " ".join(name if name in prompt.required else f"[{name}]" for name in prompt.arguments)
    name = full_name(server.config.name, prompt.name)
    return CommandInfo(name, one_line(prompt.description, 200), hint)


async def _expand(server: RunningServer, prompt: RemotePrompt, turn: Turn, typed: str) -> str:
    try:
        arguments = prompt_arguments(prompt, typed)
        output = await server.ask(lambda connection: connection.prompt(prompt.name, arguments))
    except ToolError as error:
        turn.journal.append(Withdrawn())
        command = _command(server, prompt)
        raise UsageError(f"/{command.name} {command.hint}: {error}") from error
    if output.images:
        turn.journal.append(Queued(UserMessage(output.images, "runtime")))
    return output.text


def prompt_arguments(prompt: RemotePrompt, typed: str) -> dict[str, str]:
    """Parse a prompt's arguments, by `name=value` or in order. The last takes all words left."""
    named, loose = {}, []
    for word in split_arguments(typed):
        name, equals, value = word.partition("=")
        if equals and name in prompt.arguments:
            named[name] = value
        else:
            loose.append(word)
    left = [name for name in prompt.arguments if name not in named]
    if len(loose) > len(left) > 0:
        loose[len(left) - 1 :] = [" ".join(loose[len(left) - 1 :])]
    named |= zip(left, loose, strict=False)
    if missing := [name for name in prompt.required if name not in named]:
        raise ToolError("bad_arguments", f"it needs {', '.join(missing)}")
    return named
