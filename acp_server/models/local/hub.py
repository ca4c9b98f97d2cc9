"""Lists and downloads a model's files from Hugging Face's hub. An interrupted download resumes.

`huggingface_hub` blocks and cannot be cancelled, so it runs in a child process, `fetch.py`.
"""

import hashlib
import os
import re
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
import msgspec
from msgspec.structs import replace

from acp_server.core.errors import ModelError
from acp_server.core.messages import Data
from acp_server.models.local.child import last_words, python_launch
from acp_server.models.network import proxy_url
from acp_server.processes.running import Launch, run_process

ATTEMPTS = 4  # In a row, without a byte gained.
LISTING_TIMEOUT = 30  # Seconds.
OnBytes = Callable[[int], Awaitable[None]]
_REFUSAL = re.compile(r"HTTP (?!429)[34]\d\d")  # Trying again would not help.


class HubUnavailable(ModelError):
    """The hub cannot be reached, or does not serve this model."""


class HubFile(Data):
    """One file of a repository on the hub."""

    path: str
    size: int = 0
    version: str = ""  # The hub's name for the content.
    sha256: str | None = None  # Given for large files only.
    cached: str | None = None  # The same content in Hugging Face's own cache on this machine.

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


async def list_files(repository: str) -> list[HubFile]:
    output: list[str] = []

    async def collect(text: str) -> None:
        output.append(text)

    ended = await run_process(_launch("list", repository), collect, LISTING_TIMEOUT)
    last_line = "no answer in time" if ended.timed_out else last_words(output, 1)
    if ended.code:
        _raise_if_refused(last_line, repository)
        raise HubUnavailable(
            f"Cannot list {repository} at {_endpoint()} ({last_line}). "
            "Check your connection, then try again."
        )
    files = msgspec.json.decode(last_line, type=list[HubFile])
    return [file for file in files if file.name.strip(".")]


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
        cause = await _fetch_rest(repository, file, partial, on_bytes)
        _raise_if_refused(cause, repository)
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


async def _fetch_rest(repository: str, file: HubFile, partial: Path, on_bytes: OnBytes) -> str:
    """Make one attempt. Returns the cause to report if the file is still incomplete."""
    output: deque[str] = deque(maxlen=20)
    counted = partial.stat().st_size

    async def count(text: str) -> None:
        nonlocal counted
        output.append(text)
        before, counted = counted, partial.stat().st_size
        await on_bytes(counted - before)

    ended = await run_process(_launch("get", repository, file.path, str(partial)), count, None)
    await count("")
    return last_words(output, 1) if ended.code else "the reply ended early"


def _launch(*arguments: str) -> Launch:
    launch = python_launch("fetch", *arguments)
    ours = {"HF_ENDPOINT": _endpoint(), "HF_HUB_DISABLE_TELEMETRY": "1"}
    # Its HTTP client fails on common values of these, so it is told only of the proxy to use.
    env = {name: value for name, value in launch.env.items() if not name.lower().endswith("_proxy")}
    if proxy := proxy_url(_endpoint()):
        ours["all_proxy"] = proxy
    return replace(launch, env=env | ours)


def _is_intact(file: HubFile, path: Path) -> bool:
    if not file.sha256:
        return path.stat().st_size == file.size
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256


def _partial(file: HubFile, folder: Path) -> Path:
    """The unfinished download. It is named after the content, so two versions are never joined."""
    return folder / f"{file.name}.{file.version[:16]}.part"


def _raise_if_refused(cause: str, repository: str) -> None:
    if _REFUSAL.fullmatch(cause):
        unknown = cause in ("HTTP 401", "HTTP 404")
        advice = " Check its name; a gated model needs HF_TOKEN." if unknown else ""
        raise HubUnavailable(f"{_endpoint()} does not serve {repository} ({cause}).{advice}")


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
