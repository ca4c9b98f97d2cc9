"""The Linux sandbox that needs no namespaces: Landlock guards the disk, and seccomp the network."""

import marshal
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from acp_server.processes.running import Launch
from acp_server.sandbox import seccomp
from acp_server.sandbox.bounds import Bounds

OLDEST_ABI = 3  # Before it, any file could be truncated.
_UNIX_SOCKETS_ABI = 9
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "shm")
_ENTRY = str(Path(__file__).with_name("landlock_entry.py"))
_PLAN = "\0plan"  # No real argument can be this word.


def abi() -> int:
    from acp_server.sandbox import landlock_entry  # With ctypes, which few runs need.

    return landlock_entry.abi()


def confine(launch: Launch, bounds: Bounds) -> Launch:
    hidden = set(bounds.hidden)
    writable = [*bounds.writable, bounds.temp, *(Path("/dev", name) for name in _DEVICES)]
    readable = [*_all_but(Path("/"), hidden), *bounds.readable]
    families: tuple[int, ...] = ()
    families += (seccomp.AF_INET, seccomp.AF_INET6, seccomp.AF_NETLINK) if bounds.network else ()
    families += (seccomp.AF_UNIX,) if abi() >= _UNIX_SOCKETS_ABI else ()
    plan = (list(map(str, readable)), list(map(str, writable)), seccomp.program(families))
    argv = (sys.executable, "-I", "-S", _ENTRY, _PLAN, *launch.argv)
    return replace(launch, argv=argv, files=launch.files | {_PLAN: marshal.dumps(plan)})


def _all_but(folder: Path, hidden: Collection[Path]) -> Iterator[Path]:
    """The paths to grant so that all but the hidden places can be reached.

    Landlock only grants, so a place is hidden by granting all that lies beside it.
    """
    on_the_way = {parent for path in hidden for parent in path.parents}
    waiting = [folder]
    while waiting:
        with suppress(OSError):
            for child in waiting.pop().iterdir():
                if child in hidden:
                    continue
                if child in on_the_way:
                    waiting.append(child)
                else:
                    yield child
