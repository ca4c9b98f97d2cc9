"""Reads and writes whole files on disk. These functions block, so callers run them in a thread.

Invariant: a write changes the content and nothing else, and a failed write changes nothing.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acp_server.core.errors import ToolError
from acp_server.workspace.encoding import Document, decode

MAX_BYTES = 10_000_000
# Another's file, a closed folder or a bind mount: writable, but only in place.
_NOT_REPLACEABLE = (
    errno.EPERM,
    errno.EACCES,
    errno.EINVAL,
    errno.EBUSY,
    errno.EROFS,
    errno.ENOTSUP,
)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes | None:
    """The file's bytes, or None if there is no such file."""
    with _explained("read", path):
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISDIR(status.st_mode):
            raise ToolError("unsupported", f"{path} is a directory. Use list_files.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError("unsupported", f"{path} is a device, pipe or socket, not a file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    if len(data) > limit:
        size = f"{path} is larger than {MAX_BYTES // 1_000_000} MB"
        raise ToolError("unsupported", f"{size}. Use grep, or head, tail or sed in the shell.")
    return data


def load(path: Path) -> Document | None:
    """The file as a text document, or None if there is no such file."""
    data = read_bytes(path)
    if data is None:
        return None
    document = decode(data)
    if document is None:
        raise ToolError("unsupported", f"{path} is a binary file ({len(data)} bytes), not text.")
    return document


def check_writable(path: Path) -> None:
    """Refuse a read-only file.

    Renaming over a read-only file would succeed, against its owner's wish.
    """
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError("failed", f"{path} is read-only. Nothing was changed.")


def store(path: Path, data: bytes | None, expected: bytes | None) -> None:
    """Replace the content `expected` with `data`. None stands for no file."""
    if read_bytes(path, max(MAX_BYTES, len(expected or b""))) != expected:
        raise ToolError("conflict", f"{path} changed just now. Read it again, then redo the edit.")
    with _explained("write", path):
        if data is None:
            path.unlink(missing_ok=True)
        elif expected is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            _swap_in(path, data, None)
        elif (status := path.stat()).st_nlink > 1:
            _overwrite(path, data, expected)  # A rename would part it from its other names.
        else:
            try:
                _swap_in(path, data, status)
            except OSError as error:
                if error.errno not in _NOT_REPLACEABLE:
                    raise
                _overwrite(path, data, expected)


def make_executable(path: Path) -> None:
    """Let everyone who may read the file also execute it."""
    with suppress(FileNotFoundError):  # It is only a buffer.
        mode = path.stat().st_mode
        path.chmod(mode | (mode & 0o444) >> 2)


def remove_drafts(path: Path, pid: int) -> None:
    """Delete the temporary files that a killed process left beside this file."""
    with suppress(OSError):
        for draft in path.parent.glob(f".acp-agent-{pid}-*.tmp"):
            draft.unlink()


def draft_beside(path: Path) -> Path:
    """A free name for a file that will be renamed to `path`."""
    return path.with_name(f".acp-agent-{os.getpid()}-{os.urandom(4).hex()}.tmp")


def _swap_in(path: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = draft_beside(path)
    mode = 0o666 if old is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            os.chown(draft, old.st_uid, old.st_gid)
            shutil.copystat(path, draft)  # The mode, extended attributes and access lists.
            os.utime(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _overwrite(path: Path, data: bytes, old: bytes) -> None:
    with path.open("r+b", buffering=0) as file:
        # Grow first: if the disk is full, that shows before any old byte is gone.
        try:
            _write_at(file.fileno(), data[len(old) :], len(old))
            os.fsync(file.fileno())
        except OSError:
            file.truncate(len(old))
            raise
        _write_at(file.fileno(), data[: len(old)], 0)
        file.truncate(len(data))


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    while data:
        written = os.pwrite(descriptor, data, offset)
        data, offset = data[written:], offset + written


@contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise ToolError("failed", f"Cannot {verb} {path}: {error.filename} is a file.") from error
    except OSError as error:
        raise ToolError("failed", f"Cannot {verb} {path}: {error.strerror}.") from error
