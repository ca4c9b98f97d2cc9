"""Deletes old snapshots, to keep those of all projects within an age and a size limit.

These functions block, so callers run them in a thread.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from acp_server.snapshots.store import snapshots_dir
from acp_server.workspace.locking import try_lock

HOUR = 3600  # What was used more recently than this may belong to a running turn.


class _Item(NamedTuple):
    is_blob: bool  # Git directories go first: they can be made again.
    used: float
    size: int
    path: Path


def prune(days: float, megabytes: float) -> None:
    """Delete the snapshots that exceed the limits, at most once an hour."""
    now, stamp = time.time(), snapshots_dir() / "pruned"
    with suppress(OSError):
        if stamp.exists() and stamp.stat().st_mtime > now - HOUR:
            return
        stamp.touch()
        items = sorted(_items())
        total = sum(item.size for item in items)
        expired = now - days * 24 * HOUR
        for item in sorted(items, key=lambda item: item.used >= expired):
            if item.used < now - HOUR and (item.used < expired or total > megabytes * 10**6):
                _delete(item)
                total -= item.size


def _items() -> Iterator[_Item]:
    for blob in snapshots_dir().glob("blobs/*"):
        with suppress(OSError):
            status = blob.stat()
            yield _Item(True, status.st_mtime, status.st_size, blob)
    for lock in snapshots_dir().glob("*/lock"):
        with suppress(OSError):
            size = sum(file.lstat().st_size for file in lock.parent.rglob("*"))
            yield _Item(False, lock.stat().st_mtime, size, lock.parent)


def _delete(item: _Item) -> None:
    with suppress(OSError):
        if item.is_blob:
            item.path.unlink()
            return
        with (item.path / "lock").open("rb") as lock:
            if try_lock(lock.fileno()):
                (item.path / "git/ready").unlink(missing_ok=True)
                shutil.rmtree(item.path)
