"""The HTTP proxy that is a sandboxed command's only way to the network.

It listens on the sandbox's own loopback, and passes bytes on without opening TLS. Whoever starts it
decides where a connection may go.
"""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

import anyio
import h11
from anyio.abc import ByteStream, SocketListener

from acp_server.core.messages import Data

_HEAD_WITHIN = 30  # Seconds.
_OWN_HEADERS = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_BROKEN = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream)


class Destination(Data):
    """Where a command wants to connect. The host is in lower case and ASCII."""

    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in (80, 443) else f"{host}:{self.port}"


class Blocked(Exception):
    """The connection is not allowed. The text says why."""


class Route(Data):
    """An open connection: to the target itself, or to a further proxy that wants these headers."""

    stream: ByteStream
    proxy_headers: tuple[tuple[bytes, bytes], ...] | None = None


Connect = Callable[[Destination, bool], Awaitable[Route]]  # Also told whether it is for a tunnel.


async def serve_proxy(listening: socket.socket, connect: Connect) -> None:
    async def handle(client: ByteStream) -> None:
        try:
            await _relay_request(client, connect)
        except Blocked as refusal:
            await _answer(client, "403 Blocked by the sandbox", str(refusal))
        except (h11.ProtocolError, ValueError):
            await _answer(client, "400 Bad Request", "This proxy takes CONNECT and http:// URLs.")
        except OSError as error:
            await _answer(client, "502 Bad Gateway", f"The host cannot be reached: {error}")

    await _serve(listening, handle)


async def serve_forward(listening: socket.socket, target: Destination) -> None:
    """Join a port of the sandbox's loopback to the machine's, for any protocol."""

    async def handle(client: ByteStream) -> None:
        async with await anyio.connect_tcp(target.host, target.port) as server:
            await _join(client, server)

    await _serve(listening, handle)


async def _serve(listening: socket.socket, handle: Callable[[ByteStream], Awaitable[None]]) -> None:
    async def contained(client: ByteStream) -> None:
        async with client:
            with suppress(*_BROKEN):
                await handle(client)

    async with await SocketListener.from_socket(listening) as listener:
        while True:
            with suppress(OSError):  # Such as too many open files.
                await listener.serve(contained)
            await anyio.sleep(0.1)


async def _relay_request(client: ByteStream, connect: Connect) -> None:
    request, early = await _read_head(client)
    tunnel = request.method == b"CONNECT"
    url = urlsplit(("//" if tunnel else "") + request.target.decode("ascii"))
    if not url.hostname or url.scheme != ("" if tunnel else "http"):
        raise ValueError("no host")
    target = Destination(url.hostname.rstrip(".").lower(), url.port or (443 if tunnel else 80))
    route = await connect(target, tunnel)
    async with route.stream as server:
        if tunnel and route.proxy_headers is None:
            await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            early = _head(request, target, route) + early
        if early:
            await server.send(early)
        await _join(client, server)


async def _read_head(client: ByteStream) -> tuple[h11.Request, bytes]:
    """The request's head, and what came after it."""
    parser = h11.Connection(h11.SERVER)
    with anyio.fail_after(_HEAD_WITHIN):
        while not isinstance(event := parser.next_event(), h11.Request):
            parser.receive_data(await client.receive())
    return event, parser.trailing_data[0]


def _head(request: h11.Request, target: Destination, route: Route) -> bytes:
    """Rewrite a request for the next server. It names the host that was checked, and no other."""
    name = f"[{target.host}]" if ":" in target.host else target.host
    place = f"{name}:{target.port}"
    headers = [h for h in request.headers.raw_items() if h[0].lower() not in _OWN_HEADERS]
    headers = [(b"Host", str(target).encode()), *(h for h in headers if h[0].lower() != b"host")]
    if request.method != b"CONNECT":
        url = urlsplit(request.target.decode("ascii"))
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        place = path if route.proxy_headers is None else f"http://{place}{path}"
        headers.append((b"Connection", b"close"))  # The next request may be for another host.
    lines = [b"%s %s HTTP/%s" % (request.method, place.encode(), request.http_version)]
    lines += (b": ".join(header) for header in (*headers, *(route.proxy_headers or ())))
    return b"\r\n".join([*lines, b"", b""])


async def _join(client: ByteStream, server: ByteStream) -> None:
    """Pass bytes both ways until the server has finished."""

    async def upload() -> None:
        with suppress(*_BROKEN):
            async for data in client:
                await server.send(data)
            await server.send_eof()

    async with anyio.create_task_group() as group:
        group.start_soon(upload)
        with suppress(*_BROKEN):
            async for data in server:
                await client.send(data)
        group.cancel_scope.cancel()


async def _answer(client: ByteStream, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    await client.send(head.encode() + body)
