"""Reads the history of the user's repository, with GitPython.

Invariant: nothing is written, and the rules of `processes.git` hold here too: the repository's
settings make us run no hook, filter, textconv, external diff or file monitor.

This uses GitPython's command interface. Its `Repo` objects obey variables such as `GIT_DIR` in our
own environment, and its `Commit` objects expect SHA-1.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.processes.git import (
    GitError,
    fields,
    safe_command,
    safe_environment,
    without_filters,
)


class Commit(Data):
    """One commit, and the files that it changed."""

    id: str
    subject: str
    changes: dict[str, str]  # Each path with git's letter: A, D, M or T. A rename is D and A.


class GitHistory:
    """The commits of one repository. Every method raises `GitError` if git fails."""

    def __init__(self, root: Path, settings: Mapping[str, str]) -> None:
        self.root = root
        self._settings = settings

    @classmethod
    async def open(cls, folder: Path) -> "GitHistory":
        """Opens the repository that holds `folder`. A bare one must be `folder` itself."""
        inside = cls(folder, await without_filters(folder))
        up = await inside._line("rev-parse", "--show-cdup")
        return cls((folder / up).resolve(), inside._settings)

    async def storage(self) -> Path:
        """Returns the git folder that holds the commits. Linked work trees share one."""
        return (self.root / await self._line("rev-parse", "--git-common-dir")).resolve()

    async def resolve(self, ref: str) -> str:
        """Returns the full id of the commit that a branch, tag or other revision names."""
        if ref.startswith(("-", "^")):  # git would take it for an option, or for an exclusion.
            raise GitError(f"{ref!r} is not a branch, tag or commit.")
        try:
            return await self._line("rev-parse", "--verify", f"{ref}^{{commit}}")
        except GitError as error:
            raise GitError(f"{self.root} has no branch, tag or commit {ref!r}.") from error

    async def merge_base(self, one: str, other: str = "HEAD") -> str:
        """Returns the id of the latest commit that both revisions descend from."""
        commits = await self.resolve(one), await self.resolve(other)
        try:
            return await self._line("merge-base", *commits)
        except GitError as error:
            advice = "If this is a shallow clone, fetch more of its history."
            raise GitError(f"{one} and {other} have no commit in common. {advice}") from error

    async def commits(self, ref: str, limit: int) -> list[Commit]:
        """Lists up to `limit` commits that lead to `ref`, newest first, without merges."""
        options = ("--no-merges", "--no-renames", "--name-status", "-z", "--format=%H %s")
        log = await self._run("log", f"-{limit}", *options, await self.resolve(ref), "--")
        commits: list[Commit] = []
        words = iter(log.split(b"\0")[:-1])
        for word in words:
            commit, space, subject = word.decode(errors="replace").strip("\n").partition(" ")
            if space:
                commits.append(Commit(commit, subject, {}))
            else:  # A status letter, which its path follows.
                commits[-1].changes[os.fsdecode(next(words))] = word.strip().decode()
        return commits

    async def read(self, ref: str, path: str) -> bytes:
        """Returns a file as a commit stores it. `path` starts at the root."""
        return await self._run("cat-file", "blob", f"{await self.resolve(ref)}:{path}")

    async def differing(self, commit: str, folder: Path) -> dict[str, str]:
        """Lists the files below `folder` that may differ from a commit, untracked ones too.

        Each is named from `folder`, with git's mode for it in the commit, or "" if it is new.
        """
        inside = GitHistory(folder, self._settings)
        flags = ("-z", "--no-renames")
        status = await inside._run("status", "--porcelain", "-uall", *flags, "--", ".")
        paths = (self.root / line[3:] for line in fields(status))
        names = {os.path.relpath(path, folder) for path in paths}
        since = ("-r", "--name-only", "--relative", *flags, commit, "HEAD")
        names.update(fields(await inside._run("diff-tree", *since)))
        listed = fields(await inside._run("ls-tree", "-rz", commit))
        modes = {line.partition("\t")[2]: line[:6] for line in listed}
        return {name: modes.get(name, "") for name in sorted(names)}

    async def archive(self, ref: str, folder: Path | None = None) -> bytes:
        """Returns a commit's files as a tar archive, less those marked `export-ignore`.

        With `folder`, it holds only the files below that folder, named from there.
        """
        inside = GitHistory(folder or self.root, self._settings)
        return await inside._run("archive", "--format=tar", await self.resolve(ref))

    async def _line(self, *arguments: str) -> str:
        return os.fsdecode(await self._run(*arguments)).removesuffix("\n")

    async def _run(self, *arguments: str) -> bytes:
        return await run_sync(self._execute, arguments, abandon_on_cancel=True)

    def _execute(self, arguments: tuple[str, ...]) -> bytes:
        from git import CommandError, Git  # Importing it starts git, so it waits until here.

        env = safe_environment(self._settings)
        # GitPython can add variables to our environment, but cannot take any away.
        unset = [word for name in os.environ.keys() - env.keys() for word in ("-u", name)]
        try:
            output: bytes = Git(self.root).execute(
                ["env", *unset, *safe_command(arguments)],
                env=env,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                start_new_session=True,  # Ctrl-C in a terminal is for us to handle.
            )
        except CommandError as error:
            said = error.stderr.strip().removeprefix("stderr: ")
            raise GitError(f"git {arguments[0]} failed: {one_line(said, 300)}") from error
        return output
