"""Signs in with ChatGPT in the user's browser, which comes back to a port on this machine."""

import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.to_thread import run_sync

from acp_server.core.errors import SignInNeeded
from acp_server.models.chatgpt.oauth import Attempt
from acp_server.models.chatgpt.stored import Tokens

PATH = "/auth/callback"
PATIENCE = 600  # Seconds for the user to sign in.
LARGEST_HEAD = 65_536
_BROKEN = (anyio.BrokenResourceError, anyio.DelimiterNotFound, anyio.IncompleteRead, ValueError)


async def sign_in(show: Callable[[str], None]) -> Tokens:
    """Get tokens, without storing them. `show` gets the address, in case no browser opens."""
    answers: list[dict[str, str]] = []

    async def serve(stream: SocketStream) -> None:
        with suppress(*_BROKEN):
            async with stream:
                query = await _query(stream)
                if query.get("state") != attempt.state:  # Any page or program can call this port.
                    return await stream.send(_page("404 Not Found", "This is not our sign-in."))
                answers.append(query)
                with suppress(anyio.BrokenResourceError):
                    await stream.send(_page("200 OK", "You can go back to acp-agent now."))
                waiting.cancel()
        return None

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
        address = f"http://127.0.0.1:{listener.extra(SocketAttribute.local_port)}{PATH}"
        attempt = await run_sync(Attempt, address, abandon_on_cancel=True)
        show(attempt.url)
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(attempt.url,), daemon=True).start()
        with anyio.move_on_after(PATIENCE) as waiting:
            await listener.serve(serve)
    if not answers:
        raise SignInNeeded(f"Nobody signed in within {PATIENCE // 60} minutes.", "Try again.")
    return await run_sync(attempt.finish, answers[0])


async def _query(stream: SocketStream) -> dict[str, str]:
    head = await BufferedByteReceiveStream(stream).receive_until(b"\r\n\r\n", LARGEST_HEAD)
    _, target, _ = head.decode("latin-1").split(" ", 2)
    parts = urlsplit(target)
    return dict(parse_qsl(parts.query)) if parts.path == PATH else {}


def _page(status: str, text: str) -> bytes:
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(text)}"
    return f"{head}\r\nConnection: close\r\n\r\n{text}".encode()
