"""What snapshots pass over: whatever the user's git ignores, and what tools leave behind."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from acp_server.core.places import SKIPPED_FOLDERS
from acp_server.processes.git import GitError, git

# Made again by the next run, and wrong for any other state of the files.
CACHES = (
    "__pycache__",
    "*.pyc",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".coverage",
    ".coverage.*",
    ".nyc_output",
    ".eslintcache",
    "*.tsbuildinfo",
    ".DS_Store",
    ".*.sw[a-p]",
    ".acp-agent-*.tmp",
)
# Git needs no rule for `.git`, and a repository is not clutter.
_OTHERS = (*sorted(SKIPPED_FOLDERS - {".git"}), ".tox", ".nox", "*.egg-info", ".hg", ".svn", ".jj")
# A folder with one of these in it is a virtual environment or a cache, such as cargo's `target`.
_MARKERS = ("/pyvenv.cfg", "/CACHEDIR.TAG")


async def outer_rules(root: Path) -> list[str]:
    """The rules that do not stand in a .gitignore of the workspace."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/ignore"
    rules = [*CACHES, *_OTHERS]
    with suppress(GitError):
        setting = ("--path", f"--default={default}", "core.excludesFile")
        rules += _lines(root / os.fsdecode(await git(root, "config", *setting)).rstrip("\n"))
        found = await git(root, "rev-parse", "--show-toplevel", "--git-path", "info/exclude")
        top, exclude = map(Path, os.fsdecode(found).splitlines()[:2])
        above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
        for folder, file in [(top, root / exclude), *((up, up / ".gitignore") for up in above)]:
            rules += _as_seen_from(root.relative_to(folder), _lines(file))
    return rules


def is_clutter(name: str) -> bool:
    """Whether a file or folder of this name is a tool's, and nobody's work."""
    return name == ".git" or any(fnmatch(name, pattern) for pattern in (*CACHES, *_OTHERS))


def marked_folders(names: Iterable[str]) -> set[str]:
    return {name.rpartition("/")[0] for name in names if name.endswith(_MARKERS)}


def rule_for(folder: str) -> str:
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", folder).replace("\n", "?") + "/"


def _as_seen_from(inner: Path, rules: list[str]) -> list[str]:
    """Of the rules of a folder further up, those that speak of the workspace's inside."""
    if not inner.parts:
        return rules
    kept = []
    for rule in rules:
        sign, pattern = ("!", rule[1:]) if rule.startswith("!") else ("", rule)
        if pattern.lstrip("/").startswith(f"{inner}/"):
            kept.append(sign + pattern.lstrip("/").removeprefix(str(inner)))
        elif "/" not in pattern.removeprefix("**/").rstrip("/") and pattern != "*":
            kept.append(rule)
    return kept


def _lines(file: Path) -> list[str]:
    try:
        return os.fsdecode(file.read_bytes()).splitlines() if file.is_file() else []
    except OSError:
        return []
