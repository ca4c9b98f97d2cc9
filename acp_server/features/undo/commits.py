"""Finds the undone changes that the user's repository has committed meanwhile."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.core.files import Difference
from acp_server.processes.git import GitError, fields, git

_COMPARED = 200


async def committed_since(root: Path, started: str, undone: Sequence[Difference]) -> list[str]:
    """The files that a commit has changed since `started`, and that undo made differ from it."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return []
    with suppress(GitError):  # No commit, or a broken repository.
        flags = ("-z", "--format=", "--name-only", "--relative", "--no-renames", f"-{_COMPARED}")
        touched = set(fields(await git(root, "log", f"--since={started[:19]}Z", *flags)))
        if files := [each for each in undone if each.path in touched][:_COMPARED]:
            listed = await git(root, "ls-tree", "-z", "HEAD", "--", *(d.path for d in files))
            lines = (line.partition("\t") for line in fields(listed))
            head = {name: facts.split()[2] for facts, _, name in lines}
            return [d.path for d in files if head.get(d.path) != (d.after and d.after.id)]
    return []
