"""The folders that a command reads or changes whole, as `grep -r` and `rm -r` do."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.places import holds
from acp_server.policy.shell.read_only import OPEN_NOTHING, uses_option

SHOW_NO_TEXT = OPEN_NOTHING | {"wc", "ls", "stat", "du", "file", "cd", "test", "find"}
_ARCHIVERS = ("tar", "zip", "7z", "scp", "cpio")
_COPIES_FOLDERS = "-r -R -a --recursive --archive"
_SEARCH_VALUES = lazy_pattern(
    r"-[ABCefmgtTdDM]|--(include|exclude(-dir)?|i?glob|regexp|file|type(-not)?|max-count|context)"
)
_FIND_RUNS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
_CHANGERS = frozenset({"rm", "mv", "unlink", "shred", "truncate", "chmod", "chown"})


class Tree(Data):
    """A folder, and which of the files beneath it a command takes."""

    folder: Path  # Real and absolute.
    writes: bool = False
    only: tuple[str, ...] = ()  # Globs for a file's name. None: any name.
    skips: tuple[str, ...] = ()  # Globs for the name of a file, or of a folder on the way.
    source: Path | None = None  # Only what this folder has too: it is copied over the tree.

    def takes(self, path: Path) -> bool:
        """Whether the command takes this file, or anything in this folder."""
        if not holds(self.folder, path):
            return False
        below = path.relative_to(self.folder)
        if any(_fits(name, self.skips) for name in (*below.parts, str(below))):
            return False
        if self.only and path.is_dir():
            return any(_fits(name, self.only) for *_, names in os.walk(path) for name in names)
        wanted = not self.only or _fits(path.name, self.only)
        return wanted and os.path.lexists((self.source or self.folder) / below)


def trees(argv: Sequence[str], at: Path, feeds: Sequence[Sequence[str]] = ()) -> Iterator[Tree]:
    """The trees that a command takes. `feeds` are the commands that may get its output as names."""
    program, arguments = os.path.basename(argv[0]), argv[1:]
    names = [each for each in arguments if not each.startswith("-")]
    if program in ("grep", "egrep", "fgrep", "rg", "ag", "ack"):
        yield from _searched(program, arguments, at, feeds)
    elif program == "find":
        yield from _found(arguments, at, feeds)
    elif program in ("cp", "mv") and len(names) > 1:
        if program == "mv" or uses_option(arguments, _COPIES_FOLDERS):
            into = copy_target(arguments)
            sources = [name for name in names if name != into]
            yield from _carried(sources, into, at, moves=program == "mv")
    elif program == "rsync" and len(names) > 1:
        skips = _values(arguments, "--exclude")
        sources = [name + "." * name.endswith("/") for name in names[:-1] if name not in skips]
        deletes = any(each.startswith("--del") for each in arguments)
        for tree in _carried(sources, names[-1], at, moves=False):
            yield replace(tree, skips=skips, source=None if deletes else tree.source)
    elif program in ("rm", "chmod", "chown", "chgrp", "gzip"):
        if uses_option(arguments, "-r -R --recursive"):
            unlinked = [name for name in names if not os.path.islink(os.path.join(at, name))]
            yield from (Tree(folder, writes=True) for folder in _folders(unlinked, at))
    elif program in ("diff", "ln", *_ARCHIVERS):
        skips = _values(arguments, "--exclude", "-x")
        yield from (Tree(folder, skips=skips) for folder in _folders(names, at))


def copy_target(arguments: Sequence[str]) -> str:
    """Where `cp` or `mv` puts its files: the value of `-t`, or else the last name."""
    given = [value for flag, value in pairwise(arguments) if re.fullmatch(r"-[a-zA-Z]*t", flag)]
    given += _values(arguments, "--target-directory")
    names = [each for each in arguments if not each.startswith("-")]
    return (given or names or [""])[-1]


def _searched(
    program: str, arguments: Sequence[str], at: Path, feeds: Sequence[Sequence[str]]
) -> Iterator[Tree]:
    is_grep = program.endswith("grep")
    options = [each for each in arguments if each.startswith("-")]
    recursive = uses_option(options, "-r -R -d --recursive --dereference-recursive --directories")
    if (is_grep and not recursive) or ("--files" in options and not feeds):
        return
    lists = uses_option(options, "-l -L --files --files-with-matches")
    writes = lists and any(map(changes_files, feeds))
    pairs = zip(["", *arguments], arguments, strict=False)
    names = [w for last, w in pairs if not w.startswith("-") and not _SEARCH_VALUES.fullmatch(last)]
    if "--files" not in options and not _values(arguments, "-e", "-f", "--regexp", "--file"):
        names = names[1:]  # The first is the pattern.
    globs = _values(arguments, "-g", "--glob")
    only = (*_values(arguments, "--include"), *(g for g in globs if not g.startswith("!")))
    skips = [glob[1:] for glob in globs if glob.startswith("!")]
    skips += _values(arguments, "--exclude", "--exclude-dir")
    if program == "rg" and not (only or uses_option(options, "-u -. --hidden --unrestricted")):
        skips.append(".*")
    only = tuple(glob.rpartition("/")[2] for glob in only)
    only = () if any("{" in glob for glob in only) else only
    yield from (Tree(folder, writes, only, tuple(skips)) for folder in _folders(names or ["."], at))


def _found(arguments: Sequence[str], at: Path, feeds: Sequence[Sequence[str]]) -> Iterator[Tree]:
    runs = [arguments[n + 1 :] for n, word in enumerate(arguments[:-1]) if word in _FIND_RUNS]
    users = [argv for argv in (*runs, *feeds) if argv[0] not in SHOW_NO_TEXT]
    if not users and "-delete" not in arguments:
        return
    writes = "-delete" in arguments or any(map(changes_files, users))
    tests = next((n for n, word in enumerate(arguments) if re.match(r"-\w\w|[(!]", word)), None)
    starts = [word for word in arguments[:tests] if not word.startswith("-")]
    only: list[str] = []
    skips: list[str] = []
    for n, word in enumerate(arguments[:-1]):
        if word in ("-name", "-iname"):
            negated = n > 0 and arguments[n - 1] in ("!", "-not")
            (skips if negated else only).append(arguments[n + 1])
    if "-prune" in arguments or ("-o" in arguments and arguments.count("-o") >= len(only)):
        only, skips = [], []  # Its names are not all that it finds.
    for folder in _folders(starts or ["."], at):
        yield Tree(folder, writes, tuple(only), tuple(skips))


def changes_files(argv: Sequence[str]) -> bool:
    """Whether a command changes the files that it is given."""
    program = os.path.basename(argv[0])
    return program in _CHANGERS or (program in ("sed", "perl") and uses_option(argv[1:], "-i"))


def _carried(sources: Sequence[str], into: str, at: Path, moves: bool) -> Iterator[Tree]:
    target = at / into
    for name in sources:
        for source in _folders([name], at):
            yield Tree(source, writes=moves)
            place = target / os.path.basename(name.rstrip("/")) if target.is_dir() else target
            yield Tree(Path(os.path.realpath(place)), writes=True, source=source)


def _folders(names: Sequence[str], at: Path) -> list[Path]:
    return [Path(os.path.realpath(at / name)) for name in names if os.path.isdir(at / name)]


def _values(arguments: Sequence[str], *options: str) -> tuple[str, ...]:
    """The values given to these options, as `--option=value` or `--option value`."""
    pairs = zip(arguments, [*arguments[1:], ""], strict=False)
    split = (word.split("=", 1) if "=" in word else (word, following) for word, following in pairs)
    return tuple(value for option, value in split if option in options)


def _fits(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob.rstrip("/")) for glob in globs)
