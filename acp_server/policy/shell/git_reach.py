"""Asks git which files a git command would show or overwrite. This blocks.

Git shows a file's text from its own store, where no sandbox can cover it. Invariant: git is only
ever asked for names, by a command that reads. Where it cannot say, the answer is every file.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.core.effects import Read, Write
from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.read_only import only_reads, reads_only_what_it_names, uses_option
from acp_server.policy.shell.repositories import runs_programs
from acp_server.policy.shell.trees import Tree, changes_files, trees
from acp_server.policy.shell.words import UNKNOWN
from acp_server.policy.shell.wrappers import git_arguments, sets_only_harmless_variables
from acp_server.processes.git import safe_command, safe_environment

PATIENCE = 10  # Seconds, for one answer.
_NAMES = ("--name-only", "--no-renames", "--no-relative", "-z")
_PATCH = lazy_pattern(
    r"-\d*[mw]*[pucW]\w?|-U\d*|--(patch|unified|cc|dd|word-diff|color-words|binary|check"
    r"|remerge-diff|diff-merges|function-context).*"
)
_SUMMARY = lazy_pattern(r"-s|--(\w*stat|name-only|name-status|quiet|no-patch|raw|summary)(=.*)?")
_PATCH_ON_REQUEST = ("log", "reflog", "whatchanged", "diff-tree", "diff-index", "diff-files")
_EXPORTS = ("archive", "format-patch", "range-diff", "fast-export", "bundle", "checkout-index")
_SHOWS_CHANGES = {
    "status": "-v --verbose",
    **dict.fromkeys(("add", "commit", "checkout", "reset", "restore"), "-p --patch"),
}
_HARMLESS = lazy_pattern(r"--no-pager|-P|-c|(user\.\w+|color\.\w+|core\.pager)=.*")
_JUDGED = lazy_pattern(
    r"git (add|commit|status|stash|checkout|switch|merge|restore|reset|mv|rm|diff|log|show)"
    r"(?!.*--no-index)( |$)",
    re.DOTALL,
)
_HASH = lazy_pattern(r"[0-9a-f]{4,64}")

Reached = Read | Write | Tree


def git_reach(
    argv: Sequence[str], at: Path, after_git: bool, feeds: Sequence[Sequence[str]]
) -> Iterator[Reached]:
    """`after_git`: an earlier git command in the script may stage or commit what is there now."""
    verb, *rest = git_arguments(argv[1:]) or [""]
    own = list(argv[1 : len(argv) - len(rest) - 1])
    while "-C" in own[:-1]:
        at /= own.pop(own.index("-C") + 1)
        own.remove("-C")
    plain = UNKNOWN.source not in rest and all(map(_HARMLESS.fullmatch, own))
    git = _Git(at, plain)
    if verb == "mv" or (verb == "rm" and "--cached" not in rest):
        yield from trees([verb, *rest], at)
    elif verb in ("diff", "grep") and "--no-index" in rest:
        yield from trees([verb, "-r", *rest], at)
    else:
        if feeds:
            access = Write if any(map(changes_files, feeds)) else Read
            yield from map(access, _listed(git, verb, rest))
        yield from map(Read, (*_named(git, verb, rest), *_shown(git, verb, rest, after_git)))
        for path in _overwritten(git, verb, rest):
            yield from (Write(path), Tree(path, writes=True)) if path.is_dir() else (Write(path),)


def needs_tracked_files(command: str) -> bool:
    """Whether it runs git, and otherwise only reads what it names.

    Git fails on a tracked file that the sandbox covers. These commands are judged in full here, so
    they need no such cover.
    """
    script = analyse(command)
    parts = [" ".join(word.source for word in part.words) for part in script.commands]
    others = [text for text in parts if not _JUDGED.match(text)]
    plain = not script.problem and all(map(sets_only_harmless_variables, script.commands))
    known = all(word.value is not None for part in script.commands for word in part.words)
    harmless = all(text.startswith("cd ") or reads_only_what_it_names(text) for text in others)
    return plain and known and harmless and len(others) < len(parts)


def tracked_files(folder: Path) -> set[Path]:
    """The files that git tracks, and their folders."""
    files = _Git(folder, plain=True).listed()
    folders = {file.parent for file in files}
    return {*files, *folders, *(above for each in folders for above in each.parents)}


def _named(git: "_Git", verb: str, rest: list[str]) -> Iterator[Path]:
    """The files that it takes from the store by name or by hash, which may not be on the disk."""
    if verb not in ("show", "cat-file", "diff", "grep", "blame", "annotate", "log"):
        return
    options = _before_paths(rest)
    named = [re.sub(r"^(-L.*|:\d|[^:]*):", "", w) for w in options if re.search(r":[^!^(]", w)]
    named += _names(rest) if verb in ("blame", "annotate") else []
    yield from (Path(os.path.normpath(at / name)) for name in named for at in (git.top, git.at))
    prints = verb in ("show", "cat-file", "diff") and not {"-t", "-s", "-e"} & set(options)
    unknown = verb == "cat-file" and (not git.plain or uses_option(options, "--batch-command"))
    if prints and (unknown or any(map(git.is_blob, _names(options)))):
        yield from git.listed()


def _listed(git: "_Git", verb: str, rest: list[str]) -> list[Path]:
    """The files whose names it prints, for another command to take."""
    if verb == "diff" and "--name-only" in rest:
        return git.ask(["diff", *_NAMES], rest, _after_options(rest))
    if verb == "grep" and uses_option(rest, "-l --name-only --files-with-matches"):
        return git.ask(["grep", "-z", "--full-name"], rest, _after_options(rest))
    return git.listed(_names(rest)) if verb == "ls-files" else []


def _shown(git: "_Git", verb: str, rest: list[str], after_git: bool) -> Iterator[Path]:
    options, paths = _before_paths(rest), _after_options(rest)
    names, patch = _names(options), any(map(_PATCH.fullmatch, options))
    summary = any(map(_SUMMARY.fullmatch, options)) and not patch
    verb = "status" if verb == "commit" and "--dry-run" in options else verb
    if verb in _EXPORTS:
        yield from git.listed(paths)
    elif verb == "grep":
        for path in git.ask(["grep", "-l", "-z", "--full-name"], rest, paths):
            yield from (path, git.top / str(path).rpartition(":")[2])  # Also `COMMIT:NAME`.
    elif uses_option([w for w in options if " " not in w], _SHOWS_CHANGES.get(verb, "")):
        yield from git.changed(paths)
    elif verb == "stash" and names[:1] in (["show"], ["list"]) and patch:
        yield from git.ask([verb, names[0], *_NAMES], [w for w in rest if w != names[0]], paths)
    elif (verb in _PATCH_ON_REQUEST and patch) or (verb in ("diff", "show") and not summary):
        command = ["log", "-g"] if verb == "reflog" else [verb]
        command += ["-r"] if verb == "diff-tree" else []
        quiet = [] if verb.startswith("diff") else ["--format="]
        yield from git.ask([*command, *_NAMES, *quiet], [w for w in rest if w != "show"], paths)
        yield from (*git.changed(paths), *git.untracked(paths)) if after_git else ()


def _overwritten(git: "_Git", verb: str, rest: list[str]) -> Iterator[Path]:
    options, paths = _before_paths(rest), _after_options(rest)
    names = _names(options)
    if verb == "clean" and not uses_option(options, "-n --dry-run"):
        paths += [name for name in names if os.path.lexists(git.at / name)]
        yield from git.untracked(paths, ignored=uses_option(options, "-x -X"))
    elif verb == "stash" and (not names or names[0] in ("push", "save") or options[0][0] == "-"):
        paths += [name for name in names[1:] if os.path.lexists(git.at / name)]
        yield from git.changed(paths)
        if uses_option(options, "-u -a --include-untracked --all"):
            yield from git.untracked(paths, ignored=uses_option(options, "-a --all"))
    elif verb == "reset" and "--hard" in options:
        yield from git.ask(["diff", *_NAMES], names or ["HEAD"], [])
    elif verb in ("checkout", "switch") and uses_option(options, "-f --force --discard-changes"):
        yield from git.changed([])
    elif verb == "checkout" and (paths or any(os.path.lexists(git.at / n) for n in names)):
        yield from git.ask(["diff", *_NAMES], [*names, *(["--", *paths] if paths else [])], paths)
    elif verb == "restore" and (
        uses_option(options, "-W --worktree") or not uses_option(options, "-S --staged")
    ):
        other = uses_option(options, "-s --source")
        yield from git.listed(names + paths) if other else git.changed(names + paths)


class _Git:
    """Lists files of the repository that holds a folder."""

    def __init__(self, at: Path, plain: bool) -> None:
        """`plain`: the command's words are all known, and it changes none of git's settings."""
        self.at, self.plain = at, plain

    @property
    def top(self) -> Path:
        places = (self.at.resolve(), *self.at.resolve().parents)
        return next((each for each in places if os.path.lexists(each / ".git")), self.at)

    def ask(self, command: list[str], given: list[str], paths: list[str]) -> list[Path]:
        """The files that `command` names when it gets the words of the real one."""
        safe = only_reads(["git", "diff", *given]) and "--stdin" not in given
        can_ask = self.plain and safe and not runs_programs(self.top)
        found = self._files([*command, *given]) if can_ask else None
        return self.listed(paths) if found is None else found

    def listed(self, paths: Sequence[str] = (), *options: str) -> list[Path]:
        paths = paths if paths and UNKNOWN.source not in paths else [":/"]
        return self._files(["ls-files", "-z", "--full-name", *options, "--", *paths]) or []

    def changed(self, paths: list[str]) -> list[Path]:
        sides = (["--", *paths], ["--cached", "--", *paths])
        return [path for side in sides for path in self.ask(["diff", *_NAMES], side, paths)]

    def untracked(self, paths: list[str], ignored: bool = False) -> list[Path]:
        return self.listed(paths, "--others", "--directory" if ignored else "--exclude-standard")

    def is_blob(self, name: str) -> bool:
        return bool(_HASH.fullmatch(name)) and self._run(["cat-file", "-t", name]) == "blob\n"

    def _files(self, arguments: list[str]) -> list[Path] | None:
        if (output := self._run(arguments)) is None:
            return None
        top = self.top
        names = {each for name in output.split("\0") for each in (name, name.rpartition("\n")[2])}
        return [top / name for name in sorted(names) if name]

    def _run(self, arguments: list[str]) -> str | None:
        """What git prints, or None if it takes too long. A command that fails shows nothing."""
        try:
            done = subprocess.run(
                safe_command(arguments),
                cwd=self.at,
                env=safe_environment({}),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PATIENCE,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return None
        except (OSError, ValueError):
            return ""
        refused_ours = b"name-only" in done.stderr
        return None if refused_ours else os.fsdecode(done.stdout)


def _before_paths(words: list[str]) -> list[str]:
    return words[: words.index("--")] if "--" in words else words


def _after_options(words: list[str]) -> list[str]:
    return words[words.index("--") + 1 :] if "--" in words else []


def _names(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]
