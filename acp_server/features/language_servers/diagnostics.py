"""Puts the errors that an edit adds, as a language server sees them, into the edit's result."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from acp_server.core.effects import Change, Run
from acp_server.core.errors import ToolError
from acp_server.core.messages import ToolResult
from acp_server.core.text import count, one_line
from acp_server.features.language_servers.findings import ServerError, added_errors
from acp_server.features.language_servers.installed import Installed
from acp_server.features.language_servers.servers import LanguageServer, LanguageServers
from acp_server.processes.running import Launch
from acp_server.tools.call import Call, CallHook

if TYPE_CHECKING:
    from acp_server.features.language_servers.servers import Client

PATIENCE = 20  # Seconds that an edit waits, also for its server to start.
MOST_SHOWN = 10
MOST_TIMEOUTS = 2  # In a row. After them, edits wait only briefly, until the server answers again.
BRIEF_PATIENCE = 2

# How to start a server, or None if it may not start. Making the `Launch` may block.
Starter = Callable[[Installed], Callable[[], Launch] | None]


class ServerFinder:
    """Finds the language server for a file, and starts it if needed."""

    def __init__(self, servers: LanguageServers, starter: Starter) -> None:
        self.servers = servers
        self._starter = starter

    def wake(self, path: Path) -> LanguageServer | None:
        """The file's server, started if need be. It may not be ready yet."""
        for server in self.servers.all if path.is_relative_to(self.servers.root) else ():
            if not server.serves(path):
                continue
            if server.state == "idle" and (launch := self._starter(server.installed)):
                server.start(launch)
            if server.state != "idle":
                return server
        return None

    async def ready(self, path: Path) -> LanguageServer | None:
        """The first of the file's servers that starts."""
        while (server := self.wake(path)) and not await server.started():
            pass
        return server


class AddedErrors(CallHook):
    """Tells the model which errors its edit has added."""

    def __init__(self, finder: ServerFinder) -> None:
        self._finder = finder
        self._timeouts: dict[str, int] = defaultdict(int)  # By file suffix.

    async def review(self, call: Call, change: Change) -> None:
        self._finder.wake(Path(change.path))  # It starts while the user reads the diff.

    async def after(self, call: Call, result: ToolResult) -> None:
        if any(isinstance(effect, Run) for effect in call.intent.effects):
            self._finder.servers.files_may_have_changed()
        by_server: dict[LanguageServer | None, list[Change]] = defaultdict(list)
        for change in call.applied:
            by_server[self._finder.wake(Path(change.path))].append(change)
        by_server.pop(None, None)
        for changes in by_server.values():
            await self._check(call, changes)

    async def _check(self, call: Call, changes: list[Change]) -> None:
        path = Path(changes[0].path)
        patience = PATIENCE if self._timeouts[path.suffix] < MOST_TIMEOUTS else BRIEF_PATIENCE
        try:
            with anyio.fail_after(patience):
                if server := await self._finder.ready(path):
                    async with server.client() as client:
                        added = await _compare(server, client, changes)
                    call.notes += _note(call, server.installed.name, added)
            self._timeouts[path.suffix] = 0
        except (TimeoutError, ToolError) as error:
            self._timeouts[path.suffix] += isinstance(error, TimeoutError)
            self._finder.servers.files_may_have_changed()
            why = str(error) or f"no answer in {patience} s"
            call.notes.append(f"[The language server did not check this edit: {why}.]")


async def _compare(
    server: LanguageServer, client: "Client", changes: list[Change]
) -> list[tuple[Path, ServerError]]:
    """Ask about the old texts, then the new. Files used lately are asked about too."""
    changes = [change for change in changes if server.serves(Path(change.path))]
    for change in changes:
        client.show(Path(change.path), change.before or "")
    old_texts = dict(client.texts)
    try:
        before = {path: await client.errors(path) for path in old_texts}
    finally:  # Also after a timeout: catching up later would make it load the project again.
        for change in changes:
            path = Path(change.path)
            if change.after is None:
                client.close(path)
            else:
                client.show(path, change.after)
            server.wrote(client, path, existed=change.before is not None)
    added = []
    for path, text in reversed(list(client.texts.items())):
        errors = added_errors(before[path], await client.errors(path), old_texts[path], text)
        added += [(path, error) for error in sorted(errors, key=lambda error: error.line)]
    return added


def _note(call: Call, server: str, added: list[tuple[Path, ServerError]]) -> list[str]:
    lines = [
        f"{call.workspace.label(path)}:{error.line}: {one_line(error.message, 300)}"
        for path, error in added
        if call.reads_freely(path)
    ]
    if not lines:
        return []
    rest = [f"[and {len(lines) - MOST_SHOWN} more]"] if len(lines) > MOST_SHOWN else []
    return [f"This edit added {count(len(lines), 'error')} ({server}):", *lines[:MOST_SHOWN], *rest]
