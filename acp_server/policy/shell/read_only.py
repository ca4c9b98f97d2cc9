"""Commands that only read, and the options with which they write or execute after all."""

import re
from collections.abc import Sequence

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.wrappers import sets_only_harmless_variables, unwrapped

# These open no file, so they are harmless whatever their arguments turn out to be.
OPEN_NOTHING = frozenset(
    {"echo", "true", "false", ":", "pwd", "sleep", "basename", "dirname", "tr"}
)

# Each program, with the options that write, execute, or read files that the command does not name.
_FORBIDDEN = {
    **dict.fromkeys(OPEN_NOTHING, ""),
    **dict.fromkeys(("cat", "head", "tail", "nl", "tac", "rev", "cut", "paste", "comm", "cmp"), ""),
    **dict.fromkeys(("ls", "stat", "df", "realpath", "readlink", "od", "fold", "column"), ""),
    **dict.fromkeys(("cd", "which", "type", "uname", "whoami", "id", "nproc", "seq"), ""),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum"), "-c --check"),
    **dict.fromkeys(("grep", "egrep", "fgrep"), "-R --dereference-recursive"),
    **dict.fromkeys(("wc", "du"), "--files0-from"),
    "diff": "-r -l --recursive --paginate",
    "file": "-C -f -z -Z --compile --files-from --uncompress-noreport",
    "printf": "-v",
    "rg": "-z -L --pre --hostname-bin --search-zip --follow",
    "sort": "-o -T --output --compress-program --files0-from --temporary-directory",
    "test": "-v -R",
    "tree": "-o -R -l",
}
FIND_ACTS = frozenset(
    {"-exec", "-execdir", "-ok", "-okdir", "-delete", "-fls", "-fprint", "-fprint0", "-fprintf"}
)
_FIND_STRAYS = frozenset({"-L", "-follow", "-files0-from"})
_SED_ADDRESS = r"(\d+|\$|/[^/\\\[\n]*/)"
_SED_PRINTS = lazy_pattern(rf"({_SED_ADDRESS}(,\+?{_SED_ADDRESS})?[pqd](;\s?|$))+")
_SED_REPLACES = lazy_pattern(r"s/[^/\\\[\n]*/[^/\\\n]*/[gpI]*")

_GIT_READS = frozenset(
    {"status", "diff", "log", "show", "blame", "grep", "shortlog", "describe", "cat-file"}
    | {"ls-files", "ls-tree", "rev-parse", "rev-list", "merge-base", "show-ref", "check-ignore"}
)
_GIT_FORBIDDEN = (
    "-O --output --ext-diff --textconv --filters --open-files-in-pager --help --show-signature"
)
_GIT_LISTS = {
    "branch": {"-a", "-r", "-v", "-vv", "-av", "-avv", "--all", "--list", "--show-current"},
    "tag": {"-l", "--list", "-n"},
    "remote": {"-v", "--verbose"},
    "reflog": {"show"},
}


def is_read_only(command: str) -> bool:
    """Whether a command only reads, judged by its text. It may still read what it should not."""
    script = analyse(command)
    writes = any(each.writes and each.target.value != "/dev/null" for each in script.redirects)
    for part in script.commands:
        words = unwrapped(part)
        known = all(word.value is not None for word in words)
        if not sets_only_harmless_variables(part) or (
            words and not known and words[0].source not in OPEN_NOTHING
        ):
            return False
        if words and not only_reads([word.text for word in words]):
            return False
    return not (script.problem or writes)


def reads_only_what_it_names(command: str) -> bool:
    """Whether checking its operands is enough, so that no denied file has to be covered."""
    script = analyse(command)
    parts = [unwrapped(part) for part in script.commands if part.words]
    words = [
        *(word for part in parts for word in part),
        *(each.target for each in script.redirects),
    ]
    if not is_read_only(command) or any(word.value is None or word.pattern for word in words):
        return False
    argvs = ([word.text for word in part] for part in parts)
    return not any(argv[0] == "cd" or searches_folders(argv) for argv in argvs)


def only_reads(argv: Sequence[str]) -> bool:
    name, *arguments = argv
    match name:
        case "git":
            return _git_reads(arguments)
        case "find":
            return FIND_ACTS.isdisjoint(arguments) and _FIND_STRAYS.isdisjoint(arguments)
        case "sed":
            script, *files = [each for each in arguments if each not in ("-n", "-E", "-r")] or [""]
            plain = _SED_PRINTS.fullmatch(script) or _SED_REPLACES.fullmatch(script)
            return bool(plain) and not any(file.startswith("-") for file in files)
        case "uniq":  # Its second file is its output.
            return sum(not re.fullmatch(r"-[cdui]+", each) for each in arguments) <= 1
        case "date":
            return all(re.match(r"\+|-[uIR]$", each) for each in arguments)
        case "command":
            return arguments[:1] in (["-v"], ["-V"])
        case "python" | "python3" | "node":
            return arguments == ["--version"]
    return name in _FORBIDDEN and not uses_option(arguments, _FORBIDDEN[name])


def searches_folders(argv: Sequence[str]) -> bool:
    """Whether it shows the text of files that it does not name."""
    if argv[0] == "git":
        return "grep" in argv or "--no-index" in argv
    recursive = uses_option(argv[1:], "-r -d --recursive --directories")
    return argv[0] in ("rg", "diff") or (argv[0].endswith("grep") and recursive)


def uses_option(arguments: Sequence[str], options: str) -> bool:
    """Whether any of the options is given, also in a cluster (`-ro`) or abbreviated (`--out`)."""
    for argument in arguments:
        name = argument.partition("=")[0]
        for option in options.split():
            if option.startswith("--"):
                if len(name) > 2 and option.startswith(name):
                    return True
            elif re.match(r"-[^-]", argument) and option[1] in argument:
                return True
    return False


def _git_reads(arguments: list[str]) -> bool:
    while arguments[:1] in (["--no-pager"], ["-P"]):
        arguments = arguments[1:]
    verb, *rest = arguments or [""]
    if verb in _GIT_LISTS:
        return _GIT_LISTS[verb].issuperset(rest)
    lists = arguments in (["stash", "list"], ["worktree", "list"], ["--version"])
    return lists or (verb in _GIT_READS and not uses_option(rest, _GIT_FORBIDDEN))
