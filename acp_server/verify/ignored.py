"""Finds tests and test settings that git ignores. Snapshots skip them, but a runner loads them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from acp_server.snapshots.ignoring import is_clutter
from acp_server.verify.discovery import NOT_SEARCHED
from acp_server.verify.roles import steers_tests

_FILES_SEARCHED = 20_000  # In each ignored folder.
_INSTALLING = 60  # Seconds in which an installation may still be patching or copying its files.
# Where packages are installed, the files there that run every test, and the installers' records.
_INSTALLED = (
    (
        "*env*/lib/python*/site-packages",
        ("_pytest/**/*.py", "pytest/*.py", "pluggy/*.py", "*.pth", "*customize.py"),
        ("*.dist-info/RECORD",),
    ),
    (
        "node_modules",
        tuple(
            f"{package}/**/*.*js"
            for package in ("jest*/b*", "expect", "vitest", "@vitest", "mocha", "chai", "ava")
        ),
        (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", ".bin"),
    ),
)


def steering_since(root: Path, ignored: Iterable[str], since: float) -> list[str]:
    """List the ignored tests and test settings written since a time. Blocks.

    It goes by ctime, which no program can set back.
    """
    found = []
    for top in ignored:
        for name in filter(steers_tests, islice(_files(root, top), _FILES_SEARCHED)):
            with suppress(OSError):
                found += [name] if (root / name).lstat().st_ctime >= since else []
    return found


def _files(root: Path, top: str) -> Iterator[str]:
    if not os.path.isdir(root / top):
        yield top
    elif _is_searched(root / top):
        for folder, inner, files in os.walk(root / top):
            inner[:] = [name for name in inner if _is_searched(Path(folder, name))]
            yield from (os.path.relpath(Path(folder, name), root) for name in files)


def _is_searched(folder: Path) -> bool:
    """Whether a runner looks for tests here: not in builds, environments or hidden folders."""
    name = folder.name
    passed_over = name in (*NOT_SEARCHED, "dist") or name.startswith(".") or is_clutter(name)
    return not (passed_over or os.path.exists(folder / "pyvenv.cfg"))


def runners_edited_since(root: Path, ignored: Iterable[str], since: float | None) -> list[str]:
    """List the files of installed test runners that were written, but not by an installer. Blocks.

    An installer writes its own record last. Without `since`, the environment may have been copied
    or restored from a cache in any order, so only a clearly later edit counts.
    """
    stamp, grace = (_mtime, _INSTALLING) if since is None else (_written, 0)
    folders = {name.rpartition("/")[0] for name in ignored if "__pycache__" not in name}
    found: list[str] = []
    for folder in {root, *(root / name for name in folders)}:
        for pattern, runner, records in _INSTALLED:
            for packages in folder.glob(pattern):
                stamps = [stamp(file) for each in records for file in packages.glob(each)]
                limit = max([since or 0, *stamps]) + grace
                files = (file for each in runner for file in packages.glob(each))
                written = (file for file in files if limit > grace and stamp(file) > limit)
                found += (os.path.relpath(file, root) for file in written)
    return sorted(found)


def _written(file: Path) -> float:
    """A file's ctime, unless uv or pnpm has linked it: each further link would move that."""
    with suppress(OSError):
        status = file.lstat()
        return status.st_mtime if status.st_nlink > 1 else status.st_ctime
    return 0


def _mtime(file: Path) -> float:
    with suppress(OSError):
        return file.lstat().st_mtime
    return 0
