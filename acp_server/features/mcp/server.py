"""Runs one MCP server in the background, and restarts it after a crash."""

import os
import tempfile
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

import anyio
from anyio.to_thread import run_sync

from acp_server.config.extensions.catalog import McpServer
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.text import count
from acp_server.features.mcp.offers import NeedsSignIn, Offers
from acp_server.processes.login import path_is_ready
from acp_server.processes.running import last_words
from acp_server.tools.tool import Output

if TYPE_CHECKING:
    from acp_server.features.mcp.connection import McpConnection

START_PATIENCE = 120  # Seconds. `npx` may have to download the server first.
PAUSES = (0, 1, 4)  # Before each restart, since the last call that was answered.

State = Literal["starting", "ready", "needs sign-in", "failed"]


class McpStatus(Data):
    """An MCP server's state, as `/mcp` shows it."""

    name: str
    source: str
    state: State
    problem: str = ""
    tools: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if self.state == "ready":
            return f"ready: {count(len(self.tools), 'tool')}, {count(len(self.prompts), 'prompt')}"
        return f"{self.state}: {self.problem or 'no answer yet'}"


class RunningServer:
    """One MCP server, with its connection, state and offers."""

    def __init__(
        self,
        config: McpServer,
        root: Path,
        environment: Callable[[], dict[str, str]],
        changed: Callable[[], Awaitable[None]],
    ) -> None:
        """`changed` is called whenever the server's state or offers change."""
        self.config = config
        self.state: State = "starting"
        self.problem = ""
        self.offers = Offers()  # Kept through a restart, so that the model's tools hold still.
        self._root, self._environment, self._changed = root, environment, changed
        self._connection: McpConnection | None = None
        self._launched = anyio.Event()
        self._launch_time = 0.0
        self._moved = anyio.Event()  # Set, and replaced, whenever the state changes.
        self._scope = anyio.CancelScope()
        self._crashes = 0

    @property
    def status(self) -> McpStatus:
        tools = tuple(tool.name for tool in self.offers.tools)
        prompts = tuple(prompt.name for prompt in self.offers.prompts)
        name, source = self.config.name, self.config.source
        return McpStatus(name, source, self.state, self.problem, tools, prompts)

    async def live(self) -> None:
        with self._scope:
            await run_sync(import_module, f"{__package__}.connection", abandon_on_cancel=True)
            self._launch_time = anyio.current_time()
            self._launched.set()
            pause: float | None = 0
            while pause is not None:
                await anyio.sleep(pause)
                pause = await self._run_once()

    def stop(self) -> None:
        self._scope.cancel()
        self.state, self.problem = "failed", "it was stopped"
        self._connection = None
        self._launched.set()
        self._moved.set()

    async def await_start(self, patience: float) -> None:
        """Wait until it has started, or `patience` seconds have passed since its launch.

        A server that stays silent is therefore waited for only once.
        """
        await self._launched.wait()
        with anyio.CancelScope(deadline=self._launch_time + patience):
            while self.state == "starting":
                await self._moved.wait()

    async def ask(self, request: Callable[["McpConnection"], Awaitable[Output]]) -> Output:
        """Send a request, but never twice: it may have taken effect. Raises `ToolError`."""
        name, timeout = self.config.name, self.config.settings.timeout
        with anyio.move_on_after(timeout):
            while self.state == "starting" or (self._connection and self._connection.lost):
                await self._moved.wait()
            if self.state != "ready" or not self._connection:
                raise ToolError("failed", f"MCP server {name} is not running: {self.problem}")
            try:
                output = await request(self._connection)
            except ToolError as error:
                raise ToolError(error.kind, self._without_secrets(str(error))) from error
            self._crashes = 0
            return output
        raise ToolError("timeout", f"MCP server {name} did not answer in {timeout:g} s.")

    async def _run_once(self) -> float | None:
        """Run the server once. Return the pause before a restart, or None for no restart."""
        from acp_server.features.mcp.connection import explain, root_cause

        with tempfile.TemporaryFile("w+") as log:
            try:
                cause = await self._serve(log)
            except Exception as error:  # Whatever a server does, the session goes on.
                cause = root_cause(error)
            said = last_words(log.fileno(), self._without_secrets)
        had_run = self.state == "ready" or self._crashes > 0
        self._connection = None
        self._crashes += 1
        again = had_run and self._crashes <= len(PAUSES) and not isinstance(cause, NeedsSignIn)
        if isinstance(cause, NeedsSignIn):
            await self._become("needs sign-in", f"run /mcp login {self.config.name}")
        else:
            problem = self._without_secrets(explain(cause)) + (f": {said}" if said else "")
            await self._become("starting" if again else "failed", problem)
        return PAUSES[self._crashes - 1] if again else None

    async def _serve(self, log: TextIO) -> Exception:
        """Stay connected until the connection ends, and return why it ended."""
        from acp_server.features.mcp.connection import McpConnection

        await path_is_ready()
        connection = McpConnection(self.config.settings, self._root, self._environment(), log)
        with anyio.move_on_after(START_PATIENCE) as starting:
            async with connection.opened():
                while not connection.lost:
                    self.offers, self._connection = await connection.offers(), connection
                    starting.deadline = float("inf")
                    await self._become("ready", "")
                    await connection.news.wait()
                    connection.news = anyio.Event()
                return connection.lost
        return TimeoutError(f"it did not answer in {START_PATIENCE} s")

    async def _become(self, state: State, problem: str) -> None:
        self.state, self.problem = state, problem
        self._moved.set()
        self._moved = anyio.Event()
        await self._changed()

    def _without_secrets(self, text: str) -> str:
        settings = self.config.settings
        headers = [
            part for value in settings.headers.values() for part in (value, *value.split()[1:])
        ]
        for value in sorted(
            [*settings.env.values(), *headers, settings.url], key=len, reverse=True
        ):
            if len(value) >= 6 and not os.path.exists(value):  # Short values and paths may show.
                text = text.replace(value, "[hidden]")
        return text
