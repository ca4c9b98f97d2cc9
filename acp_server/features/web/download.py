"""One HTTP request, bounded in time and size. It follows no redirect."""

import ssl
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import anyio
import httpx
from anyio.to_thread import run_sync

from acp_server import __version__
from acp_server.config.settings import WebSettings
from acp_server.core.errors import ToolError, UsageError
from acp_server.core.messages import Data
from acp_server.features.web.addresses import is_private
from acp_server.models.network import certificates, proxy_url

_HEADERS = {
    "User-Agent": f"acp-agent/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


class Download(Data):
    """An HTTP response, with its body cut to the size limit."""

    status: int
    media_type: str = ""
    charset: str | None = None
    body: bytes = b""
    cut: bool = False
    redirect: str | None = None


async def download(
    url: httpx.URL,
    addresses: Sequence[str],
    settings: WebSettings,
    headers: Mapping[str, str] | None = None,
    form: Mapping[str, str] | None = None,
) -> Download:
    """Make the request.

    Connects to one of `addresses`, so that a second look-up cannot give another answer.
    """
    try:
        proxy = None if any(map(is_private, addresses)) else proxy_url(str(url))
    except UsageError as error:
        raise ToolError("failed", f"Cannot fetch from {url.host}: {error}") from None
    targets = [url] if proxy else [url.copy_with(host=address) for address in addresses]
    secure = url.scheme == "https" or proxy
    verify = await run_sync(certificates) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    request: dict[str, Any] = {
        "headers": {**_HEADERS, "Host": url.netloc.decode(), **(headers or {})},
        "data": form,
        "extensions": {} if proxy else {"sni_hostname": url.raw_host.decode()},
        "timeout": httpx.Timeout(None, connect=settings.timeout / min(len(targets) or 1, 3)),
    }
    problem = "there is no such host"
    try:
        with anyio.fail_after(settings.timeout):
            async with httpx.AsyncClient(verify=verify, proxy=proxy, trust_env=False) as client:
                for target in targets:
                    try:
                        async with client.stream("POST" if form else "GET", target, **request) as r:
                            return await _read(r, settings.max_bytes)
                    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                        problem = str(error) or "it does not answer"
    except TimeoutError:
        raise ToolError("timeout", f"{url.host} took over {settings.timeout:g} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, zlib.error, ImportError, ValueError) as error:
        problem = str(error) or type(error).__name__
    raise ToolError("failed", f"Cannot fetch from {url.host}: {problem.rstrip('.')}.")


async def _read(response: httpx.Response, limit: int) -> Download:
    if response.has_redirect_location:
        return Download(response.status_code, redirect=response.headers["location"])
    # Unpacked here, since httpx would unpack a small piece to any size before we saw it.
    packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
    body = bytearray()
    async for piece in response.aiter_raw():
        body += unpacker.decompress(piece, limit + 1 - len(body)) if packed else piece
        if len(body) > limit or unpacker.eof:
            break
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset, cut = response.charset_encoding, len(body) > limit
    return Download(response.status_code, media_type, charset, bytes(body[:limit]), cut)
