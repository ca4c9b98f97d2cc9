"""The files that a command names. This is where the analysis looks at the disk."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.read_only import OPEN_NOTHING, uses_option
from acp_server.policy.shell.words import Word
from acp_server.policy.shell.wrappers import program_of, within

_MOST_MATCHES = 2000
_MOST_FOLDERS = 16
_WRITE_ALL = frozenset(
    {"rm", "rmdir", "unlink", "mv", "touch", "mkdir", "tee", "truncate", "shred"}
)
_WRITE_LAST = frozenset({"cp", "ln", "install"})
_EXCLUDES = ("--exclude", "--exclude-dir")  # Their value names what is not opened.
_FIRST_CD = lazy_pattern(r"cd ([\w/][\w./-]*) *(&&|;|\n)")
_DETACHES = lazy_pattern(r"(?<![&>|])&(?![&>])")
_STREAMS = lazy_pattern(r"/dev/(null|zero|u?random|std(in|out|err)|fd/[012])")


class Places:
    """Resolves words in every folder that the script may be in, since any `cd` can fail."""

    def __init__(self, command: str, root: Path) -> None:
        self.folders = [str(root)]
        self.certain = True
        parts = analyse(command).commands
        for part in parts:
            for words in within(part, depth=0):
                if words[0].text in ("cd", "pushd", "popd"):
                    self._enter(words, part.repeats)
            # The usual `cd build && ...` cannot fail, so nothing after it runs in the root.
            first = part is parts[0] and not _DETACHES.search(command) and _FIRST_CD.match(command)
            if first and os.access(f"{root / first[1]}/.", os.X_OK):
                self.folders = self.folders[1:] or self.folders

    def expand(self, word: Word) -> list[str] | None:
        """The arguments that a word may expand to; None if that cannot be known."""
        if word.value is None or word.pattern is None:
            return None if word.value is None else [word.value]
        pattern, value = word.pattern, word.value
        if pattern.startswith("~"):
            home = os.path.expanduser("~")
            pattern, value = glob.escape(home) + pattern[1:], home + value[1:]
        # An old bash lets `.*` match `..`.
        if len(re.findall(r"[*?][^/]*", pattern)) > 3 or re.search(r"(^|/)\.[*?]+\.?/", pattern):
            return None
        matches = (name for at in self.folders for name in glob.iglob(pattern, root_dir=at))
        found = sorted(islice(matches, _MOST_MATCHES))
        return None if len(found) == _MOST_MATCHES else found or [value]

    def argv(self, words: Sequence[Word]) -> list[str] | None:
        expanded = [self.expand(word) for word in words]
        return None if None in expanded else [each for some in expanded for each in some or ()]

    def paths(self, name: str) -> list[Path]:
        """The paths that a name may mean, with links unresolved."""
        if _STREAMS.fullmatch(name) or not name or len(name) > 4096 or "\0" in name:
            return []
        return list(dict.fromkeys(Path(folder, name) for folder in self.folders))

    def named(self, words: Sequence[Word]) -> Iterator[Path]:
        """Each argument, or part of one, that names something on the disk."""
        program = program_of(words)
        plain = not any(word.text in ("--", "-e", "--regexp") for word in words)
        for last, word in pairwise(words) if program not in OPEN_NOTHING else ():
            excluded = last.text in _EXCLUDES or word.text.partition("=")[0] in _EXCLUDES
            if excluded and program in ("grep", "egrep", "diff", "tar", "rsync", "du") and plain:
                continue
            for argument in self.expand(word) or ():
                names = {argument, argument.partition("=")[2], argument.removeprefix("@")}
                if re.match(r"-\w", argument):  # A value may be attached, as in -fFILE.
                    names |= {argument[start:] for start in range(2, min(len(argument), 12))}
                if program == "git":
                    names.add(argument.rpartition(":")[2])
                yield from (p for name in names for p in self.paths(name) if os.path.lexists(p))

    def written(self, words: Sequence[Word]) -> Iterator[Path]:
        """The paths that common file commands change. The sandbox confines all other commands."""
        program = program_of(words)
        arguments = [each for word in words[1:] for each in self.expand(word) or [word.source]]
        names = [each for each in arguments if not each.startswith("-")]
        if program in _WRITE_LAST and not uses_option(arguments, "-t --target-directory"):
            names = [*names[-1:], *(f"{names[-1]}/{os.path.basename(n)}" for n in names[:-1])]
        elif program in ("chmod", "chown") or (
            program == "sed" and uses_option(arguments, "-i --in-place")
        ):
            names = [n for n in names if any(map(os.path.lexists, self.paths(n)))]
        elif program == "dd":
            names = [name[3:] for name in names if name.startswith("of=")]
        elif program not in _WRITE_ALL | _WRITE_LAST:
            return
        for name in names:
            yield from self.paths(name)

    def _enter(self, words: Sequence[Word], repeats: bool) -> None:
        targets = self.expand(words[1]) if len(words) == 2 and words[0].text != "popd" else None
        self.certain &= words[0].text == "cd"
        if repeats or not targets or targets[0][:1] in "-+" or len(self.folders) > _MOST_FOLDERS:
            self.certain = False
            return
        reached = [os.path.join(folder, targets[0]) for folder in self.folders]
        self.folders = list(
            dict.fromkeys([*self.folders, *reached, *map(os.path.normpath, reached)])
        )
