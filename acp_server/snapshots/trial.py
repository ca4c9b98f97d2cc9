"""Makes trial trees: temporary copies of the project at another state, with the environment that
git ignores.

Invariant: the user's files are never swapped. Where bubblewrap runs, a command finds the trial at
the workspace's own path, so an editable install imports it. Elsewhere it runs in the copy, and
Python's imports are redirected there.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config import paths
from acp_server.processes.git import GitError
from acp_server.processes.running import Launch, start_reaper
from acp_server.snapshots import Difference, Entry, Snapshot, Snapshots, Unavailable
from acp_server.snapshots.blobs import place
from acp_server.snapshots.shadow import Shadow
from acp_server.snapshots.trial_files import IgnoredFileLinker, forget_bytecode, remove
from acp_server.workspace.locking import try_lock

_HOOK = Path(__file__).with_name("trial_imports.py")


class Trial:
    """A temporary copy of the project, in which commands run without changing the user's files."""

    def __init__(self, snapshots: Snapshots, start: Snapshot, home: Path, mounted: bool) -> None:
        self.root = snapshots.root  # The user's workspace.
        self.home = home
        self.folder = home / self.root.name  # Where we find the trial's files.
        self.mounted = mounted
        self._origin = home / ".origin"  # Where a command finds the user's.
        self._snapshots = snapshots
        self._start = start
        self._shadow = Shadow(snapshots.shadow.folder, self.folder, home / ".index")
        self._borrower = IgnoredFileLinker(self.root, self.folder, self._origin)

    @property
    def place(self) -> Path:
        """Where a command finds the trial's files."""
        return self.root if self.mounted else self.folder

    @property
    def redirects_python(self) -> bool:
        """Whether a Python that ran here is known to have imported the trial's code."""
        return self.mounted or (self.folder / ".acp-agent-redirected.tmp").exists()

    def mounts(self) -> tuple[str, ...]:
        """bubblewrap's arguments, in place of those that bind the workspace."""
        root, origin = str(self.root), str(self._origin)
        return ("--ro-bind", root, origin, "--bind", str(self.folder), root)

    def enter(self, launch: Launch) -> Launch:
        """Rewrite a launch meant for the workspace so that it runs in the trial tree."""
        if self.mounted:
            outer = ("bwrap", "--dev-bind", "/", "/", *self.mounts(), "--chdir", str(launch.cwd))
            return replace(launch, argv=(*outer, "--", *launch.argv))
        search = filter(None, (str(self.home / ".python"), launch.env.get("PYTHONPATH")))
        env = {
            "PYTHONPATH": os.pathsep.join(search),
            "ACP_TRIAL_ROOT": str(self.root),
            "ACP_TRIAL_FOLDER": str(self.folder),
        }
        inside = launch.cwd.is_relative_to(self.root)
        cwd = self.folder / launch.cwd.relative_to(self.root) if inside else launch.cwd
        return replace(launch, cwd=cwd, env=launch.env | env)

    async def write(self, name: str, data: bytes | None) -> None:
        """Replace a file's bytes, or with None delete it. `name` is relative."""
        executable = os.access(self.folder / name, os.X_OK)
        entry = Entry("executable" if executable else "file", "")
        await run_sync(self._put, name, None if data is None else entry, data or b"")

    async def apply(self, entries: Mapping[str, Entry | None]) -> None:
        """Put files into the state that some snapshot has."""
        for name, entry in sorted(entries.items(), key=lambda item: item[1] is not None):
            if entry and entry.kind == "left_out":
                await run_sync(self._put, name, None, b"")
                await run_sync(self._borrower.borrow, name)
                continue
            data = await self._snapshots.read(entry) if entry else b""
            if data is None:
                raise Unavailable(f"the earlier text of {name} is no longer stored")
            await run_sync(self._put, name, entry, data)

    async def make_writable(self, path: Path) -> bool:
        """Replace the link that leads to `path`, as a command names it, by a copy.

        Says whether there was such a link.
        """
        top = next((up for up in (self._origin, self.place) if path.is_relative_to(up)), None)
        if not top or ".." in path.parts:
            return False
        with _explained():
            return await run_sync(self._borrower.copy_lent, path.relative_to(top))

    async def changes(self) -> list[Difference]:
        """The files changed in the trial tree since it was opened.

        `Snapshots.read` gives the bytes.
        """
        with _explained():
            dirty = (await self._shadow.status()).dirty
        own = [name for name in dirty if not self._borrower.lent(name)]
        now = Snapshot(self._start.base, await self._snapshots.capture(self.folder, own))
        found = await self._snapshots.differences(self._start, now)
        return [each for each in found if not self._borrower.lent(each.path)]

    async def fill(self) -> None:
        self.folder.mkdir()
        if self.mounted:
            self._origin.mkdir()
        else:
            self._origin.symlink_to(self.root)
            (self.home / ".python").mkdir()
            shutil.copyfile(_HOOK, self.home / ".python/sitecustomize.py")
        await self._shadow.git("read-tree", "--reset", "-u", self._start.base)
        await self.apply(self._start.overlay)
        # Only under a read-only mount is the user's repository safe from a command.
        extra = [".git"] if self.mounted and (self.root / ".git").exists() else []
        for name in [*await self._snapshots.ignored(), *extra]:
            if name not in self._start.overlay:
                await run_sync(self._borrower.borrow, name)

    def _put(self, name: str, entry: Entry | None, data: bytes) -> None:
        with _explained():
            path = self._borrower.own(name)
            remove(path)
            forget_bytecode(path)
            if entry:
                place(path, entry, data)
                self._borrower.retarget(path)
                return
            with suppress(OSError):  # Python would import an empty folder as a package.
                os.removedirs(path.parent)
            self.folder.mkdir(exist_ok=True)


@asynccontextmanager
async def open_trial(
    snapshots: Snapshots, snapshot: Snapshot | None = None, mount: bool = True, name: str = ""
) -> AsyncIterator[Trial]:
    """Open a trial tree of `snapshot`, or of the files as they are now. Raises `Unavailable`.

    Trials of one `name` have one path, so only one of them can be open.
    """
    start = snapshot or await snapshots.take()
    mounted = mount and await run_sync(can_mount)
    with _explained():
        start_reaper()
        trials = paths.trials_dir()
        trials.mkdir(mode=0o700, parents=True, exist_ok=True)
        await run_sync(sweep_trials)
        home = Path(tempfile.mkdtemp(dir=trials))
        home = home.rename(trials / name) if name else home
        lock = os.open(home / ".new", os.O_WRONLY | os.O_CREAT)
    try:
        trial = Trial(snapshots, start, home, mounted)
        with _explained():
            try_lock(lock)
            (home / ".new").rename(home / ".lock")  # A sweep never finds it unlocked.
            await trial.fill()
        yield trial
    finally:
        with anyio.CancelScope(shield=True), suppress(OSError):
            await run_sync(remove, home)
        os.close(lock)


@cache
def can_mount() -> bool:
    probe = ["bwrap", "--dev-bind", "/", "/", "true"]
    try:
        return subprocess.run(probe, capture_output=True, input=b"", timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def sweep_trials() -> None:
    """Remove the trials of processes that have died."""
    for lock in paths.trials_dir().glob("*/.lock"):
        with suppress(OSError), lock.open("rb") as file:
            if try_lock(file.fileno()):
                remove(lock.parent)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (GitError, OSError) as error:
        raise Unavailable(f"a trial tree could not be made: {error}") from error
