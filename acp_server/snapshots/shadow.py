"""Keeps a private git directory for a workspace.

It is a cache: it can be deleted and made again.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.core.files import Entry, Kind
from acp_server.core.messages import Data
from acp_server.processes.git import GitError, fields, git, joined, run_git

# A repository with more files than this lends us its objects, where a smaller one is copied.
BORROW_FROM = 2000
_NAMED_AT_ONCE = 200
_KINDS: dict[str, Kind] = {"100644": "file", "100755": "executable", "120000": "link"}
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_CONFIG = """\
[core]
    repositoryformatversion = 0
    untrackedCache = true
    excludesFile = /dev/null
    attributesFile = /dev/null
    logAllRefUpdates = false
    protectNTFS = false
    compression = 1
[index]
    version = 4
[status]
    showUntrackedFiles = all
[user]
    name = acp-agent
    email = acp-agent@localhost
"""
# Not a file for each new object. Only for adding: `status` would read files many times as slowly.
_INTO_ONE_PACK = {"core.bigFileThreshold": "1"}
# This outranks the project's .gitattributes, so bytes go in and out unchanged.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"


class Status(Data):
    """How a folder differs from an index."""

    head: str
    dirty: list[str]
    repositories: list[str]  # Inner ones, which git has not entered.
    ignored: list[str]
    settled: bool  # Whether the index is what `head` holds.


class Shadow:
    """Runs git on the workspace with our private git directory.

    `index` is for a second folder that shares the objects, as a trial tree does.
    """

    def __init__(self, folder: Path, root: Path, index: Path | None = None) -> None:
        self.folder = folder
        self.root = root
        self._variables = {
            "GIT_DIR": str(folder),
            "GIT_WORK_TREE": str(root),
            "GIT_INDEX_FILE": str(index or folder / "index"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_OPTIONAL_LOCKS": "1",
        }

    async def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await run_git(self.root, arguments, stdin, self._variables)

    @property
    def exists(self) -> bool:
        return (self.folder / "ready").exists()

    @property
    def warm(self) -> bool:
        """Whether every file has been read once."""
        return (self.folder / "warm").exists()

    async def create(self) -> None:
        await run_sync(self._lay_out)
        with suppress(GitError):  # No repository, or a broken one.
            await self._start_from_the_users_index()
        await self.commit()
        (self.folder / "ready").touch()

    def discard(self) -> None:
        (self.folder / "ready").unlink(missing_ok=True)

    def forget_locks(self) -> None:
        """Remove the lock files of a git that was stopped. The caller must hold our own lock."""
        for name in ("index.lock", "HEAD.lock", "refs/heads/main.lock"):
            (self.folder / name).unlink(missing_ok=True)

    def exclude(self, rules: list[str]) -> None:
        file, text = self.folder / "info/exclude", os.fsencode("\n".join(rules) + "\n")
        if not file.exists() or file.read_bytes() != text:
            file.write_bytes(text)

    async def status(self, *flags: str) -> Status:
        listed = await self.git("status", "--porcelain=v2", "-z", "-b", "--no-renames", *flags)
        return await run_sync(_read_status, listed)

    async def enter(self, repositories: list[str]) -> None:
        """Make git treat inner repositories as plain folders, by naming a file of each in the
        index.
        """
        lines = (f"100644 {_EMPTY_BLOB} 0\t{folder}/.acp-agent-0.tmp" for folder in repositories)
        flags = ("--no-untracked-cache", "-z", "--index-info")  # It would go on saying otherwise.
        await self.git("update-index", *flags, stdin=joined(lines))

    async def fold(self, present: list[str], absent: list[str]) -> None:
        await self.git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(absent))
        flags = ("--add", "--remove", "--replace", "-z", "--stdin")
        add = ("update-index", *flags)
        await run_git(self.root, add, joined(present), self._variables, _INTO_ONE_PACK)
        await self.commit()
        (self.folder / "warm").touch()

    async def commit(self) -> None:
        tree = (await self.git("write-tree", "--missing-ok")).decode().strip()
        commit = (await self.git("commit-tree", "-m", "Snapshot", tree)).decode().strip()
        await self.git("update-ref", "HEAD", commit)

    async def entries(self, commit: str, names: list[str] | None = None) -> dict[str, Entry]:
        """The commit's entries for the named files. The result may hold other files too."""
        if names == []:
            return {}
        few = names if names and len(names) <= _NAMED_AT_ONCE else []
        return await run_sync(_read_tree, await self.git("ls-tree", "-rz", commit, "--", *few))

    async def read(self, ids: list[str]) -> dict[str, bytes]:
        """The bytes of the requested objects that this git directory has."""
        output = await self.git("cat-file", "--batch", stdin="\n".join([*ids, ""]).encode())
        found, at = {}, 0
        while at < len(output):
            end = output.index(b"\n", at)
            name, *facts = output[at:end].decode().split()
            at = end + 1
            if facts != ["missing"]:
                found[name] = output[at : at + int(facts[1])]
                at += int(facts[1]) + 1
        return found

    def _lay_out(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("objects/info", "objects/pack", "refs/heads", "info"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "HEAD").write_text("ref: refs/heads/main\n")
        (self.folder / "config").write_text(_CONFIG)
        (self.folder / "info/attributes").write_text(_ATTRIBUTES)

    async def _start_from_the_users_index(self) -> None:
        """Copy the user's index, so that a tracked file counts even if a rule ignores it.

        The entries come without file times. The next `status` therefore reads every file, and
        finds those whose bytes are not the repository's, such as CRLF and LFS files.
        """
        listed = fields(await git(self.root, "ls-files", "-sz"))
        tracked = [line for line in listed if line[:6] in _KINDS and line[47:50] == " 0\t"]
        if len(tracked) < BORROW_FROM:
            # With no id to match, each one differs, and is copied.
            names = {line.partition("\t")[2] for line in listed if line[:6] in _KINDS}
            tracked = [f"100644 {'f' * 40} 0\t{name}" for name in names]
        else:
            objects = await git(self.root, "rev-parse", "--git-path", "objects")
            lender = (self.root / os.fsdecode(objects).rstrip("\n")).resolve()
            (self.folder / "objects/info/alternates").write_bytes(os.fsencode(lender) + b"\n")
        await self.git("update-index", "-z", "--index-info", stdin=joined(tracked))


def _read_status(listed: bytes) -> Status:
    head, settled = "", True
    dirty: list[str] = []
    repositories: list[str] = []
    ignored: list[str] = []
    for line in fields(listed):
        if line.startswith("# branch.oid "):
            head = line.split()[2]
        elif line[0] == "!":
            ignored.append(line[2:].rstrip("/"))
        elif line[0] == "?":
            (repositories if line.endswith("/") else dirty).append(line[2:].rstrip("/"))
        elif line[0] == "1":
            settled &= line[2] == "."
            if line[3] != ".":
                dirty.append(line.split(" ", 8)[8])
    return Status(head, dirty, repositories, ignored, settled)


def _read_tree(listed: bytes) -> dict[str, Entry]:
    lines = (line for line in fields(listed) if line[:6] in _KINDS)
    return {line[53:]: Entry(_KINDS[line[:6]], line[12:52]) for line in lines}
