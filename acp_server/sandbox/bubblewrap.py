"""The Linux sandbox that uses namespaces: a command gets its own view of the disk, its own
processes and its own loopback.
"""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.places import beneath, within
from acp_server.processes.running import Launch, find_program
from acp_server.sandbox import seccomp
from acp_server.sandbox.bounds import Bounds

TEMP = Path("/tmp")
# Where daemons, editors and terminals listen. A network namespace does not stop a Unix socket.
_EMPTIED = (TEMP, Path("/var/tmp"), Path("/run"))
_FAMILIES = (seccomp.AF_UNIX, seccomp.AF_INET, seccomp.AF_INET6, seccomp.AF_NETLINK)
_FILTER = "\0seccomp"  # No real argument can be this word.
_TOOL_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH")
_TOOL_HOMES = ("VIRTUAL_ENV", "CARGO_HOME", "RUSTUP_HOME", "GOROOT", "GOPATH", "JAVA_HOME")

Mount = tuple[Path, tuple[str, ...]]  # A place, and the arguments that put something there.


def program() -> str | None:
    """Find `bwrap`. The system's own is preferred, since PATH may lead into the workspace."""
    return find_program("bwrap") or shutil.which("bwrap")


@cache
def can_overlay(folder: Path) -> bool:
    """Whether a folder can seem writable while the writes are dropped. It takes bubblewrap 0.10."""
    argv = [program() or "bwrap", "--ro-bind", "/", "/", *overlay(folder), "true"]
    return subprocess.run(argv, input=b"", capture_output=True).returncode == 0


def overlay(folder: Path) -> tuple[str, ...]:
    return ("--overlay-src", str(folder), "--tmp-overlay", str(folder))


