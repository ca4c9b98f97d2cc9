"""A running command. Its call can follow it for a while, and it can run on afterwards."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from acp_server.core.errors import ToolError
from acp_server.core.terminal_text import plain
from acp_server.processes.running import Launch, OnOutput, run_process
from acp_server.sandbox.blame import blame

UNREAD = 64_000  # Characters held for the next reading. Older ones are only in the file.
TAIL = 8_000
FILE_LIMIT = 8_000_000


class Background:
    """One command, with its output and how it ended. It gets a number when it becomes a task."""

    def __init__(self, command: str, folder: Path, followed: bool = False) -> None:
        self.number = 0
        self.command = command
        self.spoke = False
        self._folder = folder
        self._failure: ToolError | None = None
        self._to_call, self._for_call = anyio.create_memory_object_stream[str]()
        if not followed:
            self._for_call.close()
        self.began = anyio.current_time()
        self.ending: str | None = None  # Such as "exited with code 1".
        self.code: int | None = None
        self.stopped_by = ""  # The bound of the sandbox that seems to have ended it.
        self._tail = ""
        self._unread = ""
        self._missed = 0
        self._saved = 0
        self._scope = anyio.CancelScope()
        self._news = anyio.Event()

    @property
    def file(self) -> Path:
        return self._folder / f"task-{self.number}.txt"

    async def run(self, launch: Launch) -> None:
        ending = "was stopped"
        try:
            with self._scope:
                self.code = (await run_process(launch, self._take, None)).code
                ending = f"exited with code {self.code}"
                if launch.confined:
                    self.stopped_by = blame(self._tail, failed=self.code != 0)
        except ToolError as error:
            ending, self._failure = f"failed: {str(error).rstrip('.')}", error
        finally:
            self.ending = ending
            self._to_call.close()
            self._news.set()

    async def relay(
        self,
        on_output: OnOutput,
        left_running: Callable[[], Awaitable[int]],
        timeout: float,
        grace: float,
    ) -> int | None:
        """Pass on the output until the command is over, and return its exit code.

        If it leaves processes that outlast `grace`, this runs on. Otherwise it has ended: also on a
        cancel, and on a timeout, for which None is returned.
        """
        code, limit = None, anyio.move_on_after(timeout)

        async def watch() -> None:
            nonlocal code
            code = await left_running()
            limit.deadline = anyio.current_time() + grace

        runs_on = False
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                with limit:
                    async for text in self._for_call:
                        await on_output(text)
                group.cancel_scope.cancel()
            runs_on = code is not None
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._for_call.close()
            if not runs_on and self.ending is None:
                with anyio.CancelScope(shield=True):
                    await self.stop()
        if self._failure:
            raise self._failure
        return self.code if code is None and not limit.cancelled_caught else code

    async def wait(self, timeout: float | None, until: str = "") -> None:
        """Wait for the command to end or, with `until`, for that text in the unread output."""
        wanted = re.compile(re.escape(until), re.IGNORECASE)
        with anyio.move_on_after(timeout):
            while self.ending is None and not (until and wanted.search(plain(self._unread))):
                await self._news.wait()

    async def stop(self) -> None:
        self._scope.cancel()
        await self.wait(None)

    def read(self, room: int) -> str:
        """The output since the last read, cut to its last `room` characters."""
        unread = plain(self._unread)
        text = unread[-room:]
        missed = self._missed + len(unread) - len(text)
        self._unread, self._missed = "", 0
        if not missed:
            return text
        kept = "The whole output is" if self._saved < FILE_LIMIT else "Its start is"
        return f"[{missed:,} characters left out. {kept} in {self.file}]\n{text}"

    async def _take(self, text: str) -> None:
        # Model servers and editors written in C take a NUL for the end of the text.
        text, self.spoke = text.replace("\0", "\N{SYMBOL FOR NULL}"), True
        with suppress(anyio.BrokenResourceError):
            await self._to_call.send(text)
            return
        self._save(plain(text)[: FILE_LIMIT - self._saved])
        self._tail = (self._tail + text)[-TAIL:]
        self._unread += text
        self._missed += max(len(self._unread) - UNREAD, 0)
        self._unread = self._unread[-UNREAD:]
        self._news.set()
        self._news = anyio.Event()
        await anyio.sleep(0.01)  # Or a program that never stops writing would take a whole core.

    def _save(self, text: str) -> None:
        if not (text and self.number):
            return
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self.file.open("ab") as file:
                file.write(text.encode(errors="replace"))
            self._saved += len(text)
        except OSError:
            self._saved = FILE_LIMIT
