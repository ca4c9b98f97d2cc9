"""Sorts git commands by what they need, and by what they can destroy."""

import re
from collections.abc import Sequence
from typing import Literal

from acp_server.core.messages import Data
from acp_server.policy.shell.parsing import Simple, analyse
from acp_server.policy.shell.read_only import only_reads, uses_option
from acp_server.policy.shell.wrappers import git_arguments, program_of, within

# `everyday` and `destructive` write the repository. `outside` needs keys, or writes git's settings.
Need = Literal["everyday", "destructive", "outside"]

# Each verb, with the options that make it destroy history or uncommitted work.
_EVERYDAY = {
    **dict.fromkeys(("add", "stage", "mv", "rm", "restore", "merge", "cherry-pick", "revert"), ""),
    **dict.fromkeys(("am", "apply", "bisect", "stash", "reset", "update-index"), ""),
    "commit": "--amend",
    "checkout": "-f -B --force",
    "switch": "-f -C --force --force-create --discard-changes",
    "branch": "-f -D -M -C --force",
    "tag": "-f -d --force --delete",
}
_WRITES_SETTINGS = {
    "checkout": "-t --track",
    "switch": "-t --track",
    "branch": "-t -u -m --track --set-upstream-to --unset-upstream --move",
}
_OUTSIDE = ("push", "pull", "fetch", "remote", "config", "worktree", "submodule", "sparse-checkout")
_LEAVE_IT_ALONE = frozenset(
    """clone init clean help version archive format-patch for-each-ref ls-remote name-rev cherry
    range-diff diff-tree diff-index diff-files count-objects fsck check-attr whatchanged var
    show-branch verify-commit verify-tag annotate""".split()  # noqa: SIM905
)
_ONLY_LISTS = {
    "branch": "-l -a -r --list --contains --merged --no-merged --show-current --format --sort",
    "tag": "-l --list --contains --points-at --merged --sort",
    "config": "-l --list --get --get-all --get-regexp",
    "apply": "--check --stat",
}
_SUBCOMMANDS_THAT_READ = ("list", "show", "status", "summary", "get", "get-url")


class GitUse(Data):
    """One git command that a read-only repository would stop."""

    verb: str
    need: Need


def git_uses(part: Simple) -> list[GitUse]:
    """The git commands in one part of a script, also behind wrappers such as `bash -c`."""
    calls = (words for words in within(part) if words and program_of(words) == "git")
    found = (_use(git_arguments([word.text for word in words[1:]])) for words in calls)
    return [use for use in found if use]


def writes_repository(command: str) -> bool:
    return "git" in command and any(map(git_uses, analyse(command).commands))


def _use(arguments: Sequence[str]) -> GitUse | None:
    verb, *rest = arguments or ["help"]
    rest = rest[: rest.index("--")] if "--" in rest else rest
    options = [word for word in rest if re.match(r"--|-\w+$", word)]
    names = [word for word in rest if not word.startswith("-")]
    if verb in _LEAVE_IT_ALONE or (only_reads(["git", verb]) and _reads(verb, options, names)):
        return None
    if _only_lists(verb, options, names):
        return None
    if verb in _OUTSIDE or uses_option(options, _WRITES_SETTINGS.get(verb, "")):
        return GitUse(verb, "outside")
    return GitUse(verb, "destructive" if _destroys(verb, options, names) else "everyday")


def _reads(verb: str, options: Sequence[str], names: Sequence[str]) -> bool:
    """For a verb that only reads when it stands alone: whether it still does with these words."""
    if verb == "reflog":
        return not {"expire", "delete", "drop"} & set(names)
    return verb not in ("branch", "tag", "remote") or not (names or "--unset-upstream" in options)


def _only_lists(verb: str, options: Sequence[str], names: Sequence[str]) -> bool:
    if verb in ("stash", "remote", "worktree", "submodule", "config", "notes", "sparse-checkout"):
        if names and names[0] in _SUBCOMMANDS_THAT_READ:
            return True
        if verb == "submodule" and not names:
            return True
    if verb == "config" and len(names) == 1 and not uses_option(options, "--unset-all"):
        return "--remove-section" not in options
    if verb == "symbolic-ref":
        return len(names) == 1 and not uses_option(options, "-d --delete")
    deletes = uses_option(options, "-d -D --delete")
    return not deletes and uses_option(options, _ONLY_LISTS.get(verb, ""))


def _destroys(verb: str, options: Sequence[str], names: Sequence[str]) -> bool:
    match verb:
        case "reset":  # Unstaging is harmless; any other name may be a commit to go back to.
            moves = bool(names) and names[0] not in ("HEAD", ".")
            return moves or uses_option(options, "--hard --merge --keep")
        case "stash":
            return bool(names) and names[0] in ("drop", "clear")
        case "rebase":
            return list(options) not in (["--continue"], ["--abort"])
    return verb not in _EVERYDAY or uses_option(options, _EVERYDAY[verb])
