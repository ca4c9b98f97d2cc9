"""Reads from a failed run what stopped it, and whether our sandbox or trial tree is the cause."""

import re
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import one_line
from acp_server.verify.reports import Report

_LONGEST_LINE = 2000
_REFUSED_WRITE = lazy_pattern(
    r"read-only file ?system|\bEROFS\b|permission denied|not permitted|\bE(ACCES|PERM)\b"
    r"|\bENOENT\b[^']*\bmkdir '",  # What Node says when it cannot make a folder's parents.
    re.IGNORECASE,
)
_NO_NETWORK = lazy_pattern(
    r"network is unreachable|could not resolve (host|dep|all)|failure in name resolution"
    r"|name or service not known|nodename nor servname|\bE(AI_AGAIN|NETUNREACH|NOTFOUND)\b"
    r"|\bECONNREFUSED\b|connection refused|no such host|dns error|unknownhostexception"
    r"|in offline mode|available for offline mode|blocked by the sandbox",
    re.IGNORECASE,
)
_PATH = lazy_pattern(r"(?<![\w.:/~-])/[^\s'\"`:,()\u2018\u2019]+")
_PRIVATE_HOME = lazy_pattern(r"(?<![\w.])/\S*?\btmp\.\w+/home(?=/)")
# From the most telling kind of line to the least.
_ERRORS = (
    r"^E +\S|^\S*(Error|Exception)\b[^\n]*: ",
    r"\berror(\[\w+\]| TS\d+)?: |^\[ERROR\] \S|^panic: |^\S+:\d+:\d+: ",
    r"(?i)not found|no such file|no module named|could not|cannot ",
    r"(?i)\berror\b",
)


def refused_writes(report: Report) -> list[str]:
    """The paths that a run says it could not write."""
    lines = filter(_REFUSED_WRITE.search, _lines(report))
    return list(dict.fromkeys(path for line in lines for path in _PATH.findall(line)))


def hindrance(report: Report, root: Path) -> str:
    """Say how the sandbox stopped a run that failed in it, and what lifts that. It may be ""."""
    for line in _lines(report):
        said = one_line(line, 200)
        if _NO_NETWORK.search(line):
            return (
                f"the sandbox has no network, and a check said: {said} (install what is missing "
                "first, or set `sandbox.network = true`)"
            )
        paths = _PATH.findall(line) if _REFUSED_WRITE.search(line) else []
        if any("/.origin/" in path for path in paths):
            return f"a copy of the project cannot write to the original, and a check said: {said}"
        outside = [path for path in paths if not Path(path).is_relative_to(root)]
        # A test may take away its own permissions in a temporary folder.
        if outside and ("only" in line or not outside[-1].startswith("/tmp/")):
            folder = str(Path(outside[-1]).parent).replace(str(Path.home()), "~", 1)
            return (
                f"the sandbox keeps checks inside the workspace, and one said: {said} (to allow "
                f'it, set `sandbox.writable = ["{folder}"]`)'
            )
    return ""


def error_line(output: str) -> str:
    """The line of a run's output that best says why it ended."""
    lines = [line[:_LONGEST_LINE].strip() for line in output.splitlines() if line.strip()]
    found = (line for pattern in _ERRORS for line in lines if re.search(pattern, line))
    return one_line(next(found, lines[-1] if lines else ""), 200)


def _lines(report: Report) -> list[str]:
    """What the run said, with the owner's home in place of the one that we may have given it."""
    texts, home = [*report.details.values(), report.output], str(Path.home())
    lines = (line[:_LONGEST_LINE] for text in texts for line in text.splitlines())
    return [_PRIVATE_HOME.sub(lambda _: home, line) for line in lines]
