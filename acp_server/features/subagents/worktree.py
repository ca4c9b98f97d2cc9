"""Gives a copy of the project the project's git history.

Invariant: the user's repository only lends its objects. `git worktree add` would write to it, and
after a crash leave an entry there that nobody removes.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from acp_server.processes.git import GitError, git


async def give_history(folder: Path, project: Path) -> None:
    """Make `git status`, `diff` and `log` say in `folder` what they say in the project."""
    with suppress(GitError, OSError):
        await git(folder.parent, "init", "-q", "--template=", str(folder))
        own = folder / ".git"
        (own / "info").mkdir(exist_ok=True)
        (own / "info/exclude").write_text(".acp-agent-*.tmp\n")
        asked = ("--show-toplevel", "--git-common-dir", "HEAD")
        top, common, head = os.fsdecode(await git(project, "rev-parse", *asked)).splitlines()[:3]
        if Path(top) != project:  # That history has other paths.
            return
        lender = (project / common).resolve()
        (own / "objects/info/alternates").write_bytes(bytes(lender / "objects") + b"\n")
        if (lender / "shallow").is_file():
            shutil.copyfile(lender / "shallow", own / "shallow")
        await git(folder, "update-ref", "--no-deref", "HEAD", head)
        await git(folder, "read-tree", "HEAD")
