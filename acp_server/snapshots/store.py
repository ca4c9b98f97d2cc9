"""Takes, compares and reads one workspace's snapshots."""

import hashlib
import os
import stat
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.config import paths
from acp_server.core.files import Difference, Entry
from acp_server.core.places import holds
from acp_server.processes.git import GitError, fields
from acp_server.snapshots import ignoring
from acp_server.snapshots.blobs import Blobs, behind_link, fits
from acp_server.snapshots.shadow import Shadow, Status
from acp_server.snapshots.states import Snapshot, Unavailable
from acp_server.workspace.locking import try_lock

PATIENCE = 30  # Seconds for one snapshot.
FIRST_PATIENCE = 600  # For one that nobody waits for.
LARGE_INDEX = 200_000  # Bytes: about 2,000 files.
# Limits on what has to be copied: the files that the user's repository does not lend us.
MAX_FILES = 50_000
MAX_BYTES = 500_000_000
# Past these, the files that differ become part of a new base.
OVERLAY_FILES = 100
OVERLAY_BYTES = 5_000_000
_READ_AT_ONCE = 100


def snapshots_dir() -> Path:
    return paths.state_dir() / "snapshots" / "1"  # The format's version.


class Snapshots:
    """One workspace's snapshots, which several processes can share.

    Any method may raise `Unavailable`.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = snapshots_dir() / hashlib.sha256(os.fsencode(root)).hexdigest()[:24]
        self.blobs = Blobs(snapshots_dir() / "blobs")
        self.shadow = Shadow(self.folder / "git", root)
        self._rules: list[str] | None = None
        self._too_large = ""  # Found out once, so that it slows no second turn.
        self._preparing = False

    async def prepare(self) -> None:
        """Start a large project's first snapshot early, because it reads every file."""
        index = self.root / ".git" / "index"
        with suppress(Unavailable, OSError):
            if not self.shadow.warm and index.stat().st_size > LARGE_INDEX:
                self._preparing = True
                await self.take(FIRST_PATIENCE)
        self._preparing = False

    async def take(self, patience: float = PATIENCE) -> Snapshot:
        if holds(self.root, Path.home().resolve()):
            raise Unavailable("the workspace is a home folder, or holds one")
        if self._too_large:
            raise Unavailable(self._too_large)
        with self._explained(), anyio.move_on_after(patience):
            async with self._locked():
                try:
                    return await self._take()
                except GitError:
                    self.shadow.discard()
                    return await self._take()
        if self._preparing and patience < FIRST_PATIENCE:
            raise Unavailable("the workspace's first snapshot is still being taken")
        self._too_large = f"listing the workspace takes more than {patience:g} s"
        raise Unavailable(self._too_large)

    async def ignored(self) -> list[str]:
        """The files and whole folders that snapshots skip."""
        with self._explained():
            async with self._locked():
                return (await self.shadow.status("--ignored=matching")).ignored

    async def capture(self, root: Path, names: Collection[str]) -> dict[str, Entry | None]:
        """Store these files as they are now, ignored or not."""
        if not names:
            return {}
        with self._explained():
            return await run_sync(lambda: {name: self.blobs.capture(root, name) for name in names})

    async def differences(self, before: Snapshot, after: Snapshot) -> list[Difference]:
        names = {
            name
            for name in before.overlay.keys() | after.overlay.keys()
            if before.overlay.get(name, ...) != after.overlay.get(name, ...)
        }
        if before.base != after.base:
            with self._explained():
                flags = ("-r", "-z", "--name-only", before.base, after.base)
                names.update(fields(await self.shadow.git("diff-tree", *flags)))
        old, new = await self.entries(before, names), await self.entries(after, names)
        return [Difference(n, old[n], new[n]) for n in sorted(names) if old[n] != new[n]]

    async def entries(self, snapshot: Snapshot, names: Iterable[str]) -> dict[str, Entry | None]:
        names = list(names)
        with self._explained():
            in_base = [name for name in names if name not in snapshot.overlay]
            base = await self.shadow.entries(snapshot.base, in_base)
        return {name: snapshot.overlay.get(name, base.get(name)) for name in names}

    async def edited(self, snapshot: Snapshot, entries: Mapping[str, Entry | None]) -> Snapshot:
        """The snapshot with these files replaced.

        It has the key that a snapshot of such a tree would have.
        """
        base = await self.entries(Snapshot(snapshot.base), entries)
        overlay = snapshot.overlay | {name: e and e.content for name, e in entries.items()}
        return Snapshot(snapshot.base, {n: e for n, e in overlay.items() if base.get(n, ...) != e})

    async def names(self, snapshot: Snapshot) -> list[str]:
        """The name of every file in the snapshot."""
        with self._explained():
            listed = await self.shadow.git("ls-tree", "-rz", "--name-only", snapshot.base)
        names = {*fields(listed), *snapshot.overlay}
        return sorted(name for name in names if snapshot.overlay.get(name, True))

    async def keep(self, entries: Iterable[Entry | None]) -> None:
        """Make these readable for as long as pruning allows, whatever happens to any repository."""
        ids = {entry.id for entry in entries if entry and entry.kind != "left_out"}
        with self._explained():
            absent = await run_sync(lambda: [name for name in ids if not self.blobs.renew(name)])
            for start in range(0, len(absent), _READ_AT_ONCE):
                found = await self.shadow.read(absent[start : start + _READ_AT_ONCE])
                await run_sync(self._add_all, found.values())

    async def read(self, entry: Entry) -> bytes | None:
        """A stored file's bytes, or None if it was left out or has been pruned."""
        if entry.kind == "left_out":
            return None
        if (data := await run_sync(self.blobs.get, entry.id)) is not None:
            return data
        try:
            return (await self.shadow.read([entry.id])).get(entry.id)
        except GitError:
            return None

    def _add_all(self, contents: Iterable[bytes]) -> None:
        for data in contents:
            self.blobs.add(data)

    async def _take(self) -> Snapshot:
        fresh = not self.shadow.exists
        if fresh:
            await self.shadow.create()
        if self._rules is None or fresh:
            self._rules = await ignoring.outer_rules(self.root) + self._own_folders()
        self.shadow.exclude(self._rules)  # Another process may have written its own.
        status = await self._status(self._rules)
        self._limit(len(status.dirty), 0)
        sizes, left_out = await run_sync(self._sizes, status.dirty)
        size = sum(sizes.values())
        self._limit(len(sizes), size)
        many = len(status.dirty) - left_out > OVERLAY_FILES or size > OVERLAY_BYTES
        if many or not (status.settled and self.shadow.warm):
            await self.shadow.fold(list(sizes), list(set(status.dirty) - sizes.keys()))
            status = await self.shadow.status()
        return Snapshot(status.head, await self.capture(self.root, status.dirty))

    async def _status(self, rules: list[str]) -> Status:
        entered: set[str] = set()
        while True:
            status = await self.shadow.status()
            marked = set(map(ignoring.rule_for, ignoring.marked_folders(status.dirty))) - {*rules}
            if marked:
                rules += sorted(marked)
                self.shadow.exclude(rules)
            elif inner := [name for name in status.repositories if name not in entered]:
                entered.update(inner)
                await self.shadow.enter(inner)
            else:
                return status

    def _own_folders(self) -> list[str]:
        """Ignore rules for our state and cache folders, which CI often puts in the checkout."""
        own = (paths.state_dir().resolve(), paths.cache_dir().resolve())
        inside = (folder.relative_to(self.root) for folder in own if self.root in folder.parents)
        return [ignoring.rule_for(str(folder)) for folder in inside]

    def _sizes(self, names: list[str]) -> tuple[dict[str, int], int]:
        """The sizes of the files and links that fit a snapshot, and how many files do not."""
        sizes = {}
        for name in names:
            path = self.root / name
            try:
                status = path.lstat()
            except OSError:
                continue
            storable = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            if storable and fits(path, status) and not behind_link(path):
                sizes[name] = status.st_size
        return sizes, sum(os.path.isfile(self.root / name) for name in names if name not in sizes)

    def _limit(self, files: int, size: int) -> None:
        if files > MAX_FILES or size > MAX_BYTES:
            amount = f"{MAX_FILES:,} files" if files > MAX_FILES else f"{MAX_BYTES // 10**6} MB"
            self._too_large = f"the workspace has over {amount} that git neither holds nor ignores"
            raise Unavailable(self._too_large)

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(self.folder / "lock", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            while not try_lock(lock):  # noqa: ASYNC110 (another process has no event to set)
                await anyio.sleep(0.02)
            os.utime(lock)  # Pruning goes by this.
            self.shadow.forget_locks()
            yield
        finally:
            os.close(lock)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (GitError, OSError) as error:
            raise Unavailable(str(error)) from error