def confine(
    launch: Launch, bounds: Bounds, swapped: Sequence[Mount] = (), network: Sequence[str] = ()
) -> Launch:
    """Wrap a command in bubblewrap.

    `swapped` puts another tree at a place, after all other mounts of the same depth.

    `network` is a command that enters a private network, to use instead of making one.
    """
    argv = [program() or "bwrap", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    argv += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    if not bounds.network:
        argv = [*network, *argv] if network else [*argv, "--unshare-net"]
    if os.geteuid() == 0 and launch.cwd.stat().st_uid != 0:
        argv += ["--cap-add", "CAP_DAC_OVERRIDE"]  # Root, in a container, on a user's checkout.
    argv += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    argv += ["--ro-bind", "/proc/sys", "/proc/sys"]  # Root may write there without capabilities.
    kept = _kept_in_sight(bounds, launch)
    hidden = _topmost([*bounds.hidden, *_listening_sockets(bounds, kept)], bounds)
    mounts = [*_mounts(bounds, hidden, kept), *swapped]
    for _, arguments in sorted(mounts, key=lambda mount: len(mount[0].parts)):
        argv += arguments
    for folder in filter(os.path.isdir, hidden):
        argv += ["--remount-ro", str(folder)]  # Or a write there would seem to succeed.
    files = {_FILTER: seccomp.program(_FAMILIES)} if seccomp.has_filter() else {}
    argv += ["--seccomp", _FILTER] if files else []
    argv += ["--chdir", str(launch.cwd), "--", *_process_limit(launch), *launch.argv]
    return replace(launch, argv=tuple(argv), files=launch.files | files)


def cover(original: Path, place: Path) -> tuple[str, ...]:
    """The arguments that hide a path behind an empty folder, or a file that cannot be opened."""
    return ("--tmpfs", str(place)) if original.is_dir() else ("--ro-bind", "/dev/null", str(place))


def _mounts(bounds: Bounds, hidden: Sequence[Path], kept: Sequence[Path]) -> Iterator[Mount]:
    yield TEMP, ("--bind", str(bounds.temp), str(TEMP))
    for folder in _EMPTIED[1:]:
        if folder.is_dir() and not folder.is_symlink():
            yield folder, ("--tmpfs", str(folder))
    for path in kept:
        yield path, ("--ro-bind", str(path), str(path))
    for path in (*bounds.writable, *_pinned(bounds, hidden)):
        yield path, ("--bind", str(path), str(path))
    for path in bounds.readable:
        yield path, ("--ro-bind-try", str(path), str(path))
    for path in hidden:
        yield path, cover(path, path)


def _kept_in_sight(bounds: Bounds, launch: Launch) -> list[Path]:
    """The paths inside the emptied folders that a command still needs: its surroundings and its
    tools.
    """
    found = {_below(TEMP, path) for path in (launch.cwd, Path.home())}
    found |= _emptied_tools(
        tuple(launch.env.get(name, "") for name in (*_TOOL_PATHS, *_TOOL_HOMES))
    )
    if bounds.network and _is_emptied(resolver := Path("/etc/resolv.conf").resolve()):
        found.add(resolver)
    places = {path for path in found if path and os.path.exists(path)}
    return sorted(path for path in places if not beneath(path, places))


@lru_cache(maxsize=16)
def _emptied_tools(variables: tuple[str, ...]) -> frozenset[Path]:
    """The places that these lists of paths name inside the emptied folders."""
    entries = (entry for value in variables for entry in value.split(os.pathsep))
    named = (Path(os.path.normpath(entry)) for entry in entries if os.path.isabs(entry))
    # A program in `bin` needs the `lib` beside it.
    needed = (p.parent if p.name == "bin" and p.parent not in _EMPTIED else p for p in named)
    return frozenset(filter(_is_emptied, needed))


def _below(folder: Path, path: Path) -> Path | None:
    return folder / path.relative_to(folder).parts[0] if beneath(path, [folder]) else None


def _is_emptied(path: Path) -> bool:
    return beneath(path, _EMPTIED)


def _pinned(bounds: Bounds, hidden: Sequence[Path]) -> set[Path]:
    """The parent folders to make mount points.

    A mount point cannot be renamed, so nothing protected can be moved aside with its folder.
    """
    guarded = {*bounds.readable, *hidden}
    return {
        folder
        for path in guarded
        for folder in path.parents
        if beneath(folder, bounds.writable) and not within(folder, guarded)
    }


def _topmost(hidden: Sequence[Path], bounds: Bounds) -> list[Path]:
    """Leave out what another cover hides already."""
    covered, shown = set(hidden), {*bounds.writable, *bounds.readable}

    def in_sight(path: Path) -> bool:
        nearest = next((up for up in path.parents if up in covered or up in shown), None)
        return nearest not in covered

    return sorted(filter(in_sight, covered))


def _listening_sockets(bounds: Bounds, kept: Sequence[Path]) -> Iterator[Path]:
    """Find the sockets outside the emptied folders, such as Docker Desktop's or an editor's, so
    that each can be hidden.
    """
    try:
        rows = [row.split(None, 7) for row in Path("/proc/net/unix").read_bytes().splitlines()]
    except OSError:
        return
    shown = {*kept, *bounds.writable, *bounds.readable}
    for name in {row[7] for row in rows if len(row) == 8 and row[7].startswith(b"/")}:
        with suppress(OSError):
            path = Path(os.path.realpath(os.fsdecode(name)))
            in_sight = not _is_emptied(path) or beneath(path, shown)
            if in_sight and path not in bounds.writable and stat.S_ISSOCK(path.stat().st_mode):
                yield path


def _process_limit(launch: Launch) -> tuple[str, ...]:
    """A hard stop for a fork bomb, above the watched limit. The kernel counts threads as well."""
    prlimit = find_program("prlimit")
    if not (prlimit and launch.limits) or os.geteuid() == 0:  # Root is exempt.
        return ()
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    wanted = 4 * launch.limits.processes
    return (prlimit, f"--nproc={wanted}") if hard < 0 or wanted < hard else ()
