"""Records the state of the disk at one moment, for undo. Such a record is a survey.

A snapshot holds what git sees. A survey adds the loose files (ignored, large, or in a further
directory) within a budget, and permissions. It names what it could not keep.
"""

import dataclasses
import os
import stat
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.files import Entry, is_left_out
from acp_server.core.messages import Data
from acp_server.snapshots import Snapshot, Snapshots, Unavailable, blobs, ignoring
from acp_server.snapshots.walking import Held, Listing, Stamp, Walker

BUDGET = 200_000_000  # Bytes of loose files. The smallest are kept first.
REUSED_FOR = 600  # Seconds. What a survey holds must be marked as used, or it may be pruned.
# Up to so many files, looking at each is quicker than running git, and shows permissions too.
MOST_RECHECKED = 3000
_MOST_READ = 200  # Changed files that are read without git.


class Loose(Data, array_like=True):
    """A file that no snapshot holds."""

    entry: Entry
    stand_in: Entry  # What `entry` would be if the file were left out.


class Survey(Data):
    """The files at one moment. It is stored while a process runs, in case we are killed."""

    time: float
    snapshot: Snapshot
    loose: dict[str, Loose]
    modes: dict[str, int]  # Of the files that have an unusual one.
    folders: dict[str, int]
    generated: tuple[str, ...]  # Folders that a build makes.
    unlisted: tuple[str, ...]  # Other folders whose files are not known.

    @property
    def left_out(self) -> list[str]:
        """The files of which there is no copy, smallest first."""
        return [name for name, file in self.loose.items() if file.entry.kind == "left_out"]

    @property
    def not_kept(self) -> list[str]:
        """The files and folders that undo could not bring back."""
        return sorted([*self.left_out, *self.unlisted])


class Surveyor:
    """Takes one workspace's surveys, one at a time. It reads only the files that have changed."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._walker = Walker(snapshots.root)
        self._base: tuple[str, Held] | None = None
        self._held = Held(set(), set())
        self._last: tuple[Snapshot, Listing] | None = None
        self._stored: dict[str, tuple[Stamp, Loose | None]] = {}
        self._renewed = 0.0
        self._all_seen = 0  # When every file was last looked at.

    async def take(
        self, further: Sequence[Path], *, after_command: bool = False, thorough: bool = False
    ) -> Survey:
        """Survey the disk. Raises `Unavailable`.

        git is not run if no file came or went. `thorough` reads the permissions of every file, even
        in a large project.
        """
        if time.time() > self._renewed + REUSED_FOR:
            self._last, self._stored, self._renewed = None, {}, time.time()
        began, whole = time.time_ns(), thorough or len(self._held.files) <= MOST_RECHECKED
        try:
            # Commands often make files, and then git must run anyway.
            made = whole and after_command and self._walker.folders_changed(self._held)
            if whole and self._last and not made:
                if survey := await run_sync(self._again, *self._last, further):
                    return survey
                snapshot = await self._snapshots.take()
            else:
                snapshot = await self._with_git(restamp=whole)
            await self._hold(snapshot)
            self._all_seen = began if whole or not self._all_seen else self._all_seen
            return await run_sync(self._anew, snapshot, further)
        except OSError as error:
            raise Unavailable(str(error)) from error

    async def _with_git(self, restamp: bool) -> Snapshot:
        """Take a snapshot. While git runs, there is time to look at each file."""
        async with anyio.create_task_group() as tasks:
            if restamp:
                tasks.start_soon(run_sync, self._walker.restamp, self._held)
            try:
                return await self._snapshots.take()
            except Unavailable as error:  # The task group would wrap it.
                failure = error
        raise failure

    def _again(self, snapshot: Snapshot, last: Listing, further: Sequence[Path]) -> Survey | None:
        """A survey without git, if no file came or went and git would ignore the same ones."""
        began, held = time.time_ns(), self._held.files
        self._walker.restamp(self._held)
        listing = dataclasses.replace(self._walker.walk(self._held, further), began=began)
        self._all_seen = began
        if (listing.files.keys(), listing.generated) != (last.files.keys(), last.generated):
            return None
        changed = [name for name, stamp in listing.files.items() if stamp != last.files[name]]
        names = {*changed, *(name for name in _recent(last) if name in held)}
        if not names <= held or len(names | snapshot.overlay.keys()) > _MOST_READ:
            return None
        overlay = dict(snapshot.overlay)
        for name in names:
            found = self._snapshots.blobs.capture(self._snapshots.root, name)
            rules_differ = name.endswith(".gitignore") and found != overlay.get(name)
            if not found or is_left_out(found) or rules_differ:
                return None
            overlay[name] = found
        self._last = Snapshot(snapshot.base, overlay), listing
        return self._survey(*self._last)

    def _anew(self, snapshot: Snapshot, further: Sequence[Path]) -> Survey:
        listing = self._walker.walk(self._held, further)
        # What changed since, even while git ran, is recent, and so is read again before any reuse.
        self._last = snapshot, dataclasses.replace(listing, began=self._all_seen)
        return self._survey(snapshot, listing)

    async def _hold(self, snapshot: Snapshot) -> None:
        if self._last and self._last[0] == snapshot:
            return
        if not self._base or self._base[0] != snapshot.base:
            names = set(await self._snapshots.names(Snapshot(snapshot.base)))
            self._base = snapshot.base, Held(names, await run_sync(folders_of, names))
        base = self._base[1]
        added = {name for name, e in snapshot.overlay.items() if e and e.kind != "left_out"}
        files = (base.files - snapshot.overlay.keys()) | added
        self._held = Held(files, base.folders | folders_of(snapshot.overlay))
        self._last = None

    def _survey(self, snapshot: Snapshot, listing: Listing) -> Survey:
        return Survey(
            listing.began / 10**9,
            snapshot,
            self._keep_loose(listing),
            listing.modes,
            listing.folders,
            tuple(listing.generated),
            tuple(sorted(listing.unlisted)),
        )

    def _keep_loose(self, listing: Listing) -> dict[str, Loose]:
        stamps, held = listing.files, self._held.files
        names = stamps.keys() - held
        loose, stored, room = {}, {}, BUDGET
        for name in sorted(names, key=lambda name: (stamps[name][1], name)):
            stamp, known = stamps[name], self._stored.get(name)
            largest = min(room, blobs.LARGEST_KEPT)
            file = known[1] if known and known[0] == stamp else self._keep(name, stamp, largest)
            if file:
                loose[name] = file
                room -= 0 if file.entry.kind == "left_out" else stamp[1]
            if not listing.is_recent(stamp):
                stored[name] = stamp, file
        self._stored = stored
        return loose

    def _keep(self, name: str, stamp: Stamp, largest: int) -> Loose | None:
        if ignoring.is_cache(os.path.basename(name)):
            return None
        entry = stand_in = blobs.stand_in(stamp[1], stamp[2])
        with suppress(OSError):  # With no room to store it, it is left out like a large one.
            if not (found := self._snapshots.blobs.capture(self._snapshots.root, name, largest)):
                return None
            has_mode = found.kind in ("file", "executable")
            entry = replace(found, mode=stat.S_IMODE(stamp[0])) if has_mode else found
        return Loose(entry, stand_in)


def folders_of(names: Iterable[str]) -> set[str]:
    """Every folder above these files."""
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return folders


def _recent(listing: Listing) -> list[str]:
    older = listing.began - 2 * 10**9  # The longest tick. Most files are ruled out by this alone.
    return [n for n, s in listing.files.items() if s[3] > older and listing.is_recent(s)]
