"""Finds the real command behind wrappers such as `timeout` or `sudo`.

Allow rules see through only a few wrappers; deny rules see through as many as possible.
"""

import os
import re
from collections.abc import Iterator, Sequence

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.parsing import Simple, analyse
from acp_server.policy.shell.words import UNKNOWN, Word

# Each wrapper's own arguments, as a pattern over the words that follow it, joined by NULs.
_WRAPPERS = {
    "timeout": r"(-[ks]\0?\w+\0|--(kill-after|signal)=\w+\0|--foreground\0)*[\d.]+[smhd]?\0",
    "time": r"(-p\0)?",
    "nice": r"(-n\0-?\d+\0|-n?\d+\0)?",
    "stdbuf": r"(-[ioe]\0?\w+\0)+",
    **dict.fromkeys(("nohup", "command", "builtin", "noglob", "xargs"), ""),
}
_LAUNCHERS = frozenset(
    {*_WRAPPERS, "env", "sudo", "doas", "exec", "watch", "setsid", "ionice", "flock", "find"}
    | {"busybox", "chrt", "taskset", "strace", "npx", "uv", "uvx", "poetry", "coproc", "!", "{"}
)
_INTERPRETERS = frozenset({"eval", "sh", "bash", "dash", "zsh", "ksh", "su", "watch", "trap"})
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")

_HARMLESS = lazy_pattern(
    r"(CI|DEBUG|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|NODE_ENV|RAILS_ENV"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8)|RUST_(BACKTRACE|LOG)"
    r"|GOOS|GOARCH|CGO_ENABLED)=[\w.,:=-]*"
)
_SHELL_VARIABLE = lazy_pattern(r"(?!npm_config|\w*proxy)[a-z][a-z0-9_]*=.*", re.DOTALL)


def unwrapped(command: Simple) -> tuple[Word, ...]:
    words = command.words
    while len(words) > 1 and (own := _WRAPPERS.get(words[0].source)) is not None:
        found = re.match(own, "".join(f"{word.source}\0" for word in words[1:]))
        rest = words[1 + found[0].count("\0") :] if found else ()
        if not rest or rest[0].text.startswith("-"):
            break
        words = (*rest, UNKNOWN) if words[0].source == "xargs" else rest
    return words


def sets_only_harmless_variables(command: Simple) -> bool:
    """Whether its assignments are harmless. PATH or LD_PRELOAD would change what really runs."""
    return all(
        _HARMLESS.fullmatch(each) or (not command.words and _SHELL_VARIABLE.fullmatch(each))
        for each in command.assignments
    )


def within(command: Simple, depth: int = 3) -> Iterator[tuple[Word, ...]]:
    """Every command that this one may be seen to start, itself included."""
    words = command.words
    launches = bool(words) and program_of(words) in _LAUNCHERS
    for start in range(min(len(words), 24 if launches else 1)):
        yield words[start:]
        if depth and program_of(words[start:]) in _INTERPRETERS:
            given = [word.text for word in words[start + 1 :] if not word.text.startswith("-")]
            whole = " ".join(word.text for word in words[start + 1 :])
            for text in {*given[:3], whole}:
                for inner in analyse(text).commands:
                    yield from within(inner, depth - 1)


def program_of(words: Sequence[Word]) -> str:
    return os.path.basename(words[0].text)


def spellings(words: Sequence[Word]) -> set[str]:
    """The forms of a command that a deny rule is matched against.

    As written, unquoted, without the program's folder, and without git's own options.
    """
    rest = [word.text for word in words[1:]]
    found = {" ".join(word.source for word in words), " ".join(word.text for word in words)}
    found.add(" ".join([program_of(words), *rest]))
    if program_of(words) == "git":
        found.add(" ".join(["git", *git_arguments(rest)]))
    return found


def git_arguments(arguments: Sequence[str]) -> Sequence[str]:
    """A git command's verb and what follows it, without git's own options."""
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in _GIT_OPTIONS_WITH_VALUE else 1 :]
    return arguments
