"""Finds the project that a folder belongs to: its git repository, or else the folder itself.

Only git's files are read, never git run: this is asked for every tool call. Folders must be
absolute and real.
"""

import os
from functools import lru_cache
from itertools import takewhile
from pathlib import Path


def project_root(folder: Path) -> Path:
    """The top of the checkout that holds the folder.

    A home folder is often a repository of dotfiles. That makes no project of all beneath it.
    """
    places = _below_home(folder, os.path.expanduser("~"))
    return next((place for place in places if os.path.exists(f"{place}/.git")), folder)


@lru_cache(maxsize=256)
def _below_home(folder: Path, home: str) -> tuple[Path, ...]:
    """The folder and those above it, short of the home folder and of what holds that."""
    real = Path(os.path.realpath(home))
    return tuple(takewhile(lambda up: not real.is_relative_to(up), (folder, *folder.parents)))


def project_folders(folder: Path) -> tuple[Path, ...]:
    """The folder and those above it, up to the project's root. Settings in any of them apply."""
    depth = len(folder.parts) - len(project_root(folder).parts)
    return (folder, *folder.parents[:depth]) if depth else (folder,)


def main_checkout(folder: Path) -> Path:
    """The project's root in its main worktree, which names the project for all its worktrees.

    Of a bare repository, it is the repository's own folder.
    """
    root = project_root(folder)
    own = _named_in(root / ".git", "gitdir:") if os.path.isfile(f"{root}/.git") else None
    # Any folder can claim to be a worktree, to get a project's grants. The repository must agree.
    if not own or _named_in(own / "gitdir") != root / ".git" or own.parent.name != "worktrees":
        return root
    shared = own.parent.parent
    return shared.parent if shared.name == ".git" else shared


def owning_folder(folder: Path, file: Path) -> Path:
    """The project folder whose settings include the file; for any other file, `folder`.

    Paths and commands in such a file are relative to it.
    """
    if (root := project_root(folder)) == folder:
        return folder
    main = main_checkout(folder)
    if file.is_relative_to(main) and not file.is_relative_to(root):
        file = root / file.relative_to(main)
    return next((each for each in project_folders(folder) if file.is_relative_to(each)), folder)


def private_file(folder: Path, name: str) -> Path:
    """A file that people do not commit. A worktree that lacks it uses the main checkout's."""
    root, main = project_root(folder), main_checkout(folder)
    if root == main or os.path.lexists(folder / name):
        return folder / name
    return main / folder.relative_to(root) / name


def _named_in(file: Path, prefix: str = "") -> Path | None:
    """The path that one of git's one-line files holds."""
    try:
        if not file.is_file():
            return None
        with file.open("rb") as opened:
            name = os.fsdecode(opened.readline(8192)).removeprefix(prefix).strip()
        return Path(os.path.realpath(file.parent / name))
    except (OSError, ValueError):
        return None
