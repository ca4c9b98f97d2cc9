"""Lists the files in a folder, leaving out what git ignores.

Invariant: symbolic links are listed but never followed, so a listing stays inside its folder.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync

from acp_server.core.errors import ToolError
from acp_server.core.patterns import lazy_pattern
from acp_server.core.places import SKIPPED_FOLDERS

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Left out even where no .gitignore says so.
_CLUTTER = SKIPPED_FOLDERS | {".hg", ".svn", ".jj", "__pycache__"}
_BRACES = lazy_pattern(r"\{([^{}]*,[^{}]*)\}")

_Rules = Sequence[tuple[str, "GitIgnoreSpec"]]  # Each with the folder that it applies beneath.


async def find_files(folder: Path, glob: str | None = None) -> list[str]:
    """List a folder's files as sorted relative paths.

    An ignored folder is listed if it is `folder` itself.
    """
    names = await _ask_git(folder)
    if not names:
        names = await run_sync(lambda: list(_walk(folder, "", ())))
    return await run_sync(lambda: sorted(matching(names, glob) if glob else names))


def matching(names: Sequence[str], glob: str) -> list[str]:
    """Filter paths by a glob.

    Globs read as in .gitignore, with `{a,b}`; a leading `!` selects all that do not match.
    """
    from pathspec import GitIgnoreSpec

    globs = _expand(glob.removeprefix("!").removeprefix("./"))
    try:
        spec = GitIgnoreSpec.from_lines(globs)
    except (ValueError, re.error) as error:
        raise ToolError("bad_arguments", f"{glob!r} is not a glob. Try one like *.py.") from error
    return [name for name in names if spec.match_file(name) != glob.startswith("!")]


def _expand(glob: str) -> list[str]:
    globs = [glob]
    while len(globs) < 256 and (braces := _BRACES.search(globs[0])):
        head, tail = globs[0][: braces.start()], globs.pop(0)[braces.end() :]
        globs += [head + choice.strip() + tail for choice in braces[1].split(",")]
        globs.sort(key=lambda each: not _BRACES.search(each))
    return globs


async def _ask_git(folder: Path) -> list[str]:
    # A repository's own settings could name any program as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"]
    try:
        listed = await anyio.run_process(command, cwd=folder, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return []
    entries = {name.rstrip("/") for name in os.fsdecode(listed.stdout).split("\0")} - {"", "."}
    names, repositories = await run_sync(_sort_out, folder, entries)
    for inner in repositories:
        names += [f"{inner}/{name}" for name in await find_files(folder / inner)]
    return names


def _sort_out(folder: Path, entries: set[str]) -> tuple[list[str], list[str]]:
    """Split git's entries into files and inner repositories, dropping those that are gone."""
    present: dict[str, os.DirEntry[str]] = {}
    for parent in {name.rpartition("/")[0] for name in entries}:
        place = folder / parent
        if _CLUTTER.isdisjoint(parent.split("/")) and place.resolve() == place:
            present |= {os.path.join(parent, entry.name): entry for entry in _entries(place)}
    files: list[str] = []
    repositories: list[str] = []
    for name in entries & present.keys():
        (repositories if present[name].is_dir(follow_symlinks=False) else files).append(name)
    return files, repositories


def _walk(top: Path, prefix: str, rules: _Rules) -> Iterator[str]:
    anyio.from_thread.check_cancelled()
    if spec := _ignore_rules(top / prefix / ".gitignore"):
        rules = [(prefix, spec), *rules]
    for entry in _entries(top / prefix):
        is_folder = entry.is_dir(follow_symlinks=False)
        name = prefix + entry.name + ("/" if is_folder else "")
        verdicts = (spec.check_file(name.removeprefix(base)).include for base, spec in rules)
        if entry.name in _CLUTTER or next((v for v in verdicts if v is not None), False):
            continue
        if is_folder:
            yield from _walk(top, name, rules)
        else:
            yield name


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _ignore_rules(path: Path) -> "GitIgnoreSpec | None":
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    from pathspec import GitIgnoreSpec

    sound = []
    for line in path.read_text("utf-8-sig", "surrogateescape").split("\n"):
        with suppress(ValueError, re.error):  # Git, too, passes over a line that makes no sense.
            GitIgnoreSpec.from_lines([line])
            sound.append(line)
    return GitIgnoreSpec.from_lines(sound)
