"""Gives a trial tree the files that snapshots skip. These functions block.

Invariant: we never write through a link, since one may lead into the user's workspace.
"""

import glob
import os
import re
import shutil
import stat
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from acp_server.snapshots.ignoring import CACHES

# What is larger than this is linked, not copied.
COPIED_FILES = 2000
COPIED_BYTES = 50_000_000
_NODE_CACHES = (".cache", ".vite", ".vite-temp", ".vitest")


class IgnoredFileLinker:
    """Links ignored files, such as `.venv`, into a trial tree.

    The links point into `origin`, which is where a command in the trial finds the workspace `root`.
    """

    def __init__(self, root: Path, folder: Path, origin: Path) -> None:
        self._root = root
        self._folder = folder
        self._origin = origin
        self._lent: set[str] = set()

    def lent(self, name: str) -> bool:
        return any(str(path) in self._lent for path in (Path(name), *Path(name).parents))

    def borrow(self, name: str) -> None:
        source, target = self._root / name, self._folder / name
        if is_cache(source) or not os.path.lexists(source):
            return
        if target.parent.resolve() != target.parent:
            return
        if os.path.lexists(target):  # An ignored folder with some tracked files in it.
            if _is_folder(source) and _is_folder(target):
                for child in os.listdir(source):
                    self.borrow(f"{name}/{child}")
            return
        self._lent.add(name)
        with suppress(PermissionError, FileExistsError, NotADirectoryError, shutil.Error):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.name == "node_modules" and _is_folder(source):
                self._link_children(name)
            elif source.name == ".git" or _is_environment(source) or not is_small(source):
                self._link(name)
            elif _is_folder(source):
                shutil.copytree(source, target, True, shutil.ignore_patterns(*CACHES))
            else:
                shutil.copy2(source, target, follow_symlinks=False)
                self.retarget(target)

    def own(self, name: str) -> Path:
        """Prepare a file for replacement, by making every folder above it a real one rather than a
        link.

        Returns its path.
        """
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise PermissionError(f"{name} is outside the workspace")
        for parent in reversed(Path(name).parents[:-1]):
            path = self._folder / parent
            if path.is_symlink() or path.is_file():
                borrowed = path.is_symlink() and path.readlink() == self._origin / parent
                path.unlink()
                if borrowed:
                    self._link_children(str(parent))
        return self._folder / name

    def copy_lent(self, inside: Path) -> bool:
        """Copy the linked package or folder that holds a path, so that a command can write there.

        A package is copied whole, since Node finds its files by their real paths.
        """
        package = re.match(r".*node_modules/(@[^/]+/)?[^/]+", str(inside))
        name = package[0] if package else str(inside.parent)
        source, target = self._root / name, self._folder / name
        linked = any(
            path.is_symlink() and path.readlink().is_relative_to(self._origin)
            for path in (target, *target.parents)
        )
        real = source.resolve() == source and source.is_dir()
        if not (linked and real and self.lent(name)) or ".git" in inside.parts:
            return False
        remove(self.own(name))
        if is_small(source):
            shutil.copytree(source, target, symlinks=True)
        else:
            self._link_children(name)
        return True

    def retarget(self, path: Path) -> None:
        """Point a link at the trial's file if it names a workspace file by its full path."""
        if path.is_symlink() and path.readlink().is_relative_to(self._root):
            inside = self._folder / path.readlink().relative_to(self._root)
            path.unlink()
            path.symlink_to(os.path.relpath(inside, path.parent))

    def _link_children(self, name: str) -> None:
        """Link a folder's entries one by one, because tools write caches into node_modules, and a
        monorepo links its own packages there.
        """
        (self._folder / name).mkdir()
        for child in os.scandir(self._root / name):
            if (child.name.startswith("@") or child.name == ".bin") and not child.is_symlink():
                self._link_children(f"{name}/{child.name}")
            elif child.name not in (*_NODE_CACHES, "__pycache__"):
                self._link(f"{name}/{child.name}")

    def _link(self, name: str) -> None:
        source, target = self._root / name, self._folder / name
        target.symlink_to(source.readlink() if source.is_symlink() else self._origin / name)
        if source.is_symlink():
            self.retarget(target)


def forget_bytecode(path: Path) -> None:
    """Delete a Python file's cached bytecode.

    Python would still trust it after an edit that keeps the file's size, within the same second.
    """
    cache = path.parent / "__pycache__"
    if path.suffix == ".py" and not cache.is_symlink():
        for stale in cache.glob(f"{glob.escape(path.stem)}.*.pyc"):
            stale.unlink(missing_ok=True)


def remove(path: Path) -> None:
    if not _is_folder(path):
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # Some tools make their folders read-only.
        for folder, inner, _ in os.walk(path):
            for each in filter(_is_folder, (Path(folder, name) for name in inner)):
                each.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_environment(path: Path) -> bool:
    return os.path.exists(path / "pyvenv.cfg")


def is_cache(path: Path) -> bool:
    """Whether this is a cache, which a trial must not share.

    cargo goes by file times, so with a shared `target` it would mistake one state for another.
    """
    tagged = os.path.exists(path / "CACHEDIR.TAG") and not _is_environment(path)
    return tagged or any(fnmatch(path.name, pattern) for pattern in CACHES)


def is_small(path: Path) -> bool:
    waiting, files, size = [path], 0, 0
    while waiting and files <= COPIED_FILES and size <= COPIED_BYTES:
        status = (path := waiting.pop()).lstat()
        if stat.S_ISDIR(status.st_mode):
            waiting += path.iterdir()
        elif not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return False  # A socket or a pipe cannot be copied.
        files, size = files + 1, size + status.st_size
    return files <= COPIED_FILES and size <= COPIED_BYTES
