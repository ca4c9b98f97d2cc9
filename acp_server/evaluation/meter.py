"""Relays the requests of an agent under test to the model, and counts and limits them.

The relay listens on loopback. It holds every agent to the same limits, times them all by the same
clock, and keeps the API key from them.
"""

import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import h11
import httpx
from anyio.abc import ByteStream, SocketAttribute

from acp_server.config.models import Api
from acp_server.core.errors import AgentError, ContextOverflow
from acp_server.core.messages import AssistantMessage
from acp_server.evaluation.results import RunUsage
from acp_server.models.bodies import ADAPTERS
from acp_server.models.choice import ModelChoice
from acp_server.models.connection import Connection
from acp_server.models.framing import Framing
from acp_server.models.remote import STALL_TIMEOUT
from acp_server.models.wire import Draft, Json, count, dig, json_object, present

_APIS = {adapter.path: api for api, adapter in ADAPTERS.items()}
_QUESTIONS = ("models", "/props", "/api/version", "/api/tags", "/api/ps", "/api/show", "/api/v0/")
_OUTPUT_FIELDS: dict[Api, str] = {"ollama": "num_predict", "responses": "max_output_tokens"}
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "reasoning_effort")
_HANGUPS = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, OSError)


@dataclass
class Exchange:
    """One request to the model, with its reply and their timing."""

    api: Api
    body: Json
    asked: float
    first: float = 0  # When the first piece came,
    last: float = 0  # and the latest.
    pieces: int = 0
    error: AgentError | None = None
    draft: Draft = field(default_factory=Draft)
    framing: Framing = field(default_factory=Framing)

    def hear(self, data: bytes) -> None:
        with suppress(AgentError, AttributeError, LookupError, TypeError):  # The agent reports it.
            for event in self.framing.feed(data):
                ADAPTERS[self.api].read(event, self.draft)
        written = sum(piece.kind not in ("progress", "finish") for piece in self.draft.unheard)
        self.draft.unheard.clear()
        if written:
            self.pieces += written
            self.last = anyio.current_time()
            self.first = self.first or self.last

    @property
    def reply(self) -> AssistantMessage:
        return self.draft.message("")


class Upstream(Connection):
    """The relay's connection to the model's real server."""

    async def forward(self, path: str, body: Json | None, purpose: str) -> httpx.Response:
        """Sends a request on, and returns the server's response even if that is an error."""
        return await self._send(path, body, purpose, STALL_TIMEOUT)


