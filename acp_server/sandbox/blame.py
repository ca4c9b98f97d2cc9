"""Guesses from a failed command's output whether the sandbox stopped it."""

import re

from acp_server.core.text import one_line

_SIGNS = {
    "git's hooks and settings, such as a branch's upstream, cannot be changed": (
        r"could not (write|lock) config file|unable to write upstream branch"
        r"|\.git/hooks/\S*: read-only"
    ),
    "the keys that sign commits are hidden": r"gpg failed to sign|couldn't load public key",
    "only a git command that the call itself names can write `.git`": (
        r"\.lock': read-only|cannot lock ref|unable to create temporary file: read-only"
    ),
    "only the workspace, without `.git` and agents' settings, can be written": (
        r"read-only file ?system|\bEROFS\b|device or resource busy"
    ),
    "it has no network but for allowed hosts, through the proxy in $HTTPS_PROXY": (
        r"network is unreachable|could not resolve|temporary failure in name resolution"
        r"|name or service not known|nodename nor servname|getaddrinfo|\bE(AI_AGAIN|NETUNREACH)\b"
        r"|\bE(NOTFOUND|CONNREFUSED)\b|connection refused|(couldn't|failed to|cannot) connect"
        r"|no such host|dns error|unknownhostexception|dial (tcp|udp|unix)"
    ),
    "it cannot open key stores or files that a rule denies, or write outside the workspace": (
        r"permission denied|operation not permitted|\bE(ACCES|PERM)\b"
    ),
    "key stores are hidden": r"\.(ssh|aws|gnupg|kube|docker)\b.*no such file",
    "/tmp and /run are private folders": r"(?<![\w/])/(tmp|run|var/tmp)/\S*: no such file",
    "it could not be set up": r"^(bwrap|landlock|sandbox-exec): ",
}
# A pipe or a `;` hides the exit code, and git succeeds although it could not save an upstream.
_EVEN_AFTER_SUCCESS = (
    r": (Read-only file system|Network is unreachable)$|^error: could not write config file"
)


def blame(output: str, failed: bool) -> str:
    """The sandbox limit that the output points to, if any.

    It is a guess: a test can print these words.
    """
    if not failed and not re.search(_EVEN_AFTER_SUCCESS, output, re.M):
        return ""
    return next((why for why, sign in _SIGNS.items() if re.search(sign, output, re.I | re.M)), "")


def note_for_model(why: str, may_leave: bool = True) -> str:
    way_out = " If it needs more, call shell with unsandboxed=true: the user will be asked."
    return f"[This ran in the sandbox, where {why}.{way_out if may_leave else ''}]"


def note_for_user(why: str, command: str) -> str:
    return f"The sandbox seems to have stopped `{one_line(command, 60)}`: {why}."
