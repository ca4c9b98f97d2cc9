"""Stops a command whose processes together use too much memory, or are too many.

The kernel's own limits count one process's memory at a time, and exempt root from the number of
processes, so on Linux we count for ourselves. A thread does it, which a slow editor cannot stall.
"""

import os
import signal
import threading
from contextlib import suppress

from acp_server.core.messages import Data

INTERVAL = 0.2  # Seconds between two counts.


class ProcessLimits(Data):
    """The most processes and memory that one command may use."""

    processes: int
    memory_mb: int


class Watch:
    """Within the block, kills a process and its descendants if they pass a limit."""

    def __init__(self, pid: int, limits: ProcessLimits | None) -> None:
        self.excess = ""
        self._pid = pid
        self._limits = limits
        self._over = threading.Event()

    def __enter__(self) -> None:
        if self._limits:
            threading.Thread(target=self._watch, args=[self._limits], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def _watch(self, limits: ProcessLimits) -> None:
        while not self.excess and not self._over.wait(INTERVAL):
            family, megabytes = _census(self._pid)
            if len(family) > limits.processes:
                self.excess = f"over {limits.processes} processes (`sandbox.max_processes`)"
            elif megabytes > limits.memory_mb:
                self.excess = f"over {limits.memory_mb} MB of memory (`sandbox.max_memory_mb`)"
            for pid in family if self.excess else ():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def _census(top: int) -> tuple[list[int], int]:
    family, pages = [top], 0
    for pid in family:
        with suppress(OSError, ValueError):
            _, resident, shared = _numbers(f"/proc/{pid}/statm")[:3]
            pages += resident - shared
            for thread in os.listdir(f"/proc/{pid}/task"):
                family += _numbers(f"/proc/{pid}/task/{thread}/children")
    return family, pages * os.sysconf("SC_PAGE_SIZE") >> 20


def _numbers(path: str) -> list[int]:
    with open(path) as file:
        return list(map(int, file.read().split()))
