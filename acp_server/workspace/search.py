"""Searches files on disk, with ripgrep where it is installed and with `scan.py` elsewhere.

Invariant: both get the same files and print the same form, so only the speed differs. A file that
`read_file` must convert (another encoding, a notebook) is searched in a converted copy.
"""

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.processes.running import Launch, command_environment, run_process
from acp_server.source.notebooks import readable
from acp_server.workspace import scan
from acp_server.workspace.disk import MAX_BYTES
from acp_server.workspace.encoding import decode

MAX_COLUMNS = 300
_ARGUMENT_BYTES = 100_000  # Well within every system's limit for one command line.
_HEAD = 8192  # Bytes that tell a binary file.
_RECORD = lazy_pattern(r"([^\0]+)\0(\d+)(?::(\d+):|-)(.*)")
_RIPGREP = ("--no-config", "--no-messages", "--null", "--color=never")
_FOR_MATCHES = (
    "--no-heading --with-filename --line-number --column --crlf --threads=1 "
    f"--max-columns={MAX_BYTES} --max-columns-preview"
)
# A zero byte, a lone CR, or bytes that are no UTF-8.
_NOT_PLAIN = (
    r"(?-u)[\x00\xc0\xc1\xf5-\xff]|\r.|[\xc2-\xf4]([^\x80-\xbf]|$)|(^|[\x01-\x7f])[\x80-\xbf]"
    r"|[\xc2-\xdf][\x80-\xbf]{2}|[\xe0-\xf4][\x80-\xbf]([^\x80-\xbf]|$)"
)
# A notebook, or a name that would break a line of the engine's output.
_COPIED_BY_NAME = lazy_pattern(r"(?i)\.ipynb$|\n")
_MOST_KNOWN = 300_000
_known_plain: set[int] = set()  # Stamps of files, so that later searches read them only once.


class Query(Data):
    """What to search for."""

    pattern: str
    ignore_case: bool = False
    context: int = 0  # Lines before and after each match.
    first_only: bool = False  # Of each file's matches.


class Hit(Data):
    """One line that matches a search, or stands near one that does."""

    path: Path
    line: int
    text: str
    matches: bool = True


class BadPattern(Exception):
    """Neither search engine accepts the pattern as a regular expression."""


async def search(
    query: Query, folder: Path, names: Sequence[str], take: Callable[[Hit], bool]
) -> bool:
    """Pass each line that is found to `take`, in order, until it returns False.

    Returns whether it took them all.
    """
    engine = await _engine(query, folder)
    unfinished: list[str] = []
    originals: dict[str, str] = {}  # By the name of the file that is searched for each.

    async def parse(output: str) -> None:
        ended, line_end, rest = output.rpartition("\n")
        records = "".join([*unfinished, ended]).split("\n") if line_end else []
        unfinished[:] = [rest] if line_end else [*unfinished, rest]
        for found in filter(None, map(_RECORD.match, records)):
            path = folder / originals.get(found[1], found[1])
            text = _around(found[4].rstrip("\r"), int(found[3] or 1))
            if not take(Hit(path, int(found[2]), text, matches=bool(found[3]))):
                enough.cancel()
                await anyio.lowlevel.checkpoint()

    with anyio.CancelScope() as enough:
        for batch in await run_sync(lambda: list(_batches(folder, names))):
            with tempfile.TemporaryDirectory() as copies:
                doubtful = await _maybe_not_plain(folder, batch)
                originals = await run_sync(_searchable, folder, batch, doubtful, Path(copies))
                if originals:
                    await run_process(_launch((*engine, *originals), folder), parse, None)
    return not enough.cancel_called


def _around(line: str, column: int) -> str:
    """A long line, cut down to the part around a column that is counted in bytes."""
    if len(line) <= MAX_COLUMNS:
        return line
    at = len(line.encode()[: column - 1].decode(errors="ignore"))
    start = min(max(at - MAX_COLUMNS // 3, 0), len(line) - MAX_COLUMNS)
    end = start + MAX_COLUMNS
    return ("[...] " if start else "") + line[start:end] + (" [...]" if end < len(line) else "")


async def _engine(query: Query, folder: Path) -> tuple[str, ...]:
    """The command that searches the files that follow it."""

    async def ignore(_: str) -> None:
        pass

    if ripgrep := shutil.which("rg"):
        flags = [*_RIPGREP, *_FOR_MATCHES.split(), f"--context={query.context}"]
        flags += ["--ignore-case"] * query.ignore_case + ["--max-count=1"] * query.first_only
        command = (ripgrep, *flags, f"--regexp={query.pattern}")
        # It exits with 2 for a pattern that it cannot read, such as one with a lookbehind.
        if (await run_process(_launch((*command, os.devnull), folder), ignore, None)).code < 2:
            return command
    try:
        re.compile(query.pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadPattern(str(error)) from error
    python = (sys.executable, "-I", "-S", "-u", "-W", "ignore", scan.__file__)
    case = "any" if query.ignore_case else "exact"
    return (*python, query.pattern, case, str(query.context), str(int(query.first_only)))


async def _maybe_not_plain(folder: Path, stamps: dict[str, int]) -> set[str]:
    """The files that may need converting. ripgrep rules out the others much faster than we can."""
    names = [name for name, stamp in stamps.items() if stamp not in _known_plain]
    if not (names and (ripgrep := shutil.which("rg"))):
        return set(names)
    output: list[str] = []

    async def keep(text: str) -> None:
        output.append(text)

    flags = (*_RIPGREP, "--files-with-matches", "--text", "--encoding=none")
    await run_process(_launch((ripgrep, *flags, "-e", _NOT_PLAIN, *names), folder), keep, None)
    found = {*"".join(output).split("\0"), *filter(_COPIED_BY_NAME.search, names)}
    if len(_known_plain) > _MOST_KNOWN:
        _known_plain.clear()
    _known_plain.update(stamps[name] for name in names if name not in found)
    return found


def _searchable(
    folder: Path, names: Iterable[str], doubtful: set[str], copies: Path
) -> dict[str, str]:
    """Map the files to search, which may be copies, to the names that they stand for."""
    originals = {}
    for number, name in enumerate(names):
        with suppress(OSError):
            plain = _plain_form(folder / name, copies / str(number)) if name in doubtful else name
            if plain:
                originals[plain] = name
    return originals


def _plain_form(path: Path, copy: Path) -> str | None:
    """The name of a file that has this one's text in UTF-8. None for a binary file."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
        if b"\0" in head and not decode(head):
            return None
        data = head + file.read(MAX_BYTES)
    if len(data) > MAX_BYTES:
        return str(path)
    if not (document := decode(data)):
        return None
    text = readable(path.name, document.text).encode()
    if text == data and "\n" not in str(path):
        return str(path)
    copy.write_bytes(text)
    return str(copy)


def _launch(argv: tuple[str, ...], folder: Path) -> Launch:
    return Launch(argv, folder, command_environment(()))


def _batches(folder: Path, names: Sequence[str]) -> Iterator[dict[str, int]]:
    """Group the regular files for searching, each with a stamp that changes when it does.

    Others are skipped: a link may lead out of the folder, and a pipe may never end.
    """
    batch: dict[str, int] = {}
    size = 0
    for name in names:
        with suppress(OSError):
            if stat.S_ISREG((status := os.lstat(f"{folder}/{name}")).st_mode):
                stamp = hash((name, status.st_ino, status.st_size, status.st_ctime_ns))
                batch[f"./{name}"] = stamp  # So that no name reads as an option.
                size += len(os.fsencode(name)) + 16
        if size > _ARGUMENT_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
