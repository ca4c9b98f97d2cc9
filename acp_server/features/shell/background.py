"""A command that runs on after its call has ended."""

import re
from pathlib import Path

import anyio

from acp_server.core.errors import ToolError
from acp_server.processes.running import Launch, run_process
from acp_server.sandbox.blame import blame

UNREAD = 64_000  # Characters held for the next reading. Older ones are only in the file.
TAIL = 8_000
FILE_LIMIT = 8_000_000


class Background:
    """One background command, with its output and how it ended."""

    def __init__(self, number: int, command: str, file: Path) -> None:
        self.number = number
        self.command = command
        self.file = file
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

    async def run(self, launch: Launch) -> None:
        ending = "was stopped"
        try:
            with self._scope:
                self.code = (await run_process(launch, self._take, None)).code
                ending = f"exited with code {self.code}"
                if launch.confined:
                    self.stopped_by = blame(self._tail, failed=self.code != 0)
        except ToolError as error:
            ending = f"failed: {str(error).rstrip('.')}"
        finally:
            self.ending = ending
            self._news.set()

    async def wait(self, timeout: float | None, until: str = "") -> None:
        """Wait for the command to end or, with `until`, for that text in the unread output."""
        wanted = re.compile(re.escape(until), re.IGNORECASE)
        with anyio.move_on_after(timeout):
            while self.ending is None and not (until and wanted.search(self._unread)):
                await self._news.wait()

    async def stop(self) -> None:
        self._scope.cancel()
        await self.wait(None)

    def read(self, room: int) -> str:
        """The output since the last read, cut to its last `room` characters."""
        text = self._unread[-room:]
        missed = self._missed + len(self._unread) - len(text)
        self._unread, self._missed = "", 0
        if not missed:
            return text
        kept = "The whole output is" if self._saved < FILE_LIMIT else "Its start is"
        return f"[{missed:,} characters left out. {kept} in {self.file}]\n{text}"

    async def _take(self, text: str) -> None:
        text = text.replace("\0", "\N{SYMBOL FOR NULL}")
        self._save(text[: FILE_LIMIT - self._saved])
        self._tail = (self._tail + text)[-TAIL:]
        self._unread += text
        self._missed += max(len(self._unread) - UNREAD, 0)
        self._unread = self._unread[-UNREAD:]
        self._news.set()
        self._news = anyio.Event()
        await anyio.sleep(0.01)  # Or a program that never stops writing would take a whole core.

    def _save(self, text: str) -> None:
        if not text:
            return
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self.file.open("ab") as file:
                file.write(text.encode(errors="replace"))
            self._saved += len(text)
        except OSError:
            self._saved = FILE_LIMIT
