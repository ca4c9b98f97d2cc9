"""The MCP servers of one session."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from anyio.abc import TaskGroup

from acp_server.config.extensions.catalog import McpServer
from acp_server.core.errors import ToolError
from acp_server.features.mcp.server import START_PATIENCE, McpStatus, RunningServer
from acp_server.features.mcp.tool import McpTool, tools_of
from acp_server.tools.tool import Output


class McpServers:
    """Starts and stops a session's MCP servers, and collects their tools."""

    def __init__(
        self,
        root: Path,
        tasks: TaskGroup,
        environment: Callable[[], dict[str, str]],
        on_change: Callable[[], Awaitable[None]],
    ) -> None:
        self.by_name: dict[str, RunningServer] = {}
        self.tools: dict[str, McpTool] = {}
        self._on_change = on_change
        self._root, self._tasks, self._environment = root, tasks, environment

    async def use(self, configs: Mapping[str, McpServer]) -> None:
        """Run exactly these servers. One whose settings are unchanged keeps running."""
        for name in [name for name, s in self.by_name.items() if configs.get(name) != s.config]:
            self.by_name.pop(name).stop()
        for name in [name for name in configs if name not in self.by_name]:
            self.start(configs[name])
        await self._changed()

    def start(self, config: McpServer) -> RunningServer:
        """Start a server, replacing any other of the same name."""
        if old := self.by_name.get(config.name):
            old.stop()
        server = RunningServer(config, self._root, self._environment, self._changed)
        self.by_name[config.name] = server
        self._tasks.start_soon(server.live)
        return server

    async def await_starts(self, patience: float) -> None:
        for server in list(self.by_name.values()):
            await server.await_start(patience)

    def statuses(self) -> list[McpStatus]:
        return [server.status for server in self.by_name.values()]

    async def call(self, name: str, arguments: dict[str, Any]) -> Output:
        """Call a tool for a hook. The user set that hook up, so no permission is needed."""
        if name not in self.tools:
            await self.await_starts(START_PATIENCE)
        if tool := next((tool for tool in self.tools.values() if tool.full_name == name), None):
            return await tool.send(arguments)
        raise ToolError("not_found", f"there is no tool {name}")

    async def _changed(self) -> None:
        self.tools = {tool.name: tool for s in self.by_name.values() for tool in tools_of(s)}
        await self._on_change()
