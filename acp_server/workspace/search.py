"""Searches files on disk, with ripgrep where it is installed and with `scan.py` elsewhere.

Invariant: both get the same list of files and print the same form, so only the speed differs.
"""

import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.core.messages import Data
from acp_server.processes.running import Launch, command_environment, run_process
from acp_server.workspace import scan

_ARGUMENT_BYTES = 100_000  # Well within every system's limit for one command line.
_RECORD = re.compile(r"([^\0]+)\0(\d+):(.*)")
_RIPGREP_FLAGS = (
    "--no-config --no-messages --no-heading --with-filename --line-number --null --crlf "
    f"--color=never --threads=1 --max-columns={scan.MAX_COLUMNS} --max-columns-preview"
)


class Hit(Data):
    """One line that matches a search."""

    path: Path
    line: int
    text: str


class BadPattern(Exception):
    """Neither search engine accepts the pattern as a regular expression."""


async def search(
    pattern: str, folder: Path, names: Sequence[str], take: Callable[[Hit], bool]
) -> bool:
    """Pass each matching line to `take`, in order, until it returns False.

    Returns whether it took them all.
    """
    engine = await _engine(pattern, folder)
    unfinished = ""

    async def parse(output: str) -> None:
        nonlocal unfinished
        *records, unfinished = (unfinished + output).split("\n")
        for found in filter(None, map(_RECORD.match, records)):
            if not take(Hit(folder / found[1], int(found[2]), found[3].rstrip("\r"))):
                enough.cancel()
                await anyio.lowlevel.checkpoint()

    with anyio.CancelScope() as enough:
        for batch in await run_sync(lambda: list(_batches(folder, names))):
            await run_process(_launch((*engine, *batch), folder), parse, None)
    return not enough.cancel_called


async def _engine(pattern: str, folder: Path) -> tuple[str, ...]:
    """The command that searches for `pattern` in the files that follow it."""

    async def ignore(_: str) -> None:
        pass

    if ripgrep := shutil.which("rg"):
        command = (ripgrep, *_RIPGREP_FLAGS.split(), f"--regexp={pattern}")
        # It exits with 2 for a pattern that it cannot read, such as one with a lookbehind.
        if (await run_process(_launch((*command, os.devnull), folder), ignore, None)).code < 2:
            return command
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadPattern(str(error)) from error
    return (sys.executable, "-I", "-S", "-u", "-W", "ignore", scan.__file__, pattern)


def _launch(argv: tuple[str, ...], folder: Path) -> Launch:
    return Launch(argv, folder, command_environment(()))


def _batches(folder: Path, names: Sequence[str]) -> Iterator[list[str]]:
    """Group the regular files for searching.

    Others are skipped: a link may lead out of the folder, and a pipe may never end.
    """
    batch: list[str] = []
    size = 0
    for name in names:
        with suppress(OSError):
            if stat.S_ISREG(os.lstat(f"{folder}/{name}").st_mode):
                batch.append(f"./{name}")  # So that no name reads as an option.
                size += len(os.fsencode(name)) + 16
        if size > _ARGUMENT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
