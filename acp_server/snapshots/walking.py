"""Lists the files of a workspace and of its further directories, ignored or not. It blocks.

It leaves out what a build can make again, and so never enters `node_modules`. A folder that has
not changed is not read again.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from acp_server.config import paths
from acp_server.core.places import holds
from acp_server.snapshots import ignoring

MOST_LOOSE = 10_000  # Files and folders that no snapshot holds. The nearest to the top are listed.
_UMASK = os.umask(0o022)
os.umask(_UMASK)
USUAL_MODES = {"file": 0o666 & ~_UMASK, "executable": 0o777 & ~_UMASK}
_UNREMARKABLE = {stat.S_IFREG | mode for mode in USUAL_MODES.values()}

# A file's mode, size, time of modification, time of change and inode.
Stamp = tuple[int, int, int, int, int]
_STAMP = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class Held(NamedTuple):
    """The files that a snapshot holds, and the folders that they are in."""

    files: Set[str]
    folders: Set[str]


@dataclass
class Listing:
    """What one walk found. Names are relative to the workspace, or absolute outside it."""

    began: int = field(default_factory=time.time_ns)
    files: dict[str, Stamp] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)  # Of the files that have an unusual one.
    folders: dict[str, int] = field(default_factory=dict)  # With their permissions.
    generated: dict[str, Stamp] = field(default_factory=dict)  # Folders that a build makes.
    unlisted: set[str] = field(default_factory=set)  # Other folders that were not read.

    def is_recent(self, stamp: Stamp) -> bool:
        """Whether the file could have changed again since the walk, and kept this stamp."""
        tick = 20_000_000 if stamp[3] % 10**9 else 2 * 10**9  # Some disks count whole seconds.
        return stamp[3] > self.began - tick


@dataclass
class _Folder:
    stamp: Stamp | None  # None if it cannot vouch for the names.
    names: frozenset[str]
    inner: list[str]
    marked: bool  # As a virtual environment or a cache.
    files: dict[str, Stamp] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)
    loose: frozenset[str] = frozenset()
    paths: list[bytes] = field(default_factory=list)  # Of `files`, once `restamp` has needed them.


class Walker:
    """Lists one workspace's files, each time that it is asked."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._prefix = f"{root}/"
        self._known: dict[str, _Folder] = {}
        self._own = {str(each.resolve()) for each in (paths.state_dir(), paths.cache_dir())}

    def walk(self, held: Held, further: Sequence[Path]) -> Listing:
        """A file that snapshots hold is looked at only if its folder has changed: see `restamp`."""
        found = Listing()
        outside = [folder for folder in further if not holds(self._root, folder)]
        homes = {str(folder) for folder in outside if holds(folder, Path.home())}
        tops = ["", *sorted({*map(str, outside)} - homes)]
        found.unlisted |= homes
        passed = {*self._own, str(self._root)}
        waiting, room = deque(tops), MOST_LOOSE
        known: dict[str, _Folder] = {}
        while waiting:
            name = waiting.popleft()
            stamp = self._stamp(name)
            if not stamp or not stat.S_ISDIR(stamp[0]) or name in known:
                continue
            above, _, last = name.rpartition("/")
            loose = name not in held.folders and name not in tops
            closed = loose and (room <= 0 or (last in ignoring.HISTORIES and above in tops))
            beside = known[above].names if above in known else ()
            if loose and (self._path(name) in passed or ignoring.is_generated(name, beside)):
                found.generated[name] = stamp
            elif closed or not (folder := self._read(name, stamp, found)):
                found.unlisted.add(name)
            elif loose and folder.marked:
                found.generated[name] = stamp
            else:
                known[name] = folder
                found.folders[name] = stat.S_IMODE(stamp[0])
                room -= loose + self._add_files(found, name, folder, held, room)
                waiting += folder.inner
        self._known = known
        return found

    def restamp(self, held: Held) -> None:
        """Look again at the files that snapshots hold, so that the next walk has their changes."""
        for name in self._known_of(held):
            folder = self._known[name]
            if len(folder.paths) != len(folder.files):
                folder.paths = [os.fsencode(self._path(each)) for each in folder.files]
            try:  # In one expression, since a loop in Python would take half as long again.
                stamps = list(map(_STAMP, map(os.lstat, folder.paths)))
            except OSError:
                folder.files = {}
                continue
            if stamps != list(folder.files.values()):
                self._look_at({*folder.files}, folder)

    def folders_changed(self, held: Held) -> bool:
        """Whether a file may have come or gone, since the last walk, beside those that are held."""
        return any(self._stamp(name) != self._known[name].stamp for name in self._known_of(held))

    def _known_of(self, held: Held) -> set[str]:
        return self._known.keys() & {"", *held.folders}

    def _add_files(self, found: Listing, name: str, folder: _Folder, held: Held, room: int) -> int:
        """Add a folder's files. Returns how many of them no snapshot holds."""
        wanted = folder.names
        loose = wanted - held.files
        if len(loose) > max(room, 100):
            found.unlisted.add(name)
            wanted, loose = wanted - loose, frozenset()
        if len(folder.files) != len(wanted):
            folder.files, folder.modes, folder.paths = {}, {}, []
            self._look_at(wanted, folder)
        else:
            self._look_at(loose | folder.loose, folder)  # Some may only just be held.
        folder.loose = loose
        found.files.update(folder.files)
        found.modes.update(folder.modes)
        return len(loose)

    def _look_at(self, names: Set[str], folder: _Folder) -> None:
        for name in names:
            if stamp := self._stamp(name):
                folder.files[name] = stamp
                if stamp[0] not in _UNREMARKABLE:
                    folder.modes[name] = stat.S_IMODE(stamp[0])
                elif folder.modes:
                    folder.modes.pop(name, None)

    def _read(self, name: str, stamp: Stamp, found: Listing) -> _Folder | None:
        if (known := self._known.get(name)) and known.stamp == stamp:
            return known
        prefix = f"{name}/" if name else ""
        files, inner = [], []
        with suppress(OSError), os.scandir(self._path(name)) as listing:
            for each in listing:
                if each.is_dir(follow_symlinks=False):
                    inner.append(prefix + each.name)
                elif each.is_symlink() or each.is_file():
                    files.append(prefix + each.name)
            names = frozenset(files)
            marked = any(name + marker in names for marker in ignoring.MARKERS)
            return _Folder(None if found.is_recent(stamp) else stamp, names, sorted(inner), marked)
        return None

    def _path(self, name: str) -> str:
        return name if name.startswith("/") else self._prefix + name

    def _stamp(self, name: str) -> Stamp | None:
        try:
            return _STAMP(os.lstat(name if name[:1] == "/" else self._prefix + name))
        except OSError:
            return None
