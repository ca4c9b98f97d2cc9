"""Keeps two processes of ours from editing in one folder at the same moment.

The lock is on the folder itself, so it needs no file of its own and ends with its process.
"""

import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio

PATIENCE = 25  # Seconds. After that the holder is taken to be another program, and is ignored.


@asynccontextmanager
async def editing(path: Path) -> AsyncIterator[None]:
    """Hold the folder of a file while the file is read, merged and written."""
    with ExitStack() as stack:
        # The folder may not exist yet, and some file systems have no locks.
        with suppress(OSError), anyio.move_on_after(PATIENCE):
            folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, folder)
            while not try_lock(folder):  # noqa: ASYNC110 (another process has no event to set)
                await anyio.sleep(0.002)
        yield


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
