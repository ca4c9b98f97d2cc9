"""Opens a git repository to a command, but not the files that make git run programs.

Invariant: settings and hooks that exist are mounted read-only. A mount cannot guard a free name or
a link, so `Repository.guarded` takes back whatever a command puts there.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.repository import project_root

# `commondir` and `gitdir` tell git where to find the others.
_STEERING = ("config", "config.worktree", "hooks", "commondir", "gitdir")
_VALID_HEAD = lazy_pattern(r"ref:\s*refs/|[0-9a-f]{40}")


class GitFolders(Data):
    """The folders of the repository that a workspace is in."""

    top: Path  # The work tree.
    own: Path  # Holds this work tree's HEAD and index.
    common: Path  # Holds the history. It is another folder only for a linked worktree.

    def steering(self) -> list[Path]:
        """The paths, existing or not, of settings and hooks: also other worktrees' and modules'."""
        return [folder / name for folder in _git_folders(self.common) for name in _STEERING]

    @contextmanager
    def guarded(self) -> Iterator[list[Path]]:
        """Undo changes that no mount could stop. Afterwards, the list names those files."""
        with suppress(OSError):
            (self.common / "hooks").mkdir(exist_ok=True)
        loose = {p: _link(p) for p in self.steering() if p.is_symlink() or not p.exists()}
        head, undone = _text(self.own / "HEAD"), list[Path]()
        try:
            yield undone
        finally:
            for path, target in loose.items():
                if os.path.lexists(path) and (not target or _link(path) != target):
                    undone.append(path)
                    path.rename(f"{path}.refused-{os.urandom(3).hex()}")
                if target and not os.path.lexists(path):
                    path.symlink_to(target)
            # Without a HEAD, git would look for a repository among the workspace's own files.
            if _VALID_HEAD.match(head) and not _VALID_HEAD.match(_text(self.own / "HEAD")):
                undone.append(self.own / "HEAD")
                with suppress(FileNotFoundError):
                    undone[-1].rename(f"{undone[-1]}.refused-{os.urandom(3).hex()}")
                undone[-1].write_text(f"{head}\n")


def repository_of(root: Path) -> GitFolders | None:
    """Find the workspace's repository.

    A command can make a `.git` file, so one counts only if the folder that it names points back.
    """
    top = project_root(root)
    entry = top / ".git"
    if entry.is_symlink() or not entry.exists():
        return None
    if entry.is_dir():
        return GitFolders(top, entry, entry)
    own = (top / _text(entry).removeprefix("gitdir:").strip()).resolve()
    if own.parent.name == "worktrees" and (own / _text(own / "gitdir")).resolve() == entry:
        return GitFolders(top, own, own.parent.parent)
    trees = re.findall(r'(?im)^\s*worktree\s*=\s*"?([^"\n]*[^"\s])', _text(own / "config"))
    is_module = not own.is_relative_to(top) and any((own / n).resolve() == top for n in trees)
    return GitFolders(top, own, own) if is_module else None


def _git_folders(folder: Path) -> Iterator[Path]:
    yield folder
    waiting = [folder / "worktrees", folder / "modules"]
    for place in waiting:  # It grows as we go, since a module's name may hold slashes.
        if (place / "HEAD").is_file():
            yield from _git_folders(place)
        elif place.is_dir() and not place.is_symlink():
            waiting += place.iterdir()


def _link(path: Path) -> str:
    return os.readlink(path) if path.is_symlink() else ""


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text(errors="replace").replace("\0", "").strip()
    return ""
