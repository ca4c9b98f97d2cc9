"""Ends the processes that commands leave behind, and removes the trial trees of a killed daemon.

Run as a script, it outlives the daemon by a moment: it reads the id of each command's process group
from a pipe, and ends them all when the pipe closes. The kernel closes it even after `kill -9`.
It imports only the standard library, so that it starts fast and stays small.
"""

import fcntl
import glob
import os
import select
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress

GRACE = 0.3  # Seconds between SIGTERM and SIGKILL: enough for git to remove its lock files.


def end_processes(groups: Collection[int], mark: bytes) -> None:
    """End these groups and, on Linux, all that left them but have `mark` in their environment."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + GRACE
        signalled: set[int] = set()
        while targets := _survivors(groups, mark):
            # A shell that outlived its child, even briefly, would start its next command.
            for target in sorted(targets - signalled, key=_oldest_first):
                with suppress(OSError):
                    os.kill(target, number)
            # Only now, since on a busy machine the search alone can outlast the grace.
            if time.monotonic() > deadline:
                break
            signalled |= targets
            time.sleep(0.005)
        if not targets:
            return


def _survivors(groups: Collection[int], mark: bytes) -> set[int]:
    """Targets for `kill`, to which a negative number means a whole group."""
    if sys.platform != "linux":
        return {-group for group in groups if _exists(group)}
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError):
            state, _parent, group, session = _about(pid, "stat").rpartition(b")")[2].split()[:4]
            if state == b"Z":
                continue
            if int(session) in groups:  # Each command leads a session as well as a group.
                found.add(-int(group))
            elif mark in _about(pid, "environ"):
                found.add(int(pid))
    return found


def _oldest_first(target: int) -> tuple[int, int]:
    with suppress(OSError, ValueError, IndexError):
        started = _about(str(abs(target)), "stat").rpartition(b")")[2].split()[19]
        return int(started), abs(target)
    return 0, abs(target)


def _about(pid: str, topic: str) -> bytes:
    with open(f"/proc/{pid}/{topic}", "rb") as file:
        return file.read()


def _exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def _remove_abandoned(trials: str) -> None:
    """Remove the trial trees whose lock nobody holds, as after `kill -9`."""
    for lock in glob.glob(f"{glob.escape(trials)}/*/.lock"):
        import shutil

        with suppress(OSError), open(lock, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(os.path.dirname(lock), ignore_errors=True)


def _watch(mark: bytes) -> None:
    groups: set[int] = set()
    while True:
        if select.select([0], [], [], 1 if groups else None)[0]:
            ids = os.read(0, 1 << 16)
            if not ids:
                return end_processes(groups, mark)
            groups.update(map(int, ids.split()))
        # Forget a group that has ended before the system can give its id to a stranger.
        groups = set(filter(_exists, groups))


if __name__ == "__main__":
    _watch(sys.argv[1].encode())
    _remove_abandoned(sys.argv[2])
