"""The conversation with one language server. Importing this is slow: do it in a thread.

Messages stay plain JSON. pygls's typed client drops a whole answer for one field that it cannot
parse, as it does ty's answer to `initialize`.
"""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    default_converter,
)
from pygls.uris import to_fs_path

from acp_server import __version__
from acp_server.config.settings import LanguageServerSettings
from acp_server.core.errors import ToolError
from acp_server.features.language_servers.findings import FileLine, ServerError

Json = dict[str, Any]
Answer = TypeVar("Answer")

# For a server that pushes its diagnostics, and so never says that it has finished. In seconds.
FIRST_WORD = 3  # After a change. Some say nothing when nothing is new.
QUIET = 0.3
_TSSERVER = "typescript.tsserverRequest"
_PULL = "textDocument/diagnostic"
_ASK_AGAIN = (-32801, -32802)  # The content was modified; the server cancelled the request.
_CREATED, _CHANGED, _DELETED = 1, 2, 3
_ERROR = 1
_CAPABILITIES = {
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
    },
}

# Its failures reach the user as the server's state, without tracebacks.
logging.getLogger("pygls").setLevel(logging.CRITICAL)


class LanguageClient:
    """Speaks the Language Server Protocol with one running server."""

    def __init__(self, root: Path, server: LanguageServerSettings) -> None:
        self.texts: dict[Path, str] = {}  # The open files, the one used last at the end.
        self._root = root
        self._server = server
        self._versions: dict[Path, int] = {}
        self._pushed: dict[Path, list[Json]] = {}
        self._awaited: set[Path] = set()  # Changed, and nothing has been pushed since.
        self._news = asyncio.Event()
        self._pulls = False
        self._has_tsserver = False
        self._ended = False
        self._asking: set[anyio.CancelScope] = set()
        self._outbox = _Outbox()
        self._rpc = JsonRPCClient(converter_factory=_plain_converter).protocol
        self._rpc.set_writer(self._outbox)
        self._listen()

    async def converse(self, process: Process) -> None:
        """Carry messages both ways, until the server closes its output."""
        assert process.stdout
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._outbox.send_all, process)
                reader = _Reader(BufferedByteReceiveStream(process.stdout))
                with suppress(anyio.IncompleteRead, anyio.DelimiterNotFound):
                    await run_async(threading.Event(), reader, self._rpc)
                group.cancel_scope.cancel()
        finally:
            self._ended = True
            for scope in self._asking:
                scope.cancel()

    async def initialize(self) -> None:
        params = {
            "processId": os.getpid(),
            "clientInfo": {"name": "acp-agent", "version": __version__},
            "capabilities": _CAPABILITIES,
            "rootUri": self._root.as_uri(),
            "workspaceFolders": [{"uri": self._root.as_uri(), "name": self._root.name}],
            "initializationOptions": self._server.initialization_options,
        }
        await self._ask("initialize", params, self._note_capabilities)
        self._rpc.notify("initialized", {})
        self._rpc.notify("workspace/didChangeConfiguration", {"settings": self._server.settings})

    def show(self, path: Path, text: str) -> None:
        """Tell the server to use this text for the file, whatever is on disk."""
        known = self.texts.pop(path, None)
        self.texts[path] = text
        if known == text:
            return
        self._versions[path] = self._versions.get(path, 0) + 1
        self._awaited.add(path)
        document = {"uri": path.as_uri(), "version": self._versions[path]}
        if known is None:
            document |= {"languageId": self._server.languages[path.suffix.lower()], "text": text}
            self._rpc.notify("textDocument/didOpen", {"textDocument": document})
        else:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self._rpc.notify("textDocument/didChange", change)

    def close(self, path: Path) -> None:
        if self.texts.pop(path, None) is not None:
            self._pushed.pop(path, None)
            self._rpc.notify("textDocument/didClose", _about(path))

    def changed_on_disk(self, path: Path, existed: bool, exists: bool) -> None:
        kind = _DELETED if not exists else _CHANGED if existed else _CREATED
        changes = [{"uri": path.as_uri(), "type": kind}]
        self._rpc.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    async def errors(self, path: Path) -> list[ServerError]:
        """The errors in an open file."""
        if self._has_tsserver:  # Its pushes come in parts, and name no version. Asking is exact.
            syntax = await self._ask_tsserver("syntacticDiagnosticsSync", path)
            return syntax + await self._ask_tsserver("semanticDiagnosticsSync", path)
        await self._await_push(path)
        if self._pulls:
            return await self._ask(_PULL, _about(path), lambda r: _errors((r or {}).get("items")))
        return _understood(_errors, self._pushed.get(path))

    async def definitions(self, path: Path, line: int, before: str) -> list[FileLine]:
        """Find the definitions of the name that follows the text `before` on this line."""
        return await self._ask("textDocument/definition", _at(path, line, before), _places)

    async def references(self, path: Path, line: int, before: str) -> list[FileLine]:
        params = _at(path, line, before) | {"context": {"includeDeclaration": True}}
        return await self._ask("textDocument/references", params, _places)

    def _note_capabilities(self, answer: Json) -> None:
        can = answer["capabilities"]
        self._pulls |= can.get("diagnosticProvider") is not None
        commands = (can.get("executeCommandProvider") or {}).get("commands") or ()
        self._has_tsserver = _TSSERVER in commands

    async def _ask_tsserver(self, request: str, path: Path) -> list[ServerError]:
        def read(answer: Json | None) -> list[ServerError]:
            found = (d for d in (answer or {}).get("body", ()) if d["category"] == "error")
            return [ServerError(d["start"]["line"], d["text"]) for d in found]

        params = {"command": _TSSERVER, "arguments": [request, {"file": path.as_uri()}]}
        return await self._ask("workspace/executeCommand", params, read)

    async def _await_push(self, path: Path) -> None:
        """Wait for pushed diagnostics, or until the server says that it can be asked for them."""
        if path not in self._awaited:
            return
        with anyio.move_on_after(FIRST_WORD if path in self._pushed else None):
            while path in self._awaited and not self._pulls:
                self._news.clear()
                await self._news.wait()
        self._awaited.discard(path)
        while not self._pulls:
            self._news.clear()
            with anyio.move_on_after(QUIET) as quiet:
                await self._news.wait()
            if quiet.cancelled_caught:
                return

    async def _ask(self, method: str, params: Json, read: Callable[[Any], Answer]) -> Answer:
        with anyio.CancelScope() as scope:
            self._asking.add(scope)
            try:
                while not self._ended:
                    try:
                        future = self._rpc.send_request(method, params)
                        return _understood(read, await asyncio.wrap_future(future))
                    except JsonRpcException as error:
                        if error.code not in _ASK_AGAIN:
                            raise ToolError("failed", f"it answered: {error.message}") from error
                    await anyio.sleep(0.05)
            finally:
                self._asking.discard(scope)
        raise ToolError("failed", "it exited")

    def _listen(self) -> None:
        on = self._rpc.fm.feature

        @on("textDocument/publishDiagnostics")
        def pushed(params: Json) -> None:
            path = _path(params["uri"])
            if path in self.texts and params.get("version") in (None, self._versions[path]):
                self._pushed[path] = params["diagnostics"]
                self._awaited.discard(path)
                self._news.set()

        @on("client/registerCapability")
        def registered(params: Json) -> None:
            self._pulls |= any(each["method"] == _PULL for each in params["registrations"])
            self._news.set()

        @on("workspace/configuration")
        def configuration(params: Json) -> list[Any]:
            return [_section(self._server.settings, i.get("section")) for i in params["items"]]

        for method in (
            "client/unregisterCapability",
            "window/workDoneProgress/create",
            "workspace/diagnostic/refresh",
        ):  # Some servers exit if these are refused.
            on(method)(lambda params: None)


