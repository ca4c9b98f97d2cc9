"""Whether even `git status` would run a program that a repository names."""

import os
import re
from contextlib import suppress
from pathlib import Path

from acp_server.config.text_files import read_text
from acp_server.core.errors import UsageError
from acp_server.core.patterns import lazy_pattern

_RUNS = lazy_pattern(
    r"\b(fsmonitor(?!\s*=\s*(true|false)\s*$)|textconv|external|command|clean|smudge|process"
    r"|program|promisor|partialclone)\s*=|\[\s*include",
    re.IGNORECASE | re.MULTILINE,
)
_HOOKS = lazy_pattern(r'hookspath\s*=\s*"?([^"\n]*[^"\s])', re.IGNORECASE)


def runs_programs(folder: Path) -> bool:
    for top in (folder, *folder.parents):
        if os.path.lexists(top / ".git"):
            with suppress(UsageError, OSError, ValueError):
                return _configured_to(top)
            return True
        if os.path.lexists(top / "HEAD"):  # A bare repository can be committed, settings and all.
            return True
    return False


def _configured_to(top: Path) -> bool:
    own = top / ".git"
    if own.is_file():
        own = top / read_text(own).removeprefix("gitdir:").strip()
    shared = own / read_text(own / "commondir").strip()
    files = [shared / "config", own / "config.worktree"]
    files += [*shared.glob("modules/*/config"), *shared.glob("modules/*/*/config")]
    text = "\n".join(map(read_text, files))
    hooks = [shared / "hooks", *(top / name for name in _HOOKS.findall(text))]
    return bool(_RUNS.search(text)) or any((at / "post-index-change").exists() for at in hooks)
