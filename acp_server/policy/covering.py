"""Finds the files that rules deny or ask about, so that the sandbox can hide them. This blocks."""

import os
import re
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from acp_server.core.messages import Data
from acp_server.core.places import SKIPPED_FOLDERS
from acp_server.policy.rules import Rule, path_base

MOST_ENTRIES = 1_000_000  # Nearest first. Past this, a command that takes whole folders is asked.
_CLOCK_STEP = 2  # Seconds within which a second change may leave a folder's time as it was.
_PASSED_OVER = SKIPPED_FOLDERS | {"__pycache__"}
_MADE_BY_TOOLS = {"pyvenv.cfg", "CACHEDIR.TAG"}  # One of these marks such a folder.


def denied_paths(rules: Sequence[Rule], tool: Literal["Read", "Edit"] = "Read") -> list[Path]:
    return _matching(rules, "deny", tool)[0]


def search(rules: Sequence[Rule]) -> tuple[list[Path], bool]:
    """All that deny and ask rules cover, and whether the search came to its end."""
    found = [_matching(rules, act, tool) for act in ("deny", "ask") for tool in ("Read", "Edit")]
    return [path for paths, _ in found for path in paths], all(whole for _, whole in found)


def _matching(rules: Sequence[Rule], action: str, tool: str) -> tuple[list[Path], bool]:
    denying = [r for r in rules if r.action == action and r.tool == tool and r.specifier]
    if not denying:
        return [], True
    tops = {_top(rule) for rule in denying}
    found = [top for top in tops if any(rule.matches_path(top) for rule in denying)]
    waiting = deque(sorted(map(str, tops - set(found)), key=len, reverse=True))
    seen, left = set(waiting), MOST_ENTRIES
    known = _listings(tuple(denying))
    while waiting and left > 0:
        folder = waiting.popleft()
        with suppress(OSError):
            changed = os.stat(folder).st_ctime
            listing = known.get(folder)
            if not listing or listing.changed != changed:
                listing = _list(folder, changed, denying)
                if time.time() - changed > _CLOCK_STEP:
                    known[folder] = listing
            left -= listing.entries
            found += listing.denied
            waiting += (each for each in listing.folders if each not in seen)
    return found, left > 0


class _Listing(Data):
    changed: float
    entries: int
    denied: list[Path]
    folders: list[str]


@lru_cache(maxsize=16)
def _listings(rules: tuple[Rule, ...]) -> dict[str, _Listing]:
    """The cache of folder listings for these rules, so an unchanged folder is not matched again."""
    return {}


def _list(folder: str, changed: float, rules: Sequence[Rule]) -> _Listing:
    denied, folders = [], []
    with os.scandir(folder) as listed:
        entries = list(islice(listed, MOST_ENTRIES))
    for entry in entries:
        if any(rule.matches_path(entry.path) for rule in rules):
            denied.append(Path(entry.path))
        elif entry.is_dir(follow_symlinks=False) and entry.name not in _PASSED_OVER:
            folders.append(entry.path)
    if any(entry.name in _MADE_BY_TOOLS for entry in entries):
        folders = []
    return _Listing(changed, len(entries), denied, folders)


def _top(rule: Rule) -> Path:
    """The deepest place that holds all that the rule can match."""
    base, pattern = path_base(rule.specifier or "", rule.root, rule.anchor)
    if not pattern.startswith("/"):
        return base
    fixed = re.split(r"/[^/]*[*?\[\\]", pattern)[0].strip("/")
    # A pattern for the whole disk or home is looked for where commands work.
    return base / fixed if fixed or not rule.root.is_relative_to(base) else rule.root