class _Outbox:
    def __init__(self) -> None:
        self._queue: asyncio.Queue[bytes] = asyncio.Queue()

    def write(self, data: bytes) -> None:
        self._queue.put_nowait(data)

    def close(self) -> None:
        """Do nothing: the pipe is closed with the process."""

    async def send_all(self, process: Process) -> None:
        assert process.stdin
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            while True:
                await process.stdin.send(await self._queue.get())


class _Reader:
    def __init__(self, stream: BufferedByteReceiveStream) -> None:
        self._stream = stream

    async def readline(self) -> bytes:
        return await self._stream.receive_until(b"\n", 1 << 20) + b"\n"

    async def readexactly(self, n: int) -> bytes:
        return await self._stream.receive_exactly(n)


@cache
def _plain_converter() -> Any:
    def as_given(message: Json, kind: Any) -> Any:
        return kind(**{field.name: message.get(field.name) for field in kind.__attrs_attrs__})

    converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
        converter.register_structure_hook(kind, as_given)
    return converter


def _understood(read: Callable[[Any], Answer], answer: Any) -> Answer:
    try:
        return read(answer)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ToolError("failed", f"its answer breaks the protocol ({error!r})") from error


def _section(settings: Any, name: str | None) -> Any:
    for key in name.split(".") if name else ():
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _about(path: Path) -> Json:
    return {"textDocument": {"uri": path.as_uri()}}


def _at(path: Path, line: int, before: str) -> Json:
    """The parameters for a position. The protocol counts columns in UTF-16 code units."""
    column = len(before.encode("utf-16-le", "replace")) // 2
    return _about(path) | {"position": {"line": line - 1, "character": column}}


def _path(uri: str) -> Path:
    return Path(os.path.realpath(to_fs_path(uri) or "/"))


def _line(item: Json) -> int:
    return int((item.get("targetSelectionRange") or item["range"])["start"]["line"]) + 1


def _errors(diagnostics: list[Json] | None) -> list[ServerError]:
    severe = (each for each in diagnostics or () if each.get("severity") in (None, _ERROR))
    return [ServerError(_line(each), str(each["message"])) for each in severe]


def _places(answer: Json | list[Json] | None) -> list[FileLine]:
    found = [answer] if isinstance(answer, dict) else answer or []
    pairs = ((each.get("uri") or each["targetUri"], _line(each)) for each in found)
    return sorted({FileLine(_path(uri), line) for uri, line in pairs if uri.startswith("file:")})
