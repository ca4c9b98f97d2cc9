"""Sends HTTP requests to one server over a reused connection.

The API key is added here, and removed from everything that leaves this module.
"""

import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx

from acp_server import __version__
from acp_server.config import logs
from acp_server.core.errors import ModelError, SignInNeeded, UsageError
from acp_server.core.json_text import parse_json, sendable
from acp_server.models import addresses
from acp_server.models.choice import Server
from acp_server.models.failures import failure
from acp_server.models.framing import LARGEST_EVENT
from acp_server.models.keys import masked
from acp_server.models.network import Proxy, certificates, proxy_for
from acp_server.models.outages import BROKEN, outage
from acp_server.models.presets import BEARER_VARIABLE
from acp_server.models.wire import Json

PROBE_TIMEOUT = 10
HEADER_NAME, HEADER_VALUE = r"[A-Za-z0-9_!#$%&'*+.^`|~-]+", r"([!-~]([ -~]*[!-~])?)?"
LARGEST_ERROR = 2**20  # Bytes.


class Connection:
    """An HTTP client for one model server. It reports failures as `ModelError`."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._key: str | None = None
        self._key_lock = anyio.Lock()
        for name, value in dict(server.headers).items():
            if not (re.fullmatch(HEADER_NAME, name) and re.fullmatch(HEADER_VALUE, value)):
                raise UsageError(
                    f"The header {name!r} cannot be sent. Use plain ASCII on one line, with no "
                    "space at either end."
                )
        for secret in _secrets(server):
            logs.keep_out(secret)
        self._proxy = proxy_for(server.base_url)
        self._client = _client(server, self._proxy)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def ask(self, path: str, body: Json | None = None, timeout: float = PROBE_TIMEOUT) -> Any:
        """Request a small JSON answer, such as a list of models."""
        async with self.open(path, body, "probe", timeout) as response:
            return _parsed(await _text(response, LARGEST_EVENT))

    @asynccontextmanager
    async def open(
        self, path: str, body: Json | None, purpose: str, timeout: float
    ) -> AsyncIterator[httpx.Response]:
        """Send a request and yield its successful response, unread.

        Every failure, also while reading, is a `ModelError`.
        """
        try:
            response = await self._send(path, body, purpose, timeout)
            try:
                if not response.is_success:
                    text = await _text(response, LARGEST_ERROR)
                    raise self.failure(response.status_code, text, response.headers)
                yield response
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except BROKEN as error:
            raise outage(error, self.server, self._proxy, timeout) from None

    def failure(self, status: int, text: str, headers: httpx.Headers) -> ModelError:
        body = _parsed(logs.without_keys(text))
        shown = {name: logs.without_keys(value) for name, value in headers.items()}
        error = failure(status, body, shown, self.server.host, self.server.setting)
        if isinstance(error, SignInNeeded):
            said = str(error) if self._key else f"{self.server.host} needs an API key."
            self._key = None
            return SignInNeeded(said, self.server.key.advice)
        return error

    async def _send(
        self, path: str, body: Json | None, purpose: str, timeout: float
    ) -> httpx.Response:
        server = self.server
        url = addresses.joined(server.base_url, path)

        async def send(key: str) -> httpx.Response:
            keys = (key, *_named_keys(server), *addresses.secrets_in(server.base_url))
            request = self._client.build_request(
                "GET" if body is None else "POST",
                url,
                content=None if body is None else masked(sendable(body), keys),
                headers=self._headers(key, purpose),
                timeout=httpx.Timeout(timeout, connect=10),
            )
            if logs.tracing():
                return await _send_traced(self._client, request)
            return await self._client.send(request, stream=True)

        key = await self._current_key()
        response = await send(key)
        if response.status_code != 401 or server.key.value:
            return response
        # A command or the key store may have a newer key by now.
        refusal = await _text(response, LARGEST_ERROR)
        fresh = await self._current_key(stale=key)
        if fresh == key:
            raise self.failure(401, refusal, response.headers)
        return await send(fresh)

    async def _current_key(self, stale: str | None = None) -> str:
        async with self._key_lock:
            if self._key is None or self._key == stale:
                self._key = await self.server.key.fetch(stale)
                logs.keep_out(self._key)
            return self._key

    def _headers(self, key: str, purpose: str) -> httpx.Headers:
        headers = httpx.Headers(
            {"Content-Type": "application/json", "X-Acp-Agent-Purpose": purpose}
        )
        if self.server.api == "messages":
            headers["anthropic-version"] = "2023-06-01"
        headers.update(_key_headers(self.server, key) if key else {})
        headers.update(dict(self.server.headers))
        return headers


def _client(server: Server, proxy: Proxy | None) -> httpx.AsyncClient:
    # Loading the authorities takes time, so a plain address gets a context that trusts nobody.
    plain = server.base_url.startswith("http:") and not proxy
    trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else certificates(server.ca_file)
    way = None
    if proxy:
        way = httpx.Proxy(
            proxy.url, ssl_context=trusted if proxy.url.startswith("https:") else None
        )
    return httpx.AsyncClient(
        verify=trusted,
        proxy=way,
        trust_env=False,
        limits=httpx.Limits(max_connections=None, keepalive_expiry=120),
        headers={"User-Agent": f"acp-agent/{__version__}"},
    )


def _key_headers(server: Server, key: str) -> dict[str, str]:
    """The headers that carry the key. A server that we do not know gets each that it may want."""
    bearer = {"Authorization": f"Bearer {key}"}
    if server.provider == "bedrock" or server.key.variable == BEARER_VARIABLE:
        return bearer
    if server.api == "messages":
        return {"x-api-key": key} | ({} if server.provider == "anthropic" else bearer)
    on_azure = server.provider == "azure" or "api-version=" in server.base_url
    is_token = key.startswith("eyJ")  # From Entra ID, which is taken only as a bearer token.
    return bearer | ({"api-key": key} if on_azure and not is_token else {})


def _named_keys(server: Server) -> list[str]:
    """The values of the user's own headers whose names say that they are keys."""
    values = (v for name, v in server.headers if re.search("key|token|secret|auth", name, re.I))
    return [word for value in values for word in value.split()]


