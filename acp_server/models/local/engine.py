"""The built-in engine: runs llama.cpp in a child process for each model, on loopback, protected by
a key.
"""

import json
import logging
import re
import secrets
from collections import deque
from pathlib import Path

import anyio
from anyio.abc import TaskGroup, TaskStatus
from msgspec.structs import replace

from acp_server.core.errors import ModelError
from acp_server.core.events import Notice
from acp_server.core.frontend import User
from acp_server.models.choice import BUILT_IN, DEFAULT, ModelChoice, Server
from acp_server.models.keys import KeySource
from acp_server.models.local import (
    DEFAULT_MODEL,
    FALLBACK_MODEL,
    engine_installed,
    require_engine,
    weights,
)
from acp_server.models.local.child import last_words, python_launch
from acp_server.models.local.hub import HubUnavailable
from acp_server.processes.running import ask_process, run_process

log = logging.getLogger(__name__)

WINDOW = 16_384  # Unless `context_window` is set. A larger one costs memory that laptops lack.
WEAKNESS = (
    "It is a small model: it can write or change a function or two at a time. "
    "For larger tasks, configure a larger one."
)


async def gpus() -> list[str]:
    """The graphics processors that the installed build of the engine can use."""
    ended, out, _ = await ask_process(python_launch("serve", "gpus"), b"")
    return [] if ended.code else list(json.loads(out.splitlines()[-1]))


class Engine:
    """Starts a llama.cpp server for each `local:` model, and reuses it."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks  # The processes end when it does, or when this process is killed.
        self._servers: dict[tuple[str, int], Server] = {}
        self._default: str | None = None
        self._one_at_a_time = anyio.Lock()

    async def serve(self, choice: ModelChoice, user: User, threads: int | None) -> ModelChoice:
        """Turn a `local:` choice into one on a running server. May ask about a download."""
        require_engine()
        window = choice.settings.context_window or WINDOW
        async with self._one_at_a_time:
            source = await self._default_source(user) if choice.id == DEFAULT else choice.id
            if (source, window) not in self._servers:
                path = await weights.obtain(source, user)
                await user.emit(Notice(f"Loading {source} into the built-in engine."))
                await self._start((source, window), path, threads)
        server = self._servers[source, window]
        return replace(choice, name=BUILT_IN + source, id=source, server=server)

    async def preload(self, choice: ModelChoice, threads: int | None) -> None:
        """Load a model that is on this machine already, while the user types."""
        source = (self._default or DEFAULT_MODEL) if choice.id == DEFAULT else choice.id
        name = source, choice.settings.context_window or WINDOW
        if engine_installed() and (path := weights.at_hand(source)):
            async with self._one_at_a_time:
                if name not in self._servers:
                    await self._start(name, path, threads)

    async def _default_source(self, user: User) -> str:
        if self._default is None:
            try:
                await weights.obtain(DEFAULT_MODEL, user)
                self._default = DEFAULT_MODEL
            except HubUnavailable as error:
                words = (
                    f"The default model is not available: {error} Using {FALLBACK_MODEL} instead."
                )
                await user.emit(Notice(f"{words} {WEAKNESS}", "warning"))
                await weights.obtain(FALLBACK_MODEL, user)
                self._default = FALLBACK_MODEL
        return self._default

    async def _start(self, name: tuple[str, int], path: Path, threads: int | None) -> None:
        failure = await self._tasks.start(self._run, name, path, threads)
        if failure:
            raise ModelError(f"The built-in engine could not load {path}: {failure}")

    async def _run(
        self,
        name: tuple[str, int],
        path: Path,
        threads: int | None,
        *,
        task_status: TaskStatus[str | None],
    ) -> None:
        """Run one model's server until it exits. The next step then starts it again."""
        key = secrets.token_urlsafe(32)
        options = {"path": str(path), "window": name[1], "threads": threads, "key": key}
        launch = python_launch("serve", "OPTIONS", files={"OPTIONS": json.dumps(options).encode()})
        output: deque[str] = deque(maxlen=50)

        async def listen(text: str) -> None:
            output.append(text)
            if name not in self._servers and (
                found := re.search(r"^listening at (\S+)\n", "".join(output), re.MULTILINE)
            ):
                self._servers[name] = Server(f"{found[1]}/v1", "", "chat", KeySource(key))
                task_status.started(None)

        ended = await run_process(launch, listen, None)
        why = f"{last_words(output, 3)} (exit code {ended.code})"
        if self._servers.pop(name, None):
            log.warning("The built-in engine ended: %s", why)
        else:
            task_status.started(why)
