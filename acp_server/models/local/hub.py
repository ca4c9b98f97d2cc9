"""Files from Hugging Face's hub. A download that is cut short, however, goes on where it stopped.

The hub's own client is not used: its downloads cannot be cancelled from an event loop.
"""

import hashlib
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import anyio
import httpx
import msgspec

from acp_server.core.errors import ModelError
from acp_server.core.messages import Data

ATTEMPTS = 4  # In a row, without a byte gained.
BATCH = 4 << 20  # Bytes. A trip to a thread for each chunk would slow a fast download.
OnBytes = Callable[[int], Awaitable[None]]


class HubUnavailable(ModelError):
    """The hub cannot be reached, or does not give this model."""


class _Large(Data):
    oid: str  # The SHA-256 of the content.


class HubFile(Data):
    path: str
    size: int = 0
    type: str = "file"
    oid: str = ""
    lfs: _Large | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


async def list_files(repository: str) -> list[HubFile]:
    url = f"{_endpoint()}/api/models/{repository}/tree/main?recursive=true"
    try:
        async with _client() as client:
            response = await client.get(url, timeout=20)
        _require_success(response, repository)
        files = msgspec.json.decode(response.content, type=list[HubFile])
    except httpx.HTTPError as error:
        raise HubUnavailable(f"{_endpoint()} cannot be reached ({_cause(error)}).") from error
    except msgspec.DecodeError as error:
        raise HubUnavailable(f"{_endpoint()} sent no list of files for {repository}.") from error
    return [file for file in files if file.type == "file" and file.name.strip(".")]


def in_shared_cache(repository: str, file: HubFile) -> Path | None:
    """The same content, if another program has fetched it with the hub's own client."""
    cache = Path(os.environ.get("HF_HUB_CACHE") or _home() / "hub")
    folder = cache / f"models--{repository.replace('/', '--')}"
    blob = folder / "blobs" / _version(file)
    return blob if blob.is_file() and blob.stat().st_size == file.size else None


def bytes_missing(file: HubFile, folder: Path) -> int:
    held = (path for path in (folder / file.name, _partial(file, folder)) if path.exists())
    return max(file.size - next((path.stat().st_size for path in held), 0), 0)


async def download(repository: str, file: HubFile, folder: Path, on_bytes: OnBytes) -> None:
    """Put the file in `folder`, under its own name once it is whole and matches its checksum."""
    if (folder / file.name).exists():
        return
    partial = _partial(file, folder)
    partial.touch()
    failures = 0
    while (held := partial.stat().st_size) < file.size:
        cause = "the reply ended early"
        try:
            await _fetch_rest(repository, file, partial, on_bytes)
        except httpx.HTTPError as error:
            cause = _cause(error)
        if partial.stat().st_size <= held:
            failures += 1
            if failures == ATTEMPTS:
                raise ModelError(f"Downloading {file.name} failed ({cause}). Try again to resume.")
            await anyio.sleep(0.25 * 2**failures)
        else:
            failures = 0
    if not await anyio.to_thread.run_sync(_is_intact, file, partial):
        partial.unlink()
        raise ModelError(f"{file.name} does not match its checksum, and was deleted. Try again.")
    partial.rename(folder / file.name)


async def _fetch_rest(repository: str, file: HubFile, partial: Path, on_bytes: OnBytes) -> None:
    url = f"{_endpoint()}/{repository}/resolve/main/{quote(file.path)}"
    held = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    async with _client() as client, client.stream("GET", url, headers=headers) as response:
        if response.status_code == 429 or response.is_server_error:
            response.raise_for_status()
        _require_success(response, repository)
        resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
        if not resumed:
            await on_bytes(-held)
        with partial.open("ab" if resumed else "wb", buffering=2 * BATCH) as out:
            waiting = 0
            async for chunk in response.aiter_bytes():
                waiting += out.write(chunk)
                if waiting >= BATCH:
                    await anyio.to_thread.run_sync(out.flush)
                    waiting = 0
                await on_bytes(len(chunk))


def _is_intact(file: HubFile, path: Path) -> bool:
    if not file.lfs:
        return path.stat().st_size == file.size
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.lfs.oid


def _version(file: HubFile) -> str:
    return quote(file.lfs.oid if file.lfs else file.oid, safe="")


def _partial(file: HubFile, folder: Path) -> Path:
    """Named after the content, so that the halves of two versions are never joined."""
    return folder / f"{file.name}.{_version(file)[:16]}.part"


def _require_success(response: httpx.Response, repository: str) -> None:
    if not response.is_success:
        status = response.status_code
        advice = " Check its name; a gated model needs HF_TOKEN." if status in (401, 404) else ""
        raise HubUnavailable(f"{_endpoint()} does not give {repository} (HTTP {status}).{advice}")


@asynccontextmanager
async def _client() -> AsyncIterator[httpx.AsyncClient]:
    """httpx drops the token when a redirect leads to another host."""
    token = os.environ.get("HF_TOKEN", "")
    with suppress(OSError, ValueError):
        token = token or (_home() / "token").read_text()
    headers = {"Authorization": f"Bearer {token.strip()}"} if token.strip() else {}
    verify = await anyio.to_thread.run_sync(_certificates)
    async with httpx.AsyncClient(
        headers=headers,
        verify=verify,
        follow_redirects=True,
        timeout=httpx.Timeout(120, connect=15),
    ) as client:
        yield client


def _certificates() -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("HF_HOME") or cache / "huggingface").expanduser()


def _cause(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return str(error) or type(error).__name__
