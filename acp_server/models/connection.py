"""Sends HTTP requests to one server over a reused connection.

The API key is added here, and removed from everything that leaves this module.
"""

import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import reduce
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx

from acp_server import __version__
from acp_server.config import logs
from acp_server.core.errors import ModelError, SignInNeeded, UsageError
from acp_server.core.json_text import parse_json, sendable
from acp_server.models import addresses
from acp_server.models.choice import Server
from acp_server.models.failures import Transient, failure
from acp_server.models.framing import LARGEST_EVENT
from acp_server.models.keys import redact
from acp_server.models.network import Proxy, certificates, is_loopback, proxy_for
from acp_server.models.presets import BEARER_VARIABLE
from acp_server.models.wire import Json

PROBE_TIMEOUT = 10
HEADER_NAME, HEADER_VALUE = r"[A-Za-z0-9_!#$%&'*+.^`|~-]+", r"([!-~]([ -~]*[!-~])?)?"
LARGEST_ERROR = 2**20  # Bytes.
SHORTEST_SECRET = 12  # Characters. A shorter header or query value is a name or a version.
BROKEN = (httpx.RequestError, ssl.SSLError)  # httpx lets a damaged TLS record through as it is.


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
        self._secrets = _secrets(server)
        for secret in self._secrets:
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
            raise self._broken(error, timeout) from None

    def failure(self, status: int, text: str, headers: httpx.Headers) -> ModelError:
        error = failure(status, _parsed(self._redacted(text)), headers, self.server.host)
        if isinstance(error, SignInNeeded):
            said = str(error) if self._key else f"{self.server.host} needs an API key."
            self._key = None
            return SignInNeeded(said, self.server.key.advice)
        return error

    def _redacted(self, text: str) -> str:
        return reduce(redact, (self._key or "", *self._secrets), text)

    async def _send(
        self, path: str, body: Json | None, purpose: str, timeout: float
    ) -> httpx.Response:
        server = self.server
        url = addresses.joined(server.base_url, path)
        content = None if body is None else sendable(body)

        async def send(key: str) -> httpx.Response:
            request = self._client.build_request(
                "GET" if body is None else "POST",
                url,
                content=content,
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

    def _broken(self, error: Exception, timeout: float) -> ModelError:
        cause = self._redacted(str(error)) or type(error).__name__
        if _is_untrusted(error):
            return ModelError(
                f"The certificate of {self.server.host} is not trusted: {cause}.",
                "Add your certificate authority to the system's store, or name its file in "
                "SSL_CERT_FILE or the provider's `ca_file`.",
            )
        if isinstance(error, httpx.ProxyError | httpx.ConnectError | httpx.ConnectTimeout):
            return self._unreachable(cause, isinstance(error, httpx.ProxyError))
        if isinstance(error, httpx.TimeoutException):
            return Transient(f"sent nothing for {timeout:g} seconds", retries=2)
        return Transient("dropped the connection")

    def _unreachable(self, cause: str, proxy_answered: bool) -> Transient:
        if self._proxy:
            how = "refused to connect" if proxy_answered else "does not answer"
            cure = f"Correct or unset {self._proxy.variable}, or add the server to NO_PROXY."
            what = f"cannot be reached, because {self._proxy} {how} ({cause})"
            return Transient(what, retries=2, cure=cure)
        if "WRONG_VERSION_NUMBER" in cause or "RECORD_LAYER_FAILURE" in cause:
            cure = "Check `base_url`: it may need http:// in place of https://."
            return Transient("cannot be reached with TLS", retries=0, cure=cure)
        if is_loopback(self.server.base_url):
            cure = "Start it, or correct the port in `base_url`."
            return Transient("cannot be reached (is it running?)", retries=3, cure=cure)
        cure = "Check `base_url` and your network. Behind a proxy, set HTTPS_PROXY."
        return Transient(f"cannot be reached ({cause})", cure=cure)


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


def _secrets(server: Server) -> list[str]:
    """What may be a key in the user's own headers and in the address's query."""
    values = [value for name, value in server.headers if not name.lower().startswith("anthropic-")]
    pairs = (pair.partition("=") for pair in urlsplit(server.base_url).query.split("&"))
    values += (value for name, _, value in pairs if name != "api-version")
    return [word for value in values for word in value.split() if len(word) >= SHORTEST_SECRET]


def _is_untrusted(error: BaseException | None) -> bool:
    """Whether a certificate was refused. Each system words that in its own way."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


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
