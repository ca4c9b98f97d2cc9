"""Applies the Read and Edit rules to the files that a command reaches without naming them.

This blocks: it searches folders and asks git.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.effects import Read, Run, Write
from acp_server.core.messages import Data
from acp_server.policy.covering import search
from acp_server.policy.decisions import Ask, Deny
from acp_server.policy.files import FilePolicy, quoted
from acp_server.policy.shell.git import git_uses
from acp_server.policy.shell.git_reach import Reached, git_reach
from acp_server.policy.shell.guessing import Guesses
from acp_server.policy.shell.operands import Places
from acp_server.policy.shell.parsing import Simple, analyse
from acp_server.policy.shell.trees import SHOW_NO_TEXT, Tree, trees
from acp_server.policy.shell.words import UNKNOWN, Word
from acp_server.policy.shell.wrappers import program_of, within


class Reach(Data):
    """What the rules say of all that a command reaches."""

    ruling: Ask | Deny | None = None
    unless_covered: Ask | Deny | None = None  # It holds where no sandbox hides denied files.


def reach_of(files: FilePolicy, run: Run) -> Reach:
    if not any(rule.action != "allow" and rule.tool in ("Read", "Edit") for rule in files.rules):
        return Reach()
    reached = list(dict.fromkeys(_reached(run.command, run.folder or files.root)))
    folders = [each for each in reached if isinstance(each, Tree)]
    found = [_ruling(files, each) for each in reached if not isinstance(each, Tree)]
    coverable: list[Ask | Deny | None] = []
    guarded, whole = search(files.rules) if folders else ([], True)
    for tree in folders:
        for path in (tree.folder, *filter(tree.takes, guarded)):
            ruling = _ruling(files, Write(path) if tree.writes else Read(path))
            is_coverable = isinstance(ruling, Deny) and not tree.writes and path != tree.folder
            (coverable if is_coverable else found).append(ruling)
    if not whole:
        found.append(Ask("There are too many files to check them against the rules.", firm=True))
    return Reach(_strictest(found), _strictest(coverable))


def _reached(command: str, start: Path) -> Iterator[Reached]:
    places, script = Places(command, start), analyse(command)
    parts, guesses = script.commands, Guesses(script, places)

    def argv_of(part: Simple, words: Sequence[Word]) -> list[str]:
        argv = [each for word in words for each in places.expand(word) or [UNKNOWN.source]]
        return argv + [UNKNOWN.source] * (program_of(part.words) == "xargs")

    # Commands whose operands come from elsewhere in the script, as after `find . | xargs`.
    mains = (argv_of(part, words) for part in parts if (words := _behind_xargs(part)))
    feeds = [argv for argv in mains if UNKNOWN.source in argv and argv[0] not in SHOW_NO_TEXT]
    after_git = False
    for part in parts:
        for words in within(part):
            argv, guessed = argv_of(part, words), guesses.fill(words)
            if guessed != list(words):
                yield from (Read(_real(path)) for path in places.named(guessed))
                yield from (Write(_real(path)) for path in places.written(guessed))
            for at in map(Path, places.folders):
                if program_of(words) == "git":
                    yield from git_reach(argv, at, after_git, feeds)
                else:
                    yield from trees(argv_of(part, guessed), at, feeds)
        after_git = after_git or bool(git_uses(part))
    for redirect in (each for each in script.redirects if each.target.value is None):
        access = Write if redirect.writes else Read
        for name in places.argv(guesses.fill([redirect.target])) or ():
            yield from (access(_real(path)) for path in places.paths(name))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _behind_xargs(part: Simple) -> Sequence[Word]:
    """The command's words, without an `xargs` and its options before them."""
    if not part.words or program_of(part.words) != "xargs":
        return part.words
    return list(dropwhile(lambda word: not re.match(r"[A-Za-z/.]", word.text), part.words[1:]))


def _ruling(files: FilePolicy, access: Read | Write) -> Ask | Deny | None:
    if not (ruling := files.restriction("", access)):
        return None
    name = access.path.relative_to(files.root) if files.root in access.path.parents else access.path
    verb = "change" if isinstance(access, Write) else "show"
    if isinstance(ruling, Ask):
        return replace(ruling, reason=f"It can {verb} {quoted(name)}. {ruling.reason}")
    cure = "Name only other paths, or exclude that one (for git: `-- . ':!PATH'`)"
    return Deny(f"it can {verb} {name}, and {ruling.reason}. {cure}")


def _strictest(rulings: list[Ask | Deny | None]) -> Ask | Deny | None:
    return min(filter(None, rulings), key=lambda each: isinstance(each, Ask), default=None)
