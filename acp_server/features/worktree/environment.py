"""Gives a new worktree the files that git ignores, such as `.env`, `.venv` and `node_modules`.

Invariant: they are copies that point at the worktree. An install there leaves the user's checkout
alone, and an editable install imports the worktree's code. These functions block.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from acp_server.snapshots.ignoring import CACHES
from acp_server.snapshots.trial_files import is_cache, is_small
from acp_server.verify.discovery.python_environments import python_environment

_PACKAGES = ("node_modules", "vendor", ".yarn")
_SITE = "lib/*/site-packages"
_EDITABLE = (f"{_SITE}/*.pth", f"{_SITE}/*.egg-link", f"{_SITE}/_*editable*.py")
_NAMING_PATHS = ("pyvenv.cfg", "bin/*", f"{_SITE}/*.dist-info/direct_url.json", *_EDITABLE)
_LARGEST_SCRIPT = 1_000_000


def furnish(
    origin: Path, top: Path, inner: Path, ignored: Sequence[str], dirty: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Copy what is needed. Returns the names that were left out, and those that were taken."""
    # A virtual environment may ignore its own contents, or not be ignored at all.
    folders = (Path(name).parent for name in ignored if name.endswith("/pyvenv.cfg"))
    unignored = (Path(name) for name in dirty if _is_environment(origin / name))
    environments = {*folders, *unignored}
    rest = (name for name in map(Path, ignored) if environments.isdisjoint(name.parents))
    places = {origin / name: top / name for name in [*environments, *rest]}
    if outside := _outside_environment(origin, origin / inner):
        places.setdefault(outside, top / inner / ".venv")
    left, moves = [], {outside: places[outside], origin: top} if outside else {origin: top}
    for source, target in places.items():
        try:
            if not (is_cache(source) or _copy(source, target, moves)):
                left.append(source.name)
        except OSError:
            left.append(source.name)
    (top / inner).mkdir(parents=True, exist_ok=True)
    return left, list(map(str, environments))


def changed_since(top: Path, moment: float) -> bool:
    """Whether any file but a cache has been written since then, ignored ones too."""
    for folder, inner, files in os.walk(top):
        inner[:] = (name for name in inner if not is_cache(Path(folder, name)))
        for name in files:
            cached = any(fnmatch(name, pattern) for pattern in CACHES)
            with suppress(FileNotFoundError):
                if not cached and Path(folder, name).lstat().st_ctime > moment:
                    return True
    return False


def _outside_environment(origin: Path, workspace: Path) -> Path | None:
    """An environment that is kept elsewhere, and would not be found or would import `origin`."""
    if found := python_environment(origin, workspace):
        return found if _is_environment(found) and not found.is_relative_to(origin) else None
    if not (active := os.environ.get("VIRTUAL_ENV")) or Path(active).is_relative_to(origin):
        return None
    files = (file for pattern in _EDITABLE for file in Path(active).glob(pattern))
    return Path(active) if any(bytes(origin) in file.read_bytes() for file in files) else None


def _copy(source: Path, target: Path, moves: Mapping[Path, Path]) -> bool:
    environment = _is_environment(source)
    if os.path.lexists(source / ".git") or not (
        environment or source.name in _PACKAGES or is_small(source)
    ):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and (environment or not source.is_symlink()):
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, target, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
    if environment:
        (target / ".gitignore").write_text("*\n")
    patterns = _NAMING_PATHS if environment else (".bin/*", "*", "@*/*")
    copy = target.parent.resolve() / target.name
    for file in (file for pattern in patterns for file in target.glob(pattern)):
        is_ours = file.parent.resolve().is_relative_to(copy)  # A link may lead to the user's.
        if is_ours and (file.is_symlink() or environment or file.parent.name == ".bin"):
            _repoint(file, moves)
    return True


def _repoint(file: Path, moves: Mapping[Path, Path]) -> None:
    """Replace the old folders' paths in a link or a script."""
    names = {bytes(old): bytes(new) for old, new in moves.items()}
    pattern = re.compile(b"(?:" + b"|".join(map(re.escape, names)) + rb")(?![\w.-])")
    if file.is_symlink():
        if pattern.search(leads := bytes(file.readlink())):
            file.unlink()
            file.symlink_to(os.fsdecode(pattern.sub(lambda found: names[found[0]], leads)))
    elif file.is_file() and file.stat().st_size < _LARGEST_SCRIPT:
        data = file.read_bytes()
        if b"\0" not in data and pattern.search(data):
            file.write_bytes(pattern.sub(lambda found: names[found[0]], data))


def _is_environment(path: Path) -> bool:
    return os.path.exists(path / "pyvenv.cfg")
