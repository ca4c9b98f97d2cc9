"""Works out which files a command says that it will change or destroy.

This only decides what to ask about. What really changed is found by looking at the disk.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import pairwise, takewhile
from pathlib import Path

from acp_server.core.places import holds, within
from acp_server.policy.shell import wrappers
from acp_server.policy.shell.guessing import Guesses
from acp_server.policy.shell.operands import Places
from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.read_only import FIND_ACTS, OPEN_NOTHING, only_reads, uses_option
from acp_server.policy.shell.trees import copy_target
from acp_server.policy.shell.words import Word

_DESTROY = frozenset({"rm", "unlink", "shred", "truncate", "tee"})
_ADJUST = frozenset({"touch", "mkdir", "rmdir", "chmod", "chown"})
_COPY = frozenset({"cp", "mv", "ln", "install", "rsync"})
_OUTPUT = {"sort": "-o --output", "curl": "-o --output", "wget": "-O --output-document"}
_PACK = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "gunzip": "", "bunzip2": "", "unxz": ""}


@dataclass
class Targets:
    """The paths that a command names. A folder stands for all that is in it."""

    named: list[Path] = field(default_factory=list)  # It writes these, and loses nothing by it.
    destroyed: list[Path] = field(default_factory=list)
    # It may destroy any file in this folder whose name fits this pattern.
    swept: list[tuple[Path, str]] = field(default_factory=list)
    cleaned: list[Path] = field(default_factory=list)  # Likewise, but only files that git sees.
    complete: bool = True  # Whether it can write nothing but `named` and `destroyed`.

    @property
    def destructive(self) -> bool:
        return bool(self.swept or self.cleaned or any(map(os.path.lexists, self.destroyed)))

    def names(self, path: Path) -> bool:
        return within(path, self.named) or within(path, self.destroyed)

    def endangers(self, path: Path, seen_by_git: bool) -> bool:
        """Whether the command may destroy this file, or anything in this folder."""
        if within(path, self.destroyed) or (seen_by_git and within(path, self.cleaned)):
            return True
        if not os.path.isdir(path):
            return any(holds(top, path) and fnmatch(path.name, glob) for top, glob in self.swept)
        if path.name == ".git":  # Removing a stale lock is ordinary, and sweeps pass it by.
            return any(path / part in self.destroyed for part in ("objects", "refs"))
        inside = (each for each in self.destroyed if holds(path, each))
        swept = (holds(top, path) or holds(path, top) for top, _ in self.swept)
        return any(map(os.path.lexists, inside)) or any(swept)


def targets_of(command: str, folder: Path) -> Targets:
    """The targets of a command that starts in `folder`. It looks at the disk, so it blocks."""
    script, reader = analyse(command), _Reader(command, folder)
    for part in script.commands:
        if words := wrappers.unwrapped(part):
            reader.targets.complete &= reader.read(words)
        for inner in wrappers.within(part):
            if inner != words and wrappers.program_of(part.words) != "find":
                reader.read(inner)
    for redirect in script.redirects:
        if redirect.writes:
            reader.targets.complete &= reader.places.expand(redirect.target) is not None
            paths = reader.paths(reader.guess([redirect.target]), follow=True)
            (reader.targets.named if redirect.appends else reader.targets.destroyed).extend(paths)
    reader.targets.complete &= not script.problem and reader.places.certain
    return reader.targets


class _Reader:
    def __init__(self, command: str, folder: Path) -> None:
        self.places = Places(command, folder)
        self.targets = Targets()
        self._guesses = Guesses(analyse(command), self.places)

    def guess(self, words: Sequence[Word]) -> list[str]:
        """The arguments that the words may become, or their text where nothing says."""
        filled = self._guesses.fill(words)
        return [each for word in filled for each in self.places.expand(word) or [word.text]]

    def read(self, words: Sequence[Word]) -> bool:
        """Add one program's targets. Returns whether they are all that it writes."""
        program, targets = wrappers.program_of(words), self.targets
        known = self.places.argv(words[1:])
        arguments = self.guess(words[1:]) if known is None else known
        operands = [each for each in arguments if not each.startswith("-")]
        in_place = program in ("sed", "perl") and uses_option(arguments, "-i --in-place")
        if program in OPEN_NOTHING or (known is not None and only_reads([program, *known])):
            return True
        if program in _ADJUST or (program == "tee" and uses_option(arguments, "-a --append")):
            targets.named += self.paths(operands)
        elif program in _DESTROY or in_place:
            targets.destroyed += self.paths(operands, follow=program not in ("rm", "unlink"))
            if known is None or not self.places.certain:
                targets.swept += ((top, "*") for top in self.paths(["."]))
        elif program in _COPY:
            self._read_copy(program, arguments, operands)
        elif program in _PACK:
            keeps = uses_option(arguments, "-k -c -t -l --keep --stdout")
            (targets.named if keeps else targets.destroyed).extend(self.paths(operands))
            targets.named += self.paths(name + _PACK[program] for name in operands)
            targets.named += self.paths(os.path.splitext(name)[0] for name in operands)
        else:
            self._read_other(program, arguments, operands)
            return False
        return known is not None

    def paths(self, names: Iterable[str], follow: bool = False) -> list[Path]:
        """Where names lead. A link in the last place is followed only with `follow` or a slash."""
        return [
            Path(os.path.realpath(path))
            if follow or name.endswith(("/", "."))
            else Path(os.path.realpath(path.parent), path.name)
            for name in names
            for path in self.places.paths(name)
        ]

    def _read_copy(self, program: str, arguments: list[str], operands: list[str]) -> None:
        last = copy_target(operands if program == "rsync" else arguments)
        sources = [name for name in operands if name != last]
        for place in self.paths([last], follow=True):
            deletes = any(each.startswith("--del") for each in arguments)
            inside = [place / each for name in sources for each in self._arriving(program, name)]
            self.targets.destroyed += inside if place.is_dir() and not deletes else [place]
        self.targets.named += [path for path in self.paths([last]) if not path.is_dir()]
        if program == "mv":
            self.targets.destroyed += self.paths(sources)

    def _arriving(self, program: str, source: str) -> list[str]:
        """The names that copying this source makes in a folder."""
        name = os.path.basename(source.rstrip("/"))
        if name != "." and not (program == "rsync" and source.endswith("/")):
            return [name]
        return [each for path in self.paths([source]) if path.is_dir() for each in os.listdir(path)]

    def _read_other(self, program: str, arguments: list[str], operands: list[str]) -> None:
        targets = self.targets
        if program == "dd":
            outputs = (each[3:] for each in arguments if each.startswith("of="))
            targets.destroyed += self.paths(outputs, follow=True)
        elif program in _OUTPUT:
            flags = _OUTPUT[program]
            outputs = (value for flag, value in pairwise(arguments) if uses_option([flag], flags))
            targets.destroyed += self.paths(outputs, follow=True)
        elif program == "git" and "clean" in operands[:3]:
            after = arguments[arguments.index("clean") + 1 :]
            named = [each for each in after if not each.startswith("-")]
            plain = arguments[0] == "clean" and not uses_option(after, "-e --exclude")
            tops = self.paths(named if named and plain else ["."])
            if uses_option(after, "-n --dry-run"):
                return
            if uses_option(after, "-x -X"):
                targets.swept += ((top, "*") for top in tops)
            else:
                targets.cleaned += tops
        elif program == "find" and FIND_ACTS & {*arguments} and {"-delete", "rm"} & {*arguments}:
            tops = self.paths(list(takewhile(lambda a: a[:1] not in "-(!", arguments)) or ["."])
            globs = [value for flag, value in pairwise(arguments) if flag == "-name"]
            simple = globs and not {"!", "-not", "-o", "-prune", "-r", "-rf"} & {*arguments}
            caches = globs and all(glob in ("__pycache__", "*.pyc") for glob in globs)
            wanted = [] if caches else globs if simple else ["*"]
            targets.swept += ((top, glob) for top in tops for glob in wanted)
