"""Makes, finds and removes the worktrees, which lie in a folder beside the repository."""

import os
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.repository import main_checkout, project_root
from acp_server.core.text import first_few
from acp_server.features.worktree.environment import changed_since, furnish
from acp_server.processes.git import GitError, fields, git

_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


class Checkout(Data):
    """A session's worktree."""

    origin: Path  # The top of the checkout in which the user started us.
    top: Path
    workspace: Path  # The same subfolder as the user's.
    branch: str
    made: float | None = None  # When, if this run made it.
    notes: tuple[str, ...] = ()  # For the user: how it differs from their checkout.


async def open_checkout(folder: Path, name: str) -> Checkout:
    """Make the worktree of this name from HEAD, or find it again. Without a name, make one up."""
    name = name or time.strftime("%m%d-%H%M-") + os.urandom(2).hex()
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a worktree. Use letters, digits, `-`, `_` and `.`.")
    folder = await run_sync(folder.resolve)
    origin, main = project_root(folder), main_checkout(folder)
    top, branch = main.with_name(f"{main.name}.worktrees") / name, f"acp/{name}"
    checkout = Checkout(origin, top, top / folder.relative_to(origin), branch)
    if (top / ".git").exists() and main_checkout(top) == main:
        return checkout
    try:
        if not (origin / ".git").exists():
            raise GitError(f"{folder} is not in a git repository")
        await git(origin, "rev-parse", "--verify", "HEAD")
    except GitError as error:
        raise UsageError(f"--worktree needs a repository with a commit: {error}") from error
    known = await _has_branch(origin, branch)
    start = (top, branch) if known else ("-b", branch, top)
    try:
        await git(origin, "worktree", "add", "--quiet", *map(str, start))
    except GitError as error:
        raise UsageError(f"The worktree {name} cannot be made: {error}") from error
    notes = await _furnish(checkout)
    if known:
        notes = ("That branch was there already, so it may lack your latest commits.", *notes)
    return Checkout(origin, top, checkout.workspace, branch, time.time(), notes)


async def remove_if_untouched(checkout: Checkout) -> bool:
    """Remove a worktree that this run made, with its branch, unless it holds any work."""
    origin, top = checkout.origin, checkout.top
    if checkout.made is None or await run_sync(changed_since, top, checkout.made):
        return False
    with suppress(GitError):
        head = (await git(top, "rev-parse", "HEAD")).decode().strip()
        for commit in (head, checkout.branch):
            await git(origin, "merge-base", "--is-ancestor", commit, "HEAD")
        await git(origin, "worktree", "remove", str(top))  # It refuses changed files too.
        with suppress(GitError, OSError):
            await git(origin, "branch", "--delete", checkout.branch)
            top.parent.rmdir()
        return True
    return False


def how_to_go_on(checkout: Checkout) -> str:
    return (
        f"The worktree is kept: {checkout.top}\n"
        f"  Go on there:           acp-agent --worktree {checkout.top.name} --continue\n"
        f"  Once it is committed:  git merge {checkout.branch}\n"
        f"  Then:                  git worktree remove {shlex.quote(str(checkout.top))}"
    )


async def _has_branch(origin: Path, branch: str) -> bool:
    return bool(await git(origin, "for-each-ref", f"refs/heads/{branch}"))


async def _furnish(checkout: Checkout) -> tuple[str, ...]:
    origin, top = checkout.origin, checkout.top
    status = fields(
        await git(origin, "status", "--porcelain", "-z", "--no-renames", "--ignored=matching")
    )
    ignored = [line[3:].rstrip("/") for line in status if line.startswith("!!")]
    dirty = [line[3:] for line in status if not line.startswith("!!")]
    inner = checkout.workspace.relative_to(top)
    left, taken = await run_sync(furnish, origin, top, inner, ignored, dirty)
    lists = {
        "Your uncommitted changes are not in it": [n for n in dirty if n.rstrip("/") not in taken],
        "Not copied, being too large or unreadable": left,
    }
    notes = [f"{title}: {first_few(names, 5)}." for title, names in lists.items() if names]
    if (top / ".gitmodules").exists():
        notes.append("Its submodules are empty until you run `git submodule update --init` there.")
    return tuple(notes)
