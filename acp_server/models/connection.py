"""Sends HTTP requests to one server over a reused connection.

The API key is added here, and removed from everything that leaves this module.
"""

import ipaddress
import os
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx

from acp_server import __version__
from acp_server.config import logs
from acp_server.core.errors import ModelError, SignInNeeded, UsageError
from acp_server.core.json_text import parse_json, sendable
from acp_server.models.choice import Server
from acp_server.models.failures import Transient, failure
from acp_server.models.framing import LARGEST_EVENT
from acp_server.models.keys import redact
from acp_server.models.wire import Json

PROBE_TIMEOUT = 10
HEADER_NAME, HEADER_VALUE = r"[A-Za-z0-9_!#$%&'*+.^`|~-]+", r"([!-~]([ -~]*[!-~])?)?"
LARGEST_ERROR = 2**20  # Bytes.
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
        try:
            self._client = httpx.AsyncClient(
                verify=_certificates(server),
                trust_env=not is_loopback(server.base_url),  # No proxy can reach our loopback.
                limits=httpx.Limits(max_connections=None, keepalive_expiry=120),
                headers={"User-Agent": f"acp-agent/{__version__}"},
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise UsageError(
                f"The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is unusable "
                f"({type(error).__name__}). A SOCKS proxy needs the package socksio: "
                "run `pipx inject acp-server socksio` or `pip install socksio`."
            ) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def ask(self, path: str, body: Json | None = None) -> Any:
        """Request a small JSON answer, such as a list of models."""
        async with self.open(path, body, "probe", PROBE_TIMEOUT) as response:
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
        error = failure(status, _parsed(redact(text, self._key or "")), headers, self.server.host)
        if isinstance(error, SignInNeeded):
            said = str(error) if self._key else f"{self.server.host} needs an API key."
            self._key = None
            return SignInNeeded(f"{said} {self.server.key.advice}")
        return error

    async def _send(
        self, path: str, body: Json | None, purpose: str, timeout: float
    ) -> httpx.Response:
        server = self.server
        url = server.root + path if path.startswith("/") else f"{server.base_url}/{path}"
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
                self._key = await self.server.key.fetch()
                logs.keep_out(self._key)
            return self._key

    def _headers(self, key: str, purpose: str) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "X-Acp-Agent-Purpose": purpose}
        if self.server.api == "messages":
            headers["anthropic-version"] = "2023-06-01"
        if key and self.server.api == "messages":
            headers["x-api-key"] = key
        if key and self.server.provider != "anthropic":
            headers["Authorization"] = f"Bearer {key}"
        return headers | dict(self.server.headers)

    def _broken(self, error: Exception, timeout: float) -> ModelError:
        cause = redact(str(error), self._key or "") or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return ModelError(
                f"The certificate of {self.server.host} is not trusted: {cause}. "
                "Name your certificate authority's file in SSL_CERT_FILE."
            )
        if isinstance(error, httpx.ProxyError):
            return Transient(f"cannot be reached through the proxy ({cause})", retries=2)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            local = is_loopback(self.server.base_url)
            why = "is it running?" if local else cause
            return Transient(f"cannot be reached ({why})", retries=3 if local else 5)
        if isinstance(error, httpx.TimeoutException):
            return Transient(f"sent nothing for {timeout:g} seconds", retries=2)
        return Transient("dropped the connection")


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


def _certificates(server: Server) -> ssl.SSLContext:
    if server.base_url.startswith("http:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Never used, and trusts nobody.
    return certificates(server.ca_file)


def certificates(ca_file: str | None = None) -> ssl.SSLContext:
    """The certificate authorities to trust: the system's, certifi's and the user's own."""
    import certifi

    context = ssl.create_default_context()
    for path in (certifi.where(), os.environ.get("SSL_CERT_FILE"), ca_file):
        try:
            if path:
                context.load_verify_locations(os.path.expanduser(path))
        except OSError as error:
            raise UsageError(f"Cannot read the certificates in {path}: {error}") from None
    return context


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