def _secrets(server: Server) -> list[str]:
    """What may be a key in the user's own headers and in the address."""
    values = [value for name, value in server.headers if not name.lower().startswith("anthropic-")]
    words = (word for value in values for word in value.split())
    long_words = [word for word in words if len(word) >= addresses.SHORTEST_SECRET]
    return long_words + addresses.secrets_in(server.base_url)


async def _send_traced(client: httpx.AsyncClient, request: httpx.Request) -> httpx.Response:
    """Send a request and write it to the trace.

    Headers are left out, since any of them may hold a key.
    """
    request.headers["Accept-Encoding"] = "identity"
    logs.trace("model", "sent", request.content, f"{request.method} {request.url}")
    response = await client.send(request, stream=True)
    assert isinstance(response.stream, httpx.AsyncByteStream)
    response.stream = _Traced(response.stream, f"{response.status_code} {request.url}")
    return response


class _Traced(httpx.AsyncByteStream):
    """A response stream that is written to the trace.

    It is written whole when it closes, so that a key split across two chunks is still redacted.
    """

    def __init__(self, stream: httpx.AsyncByteStream, about: str) -> None:
        self._stream, self._about = stream, about
        self._read = bytearray()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._stream:
            self._read += piece
            yield piece

    async def aclose(self) -> None:
        logs.trace("model", "received", bytes(self._read), self._about)
        await self._stream.aclose()


async def _text(response: httpx.Response, largest: int) -> str:
    """Read a body that is not a stream, up to a size limit, and close the response."""
    data = bytearray()
    async for piece in response.aiter_bytes():
        data += piece
        if len(data) > largest:
            await response.aclose()
            break
    return data[:largest].decode(errors="replace")


def _parsed(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError:
        return text
