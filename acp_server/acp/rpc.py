"""JSON-RPC 2.0, one message to a line, for either end of a connection.

Invariant: every request gets exactly one answer, under its own id, and a notification gets none.
No line, however malformed, ends the connection.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

import anyio
from anyio.abc import TaskGroup

from acp_server.config.logs import trace
from acp_server.core.json_text import parse_json, sendable

log = logging.getLogger(__name__)

Json = dict[str, Any]
Id = int | float | str | None

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REQUEST_CANCELLED = -32800
AUTH_REQUIRED = -32000
NOT_FOUND = -32002

CANCEL = "$/cancel_request"


class RpcError(Exception):
    """A JSON-RPC error, to send to the peer or received from it."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Sink(Protocol):
    """Where outgoing lines are written."""

    def put(self, line: bytes) -> None: ...

    async def keep_pace(self) -> None:
        """Wait while the reader is far behind."""


Handler = Callable[[str, Any], Awaitable[Any]]


@dataclass
class _Awaited:
    arrived: anyio.Event = field(default_factory=anyio.Event)
    message: Json = field(default_factory=dict)


class RpcConnection:
    """One end of a JSON-RPC connection: sends requests, and serves the peer's."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._ids = count(1)
        self._awaited: dict[Id, _Awaited] = {}
        self._serving: dict[Id, anyio.CancelScope] = {}
        self._ended = False

    async def notify(self, method: str, params: Json) -> None:
        self._put({"method": method, "params": params})
        await self._sink.keep_pace()

    async def request(self, method: str, params: Json) -> Any:
        """Send a request and wait for its result.

        Raises `RpcError`, also when the peer has gone.
        """
        if self._ended:
            raise RpcError(INTERNAL_ERROR, "the connection closed")
        request_id = next(self._ids)
        awaited = self._awaited[request_id] = _Awaited()
        self._put({"id": request_id, "method": method, "params": params})
        try:
            await awaited.arrived.wait()
        finally:
            del self._awaited[request_id]
            if not awaited.arrived.is_set():
                self._put({"method": CANCEL, "params": {"requestId": request_id}})
        if awaited.message.get("error") is not None:
            raise _as_error(awaited.message["error"])
        return awaited.message.get("result")

    async def listen(
        self, lines: AsyncIterator[bytes | None], handle: Handler, tasks: TaskGroup
    ) -> None:
        """Start a task for each request and notification, in their order, until input ends."""
        async for line in lines:
            if line is None:
                self._refuse(None, RpcError(INVALID_REQUEST, "The message is too long."))
            elif line.strip():
                self._receive(line, handle, tasks)

    def end(self) -> None:
        """Fail the requests that can no longer be answered."""
        self._ended = True
        for awaited in self._awaited.values():
            awaited.message = awaited.message or {"error": {"message": "the connection closed"}}
            awaited.arrived.set()

    def _receive(self, line: bytes, handle: Handler, tasks: TaskGroup) -> None:
        trace("acp", "received", line)
        try:
            message = parse_json(line)
        except ValueError as error:
            return self._refuse(None, RpcError(PARSE_ERROR, f"Cannot parse the line: {error}"))
        if not isinstance(message, dict) or not _is_id(message.get("id")):
            problem = "Expected one JSON object, with a string or number for its id."
            return self._refuse(None, RpcError(INVALID_REQUEST, problem))
        if "method" not in message and ("result" in message or "error" in message):
            if awaited := self._awaited.get(message.get("id")):
                awaited.message = message
                awaited.arrived.set()
        elif not isinstance(message.get("method"), str) or message.get("jsonrpc") != "2.0":
            problem = 'Expected "jsonrpc": "2.0" and a method.'
            self._refuse(message.get("id"), RpcError(INVALID_REQUEST, problem))
        elif "id" in message:
            scope = self._serving[message["id"]] = anyio.CancelScope()
            tasks.start_soon(self._answer, message, handle, scope)
        else:
            tasks.start_soon(self._take_note, message["method"], message.get("params"), handle)
        return None

    async def _answer(self, message: Json, handle: Handler, scope: anyio.CancelScope) -> None:
        request_id = message["id"]
        try:
            with scope:
                result = await handle(message["method"], message.get("params"))
                return self._put({"id": request_id, "result": result})
            raise RpcError(REQUEST_CANCELLED, "Cancelled.")
        except RpcError as error:
            self._refuse(request_id, error)
        except Exception as error:
            log.exception("%s failed", message["method"])
            self._refuse(request_id, RpcError(INTERNAL_ERROR, f"A bug in acp-agent: {error!r}"))
        finally:
            self._serving.pop(request_id, None)

    async def _take_note(self, method: str, params: Any, handle: Handler) -> None:
        try:
            if method != CANCEL:
                await handle(method, params)
            elif isinstance(params, dict) and _is_id(request_id := params.get("requestId")):
                self._serving.get(request_id, anyio.CancelScope()).cancel()
        except RpcError as error:
            log.info("Ignoring the notification %s: %s", method, error)
        except Exception:
            log.exception("%s failed", method)

    def _refuse(self, request_id: Id, error: RpcError) -> None:
        data = {} if error.data is None else {"data": error.data}
        self._put({"id": request_id, "error": {"code": error.code, "message": str(error), **data}})

    def _put(self, message: Json) -> None:
        line = sendable({"jsonrpc": "2.0", **message}) + b"\n"
        trace("acp", "sent", line)
        self._sink.put(line)


def _is_id(value: Any) -> bool:
    return value is None or (isinstance(value, int | float | str) and not isinstance(value, bool))


def _as_error(error: Any) -> RpcError:
    fields = error if isinstance(error, dict) else {"message": error}
    code = fields.get("code")
    code = code if isinstance(code, int) else INTERNAL_ERROR
    return RpcError(code, str(fields.get("message", "an error")), fields.get("data"))