class MeteredRelay:
    """The relay for one run. It records every exchange with the model."""

    def __init__(self, choice: ModelChoice, requests: int | None) -> None:
        self.exchanges: list[Exchange] = []
        self.exhausted = anyio.Event()  # The agent asked for more than `requests` replies.
        self.port = 0
        self.socket = Path()  # The same relay, for a sandbox with a network of its own.
        self._choice = choice
        self._requests = requests
        # Only who knows this path can use the relay, which keeps this machine's other users out.
        self._secret = f"/{secrets.token_hex(16)}"
        self._upstream = Upstream(choice.server)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}{self._secret}/v1"

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        with tempfile.TemporaryDirectory(prefix="acp-") as folder:
            self.socket = Path(folder).resolve() / "model"
            async with (
                await anyio.create_tcp_listener(local_host="127.0.0.1") as tcp,
                await anyio.create_unix_listener(self.socket) as unix,
                anyio.create_task_group() as tasks,
            ):
                self.port = tcp.extra(SocketAttribute.local_port)
                tasks.start_soon(tcp.serve, self._serve)
                tasks.start_soon(unix.serve, self._serve)
                yield
                tasks.cancel_scope.cancel()
            await self._upstream.aclose()

    def spent(self) -> RunUsage:
        """Adds up the run's requests, tokens and times.

        The server gives no count for a reply that was broken off, so its pieces are counted
        instead.
        """
        usages = [(each, each.draft.usage) for each in self.exchanges]
        timed = [(e, u) for e, u in usages if u.output and e.last > e.first and self._was_alone(e)]
        return RunUsage(
            len(usages),
            sum(usage.input for _, usage in usages),
            sum(usage.output or each.pieces for each, usage in usages),
            (
                sum(usage.input - usage.cache_read for _, usage in timed),
                round(sum(each.first - each.asked for each, _ in timed), 3),
            ),
            (
                sum(usage.output - 1 for _, usage in timed),
                round(sum(each.last - each.first for each, _ in timed), 3),
            ),
        )

    def sampling(self) -> Json:
        """Returns the sampling options that were sent. One that varied is given as a list."""
        found: Json = {}
        for name in _SAMPLING:
            sent = [dig(_options(e.body, e.api), name) for e in self.exchanges]
            values = [v for i, v in enumerate(sent) if v is not None and v not in sent[:i]]
            found |= {name: values if len(values) > 1 else values[0]} if values else {}
        return {"temperature": None} | found

    @property
    def overflowed_at_once(self) -> bool:
        """Whether the agent's first real request was too large for the window.

        A request with tools is preferred, since the agent may have asked for a title before it.
        """
        for each in sorted(self.exchanges, key=lambda e: not e.body.get("tools")):
            return isinstance(each.error, ContextOverflow)
        return False

    def _was_alone(self, one: Exchange) -> bool:
        others = (each for each in self.exchanges if each is not one)
        return not any(each.asked < one.last and each.last > one.asked for each in others)

    async def _serve(self, stream: ByteStream) -> None:
        http = h11.Connection(h11.SERVER)

        async def send(event: h11.Event) -> None:
            await stream.send(http.send(event) or b"")

        async with stream, anyio.create_task_group() as tasks:

            async def stop_at_hangup() -> None:  # Or the server would go on writing for nobody.
                with suppress(*_HANGUPS):
                    await stream.receive()
                tasks.cancel_scope.cancel()

            with suppress(*_HANGUPS, h11.ProtocolError, httpx.HTTPError):
                request, body = await _read_request(stream, http)
                tasks.start_soon(stop_at_hangup)
                await self._answer(request, body, send)
            tasks.cancel_scope.cancel()

    async def _answer(self, request: h11.Request, content: bytes, send: "Send") -> None:
        target = request.target.decode(errors="replace")
        path = target.removeprefix(self._secret).removeprefix("/v1/")
        api = _APIS.get(path.partition("?")[0])
        body = json_object(content.decode(errors="replace"))
        known = body is not None if api else path.startswith(_QUESTIONS) and ".." not in path
        if not target.startswith(self._secret) or not known:
            return await _refuse(send, 404, "The measurement relays only requests to the model.")
        exchange = None
        if api and body is not None:
            if len(self.exchanges) == self._requests:
                self.exhausted.set()
                return await _refuse(send, 400, "The measurement's limit of steps was reached.")
            exchange = Exchange(api, self._limited(body, api), anyio.current_time())
            exchange.draft.sent = body
            self.exchanges.append(exchange)
        purpose = dict(request.headers).get(b"x-acp-agent-purpose", b"step").decode("latin-1")
        try:
            response = await self._upstream.forward(path, body, purpose)
        except (AgentError, httpx.RequestError) as error:
            failure = AgentError(f"The model's server failed: {error or type(error).__name__}")
            if exchange:
                exchange.error = failure
            return await _refuse(send, 502, str(failure))
        try:
            return await self._relay(response, exchange, send)
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def _relay(self, response: httpx.Response, to: Exchange | None, send: "Send") -> None:
        status, headers = response.status_code, response.headers
        if to and not response.is_success:
            text = (await response.aread()).decode(errors="replace")
            to.error = self._upstream.failure(status, text, headers)
        kept = [
            (name, headers[name]) for name in ("content-type", "retry-after") if name in headers
        ]
        await send(h11.Response(status_code=status, headers=[*kept, ("connection", "close")]))
        async for data in response.aiter_bytes():
            if to:
                to.hear(data)
            await send(h11.Data(data=data))
        if to:
            to.hear(b"\n")
        await send(h11.EndOfMessage())

    def _limited(self, body: Json, api: Api) -> Json:
        own, options = self._choice.settings, _options(body, api)
        body |= present(model=self._choice.id or None)
        if own.max_output:
            usual = "max_completion_tokens" if "max_completion_tokens" in body else "max_tokens"
            name = _OUTPUT_FIELDS.get(api, usual)
            options[name] = min(own.max_output, count(options, name) or own.max_output)
        if self._requests is not None:  # Our own agent has these from its settings.
            options |= present(temperature=own.temperature, top_p=own.top_p)
        return body


Send = Callable[[h11.Event], Awaitable[None]]


def _options(body: Json, api: Api) -> Json:
    if api == "ollama" and not isinstance(body.get("options"), dict):
        body["options"] = {}
    options: Json = body["options"] if api == "ollama" else body
    return options


async def _read_request(stream: ByteStream, http: h11.Connection) -> tuple[h11.Request, bytes]:
    request, body = None, bytearray()
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            http.receive_data(await stream.receive())
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.Data):
            body += event.data
        elif request:
            return request, bytes(body)


async def _refuse(send: Send, status: int, why: str) -> None:
    headers = [("content-type", "application/json"), ("connection", "close")]
    await send(h11.Response(status_code=status, headers=headers))
    await send(h11.Data(data=json.dumps({"error": {"message": why}}).encode()))
    await send(h11.EndOfMessage())
