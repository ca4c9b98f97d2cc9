"""The conversation with tsserver, which older TypeScripts ship in place of a language server.

A request is one line of JSON. Answers and events come framed as in the Language Server Protocol.
"""

import itertools
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectSendStream

from acp_server.core.errors import ToolError
from acp_server.core.patterns import lazy_pattern
from acp_server.features.language_servers.findings import FileLine, ServerError

Json = dict[str, Any]

_IMPORTABLE = lazy_pattern(r"\.([cm]?[jt]sx?|json)")


class TsServerClient:
    """Offers what `LanguageClient` does, in tsserver's own protocol."""

    def __init__(self) -> None:
        self.texts: dict[Path, str] = {}  # The open files, the one used last at the end.
        self._numbers = itertools.count(1)
        self._outbox, self._unsent = anyio.create_memory_object_stream[bytes](float("inf"))
        self._waiting: dict[int, MemoryObjectSendStream[Json]] = {}
        self._ended = False
        self._files_came_or_went = False

    async def converse(self, process: Process) -> None:
        """Carry messages both ways, until the server closes its output."""
        assert process.stdout
        output = BufferedByteReceiveStream(process.stdout)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._send_all, process)
                with suppress(anyio.IncompleteRead, anyio.DelimiterNotFound, ValueError):
                    while True:
                        header = await output.receive_until(b"\r\n\r\n", 1 << 20)
                        size = int(header.rpartition(b":")[2])
                        self._hear(json.loads(await output.receive_exactly(size)))
                group.cancel_scope.cancel()
        finally:
            self._ended = True
            self._unsent.close()
            self._outbox.close()
            for stream in self._waiting.values():
                stream.close()

    async def initialize(self) -> None:
        await self._ask("configure", hostInfo="acp-agent")

    def show(self, path: Path, text: str) -> None:
        """Tell the server to use this text for the file, whatever is on disk."""
        known = self.texts.pop(path, None)
        self.texts[path] = text
        if known != text:
            self._send("open", file=str(path), fileContent=text)

    def close(self, path: Path) -> None:
        if self.texts.pop(path, None) is not None:
            self._send("close", file=str(path))

    def changed_on_disk(self, path: Path, existed: bool, exists: bool) -> None:
        # It watches the disk itself, but takes a second to notice a new file that is not open.
        unseen = path not in self.texts and _IMPORTABLE.fullmatch(path.suffix) is not None
        self._files_came_or_went |= existed != exists and unseen

    async def errors(self, path: Path) -> list[ServerError]:
        """The errors in an open file."""
        found = await self._ask("syntacticDiagnosticsSync", file=str(path)) or []
        found += await self._ask("semanticDiagnosticsSync", file=str(path)) or []
        return [
            ServerError(d["start"]["line"], d["text"]) for d in found if d["category"] == "error"
        ]

    async def definitions(self, path: Path, line: int, before: str) -> list[FileLine]:
        """Find the definitions of the name that follows the text `before` on this line."""
        return _places(await self._ask("definition", **_at(path, line, before)))

    async def references(self, path: Path, line: int, before: str) -> list[FileLine]:
        return _places((await self._ask("references", **_at(path, line, before)) or {}).get("refs"))

    async def _ask(self, command: str, **arguments: object) -> Any:
        if self._files_came_or_went:
            self._files_came_or_went = False
            self._send("reloadProjects")
        number = self._send(command, **arguments)
        self._waiting[number], answers = anyio.create_memory_object_stream[Json](1)
        try:
            answer = None if self._ended else await anext(answers, None)
        finally:
            answers.close()
            self._waiting.pop(number).close()
        if answer is None:
            raise ToolError("failed", "it exited")
        problem = "" if answer.get("success") else str(answer.get("message")).partition("\n")[0]
        if problem and problem != "No content available.":
            raise ToolError("failed", f"it answered: {problem}")
        return answer.get("body")

    def _send(self, command: str, **arguments: object) -> int:
        number = next(self._numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        if not self._ended:
            self._outbox.send_nowait(json.dumps(request).encode() + b"\n")
        return number

    def _hear(self, message: Json) -> None:
        if message.get("type") == "response" and message.get("request_seq") in self._waiting:
            self._waiting[message["request_seq"]].send_nowait(message)

    async def _send_all(self, process: Process) -> None:
        assert process.stdin
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            async for request in self._unsent:
                await process.stdin.send(request)


def _at(path: Path, line: int, before: str) -> Json:
    """The arguments for a position. Columns start at 1, and count UTF-16 code units."""
    offset = len(before.encode("utf-16-le", "replace")) // 2 + 1
    return {"file": str(path), "line": line, "offset": offset}


def _places(spans: list[Json] | None) -> list[FileLine]:
    return sorted(
        {FileLine(Path(os.path.realpath(s["file"])), s["start"]["line"]) for s in spans or ()}
    )
