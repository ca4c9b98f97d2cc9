"""A workspace's language servers: started on first use, and again after a crash."""

import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.features.language_servers.installed import TSSERVER, Installed
from acp_server.features.language_servers.tsserver import TsServerClient
from acp_server.processes.running import Launch, last_words, open_process
from acp_server.workspace.listing import find_files

if TYPE_CHECKING:
    from acp_server.features.language_servers.client import LanguageClient

    Client = LanguageClient | TsServerClient

START_PATIENCE = 60  # Seconds.
MOST_STARTS = 3
MOST_OPEN = 8  # Files. An edit is also checked for what it breaks in these.

State = Literal["idle", "starting", "ready", "failed"]
Warn = Callable[[str], Awaitable[None]]


class ServerStatus(Data):
    """A language server's state, as `/lsp` shows it."""

    name: str
    command: tuple[str, ...]
    suffixes: tuple[str, ...]
    state: State
    problem: str = ""


class LanguageServer:
    """Runs one language server, and restarts it after a crash."""

    def __init__(self, installed: Installed, root: Path, tasks: TaskGroup, warn: Warn) -> None:
        self.installed = installed
        self.state: State = "failed" if installed.problem else "idle"
        self.problem = installed.problem
        self.stale = False  # Set when files may have changed behind its back.
        self._root, self._tasks, self._warn = root, tasks, warn
        self._client: Client | None = None
        self._settled = anyio.Event()
        self._in_use = anyio.Lock()
        self._scope = anyio.CancelScope()
        self._starts = 0
        self._stamps: dict[str, int] = {}

    @property
    def status(self) -> ServerStatus:
        name, server = self.installed.name, self.installed.server
        return ServerStatus(name, server.command, (*server.languages,), self.state, self.problem)

    def serves(self, path: Path) -> bool:
        return self.state != "failed" and path.suffix.lower() in self.installed.server.languages

    def start(self, launch: Callable[[], Launch]) -> None:
        if self.state == "idle":
            self.state, self._settled, self._scope = "starting", anyio.Event(), anyio.CancelScope()
            self._starts += 1
            self._tasks.start_soon(self._live, launch)

    def stop(self) -> None:
        self._scope.cancel()

    async def started(self) -> bool:
        if self.state == "starting":
            await self._settled.wait()
        return self.state == "ready"

    @asynccontextmanager
    async def client(self) -> AsyncIterator["Client"]:
        """The started server, for one user at a time, and up to date with the disk."""
        async with self._in_use:
            if not (client := self._client):
                raise ToolError("failed", self.problem or "it exited")
            if self.stale:
                await self._catch_up(client)
            for path in list(client.texts)[:-MOST_OPEN]:
                client.close(path)
            yield client

    def wrote(self, client: "Client", path: Path, existed: bool) -> None:
        """Tell the server about our own edit. It has been shown the text, which may be unsaved."""
        self._stamps |= _stamps(self._root, [os.path.relpath(path, self._root)])
        client.changed_on_disk(path, existed, path.exists())

    async def _catch_up(self, client: "Client") -> None:
        old, self._stamps = self._stamps, await self._scan()
        self.stale = False
        for name in {name for name, _ in old.items() ^ self._stamps.items()}:
            client.close(self._root / name)
            client.changed_on_disk(self._root / name, name in old, name in self._stamps)

    async def _scan(self) -> dict[str, int]:
        return await run_sync(_stamps, self._root, await find_files(self._root))

    async def _live(self, launch: Callable[[], Launch]) -> None:
        with tempfile.TemporaryFile() as log, self._scope:
            try:
                problem = await self._serve(await run_sync(launch), log.fileno())
            except ToolError as error:
                problem = str(error)
            finally:
                again = self.state == "ready" and self._starts < MOST_STARTS
                self.state, self._client = "idle" if again else "failed", None
                self._settled.set()
            said = last_words(log.fileno())
            self.problem = f"{problem}: {said}" if said else problem
            sequel = "It will restart when needed" if again else "It is not used in this session"
            await self._warn(f"Language server {self.installed.name}: {self.problem}. {sequel}.")

    async def _serve(self, launch: Launch, log: int) -> str:
        """Run the server until it ends, and return why it ended."""
        problem = "it exited"
        async with (
            open_process(launch, subprocess.PIPE, subprocess.PIPE, log) as process,
            anyio.create_task_group() as group,
        ):
            client = await run_sync(self._new_client, abandon_on_cancel=True)

            async def greet() -> None:
                nonlocal problem
                try:
                    with anyio.fail_after(START_PATIENCE):
                        self._stamps = await self._scan()
                        await client.initialize()
                except (ToolError, TimeoutError) as error:
                    problem = str(error) or f"it did not start in {START_PATIENCE} s"
                    group.cancel_scope.cancel()
                else:
                    self.state, self.problem, self._client = "ready", "", client
                    self._settled.set()

            group.start_soon(greet)
            await client.converse(process)
            group.cancel_scope.cancel()
        return problem

    def _new_client(self) -> "Client":
        if self.installed.name == TSSERVER:
            return TsServerClient()
        from acp_server.features.language_servers.client import LanguageClient

        return LanguageClient(self._root, self.installed.server)


class LanguageServers:
    """All the language servers of one workspace."""

    def __init__(self, root: Path, tasks: TaskGroup, warn: Warn) -> None:
        self.all: list[LanguageServer] = []
        self.root, self._tasks, self._warn = root, tasks, warn

    def offer(self, installed: list[Installed]) -> None:
        """Use these servers from now on. One whose settings are unchanged keeps running."""
        old, self.all = self.all, []
        for each in installed:
            same = next((server for server in old if server.installed == each), None)
            self.all.append(same or LanguageServer(each, self.root, self._tasks, self._warn))
        for server in old:
            if server not in self.all:
                server.stop()

    def files_may_have_changed(self) -> None:
        for server in self.all:
            server.stale = server.state in ("starting", "ready")


def _stamps(root: Path, names: list[str]) -> dict[str, int]:
    found = {}
    for name in names:
        with suppress(OSError):
            found[name] = os.stat(f"{root}/{name}").st_ctime_ns
    return found
