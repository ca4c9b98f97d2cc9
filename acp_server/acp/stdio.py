"""Reads and writes protocol lines on the process's standard streams.

Invariant: once these are claimed, no child and no stray `print` can touch the wire, and a line is
written whole even if its sender is cancelled.
"""

import os
import stat
from collections.abc import AsyncIterator

import anyio

MAX_LINE = 128 * 2**20  # Bytes. Far above a prompt with images, or a 10 MB buffer escaped.
BACKLOG = 2**20  # Bytes that may wait for a slow reader before senders do.
PIECE = 2**18


def claim_stdio() -> tuple[int, int]:
    """Private copies of descriptors 0 and 1. The originals become /dev/null and stderr."""
    source, sink = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return source, sink


async def read_lines(fd: int) -> AsyncIterator[bytes | None]:
    """Yield the lines read from `fd`, and None for each that was dropped for being too long."""
    pending = bytearray()
    too_long = False
    while piece := await _read(fd):
        *ends, start = piece.split(b"\n")
        for end in ends:
            yield None if too_long else bytes(pending) + end
            pending.clear()
            too_long = False
        pending += start
        if len(pending) > MAX_LINE:
            pending.clear()
            too_long = True
    if pending and not too_long:
        yield bytes(pending)


async def _read(fd: int) -> bytes:
    while True:
        try:
            await anyio.wait_readable(fd)
        except PermissionError:  # A plain file cannot be waited for, and need not be.
            await anyio.lowlevel.checkpoint()
        try:
            return os.read(fd, PIECE)
        except BlockingIOError:
            continue
        except OSError:
            return b""


class LineWriter:
    """Writes whole lines without blocking, queueing them while the reader is slow."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._backlog = bytearray()
        self._stalled = anyio.Event()
        self._drained = anyio.Event()
        self._patient = True
        mode = os.fstat(fd).st_mode
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):  # A terminal is shared with its shell.
            os.set_blocking(fd, False)

    def put(self, line: bytes) -> None:
        waiting = bool(self._backlog)
        self._backlog += line
        if not waiting:
            self._write_some()
            if self._backlog:
                self._stalled.set()

    async def keep_pace(self) -> None:
        while self._patient and len(self._backlog) > BACKLOG:
            await self._drained.wait()

    def stop_waiting(self) -> None:
        """When shutting down, a reader that has stopped must not hold up the senders."""
        self._patient = False
        self._wake_senders()

    async def flush(self) -> None:
        while self._backlog:
            await self._drained.wait()

    async def run(self) -> None:
        """Write what `put` could not."""
        while True:
            await self._stalled.wait()
            while self._backlog:
                await anyio.wait_writable(self._fd)
                self._write_some()
            self._stalled = anyio.Event()
            self._wake_senders()

    def _wake_senders(self) -> None:
        self._drained.set()
        self._drained = anyio.Event()

    def _write_some(self) -> None:
        try:
            del self._backlog[: os.write(self._fd, self._backlog)]
        except BlockingIOError:
            pass
        except OSError:
            self._backlog.clear()  # The reader has gone. The end of our input follows.
