"""Works out what goes into a commit: by default the agent's changes, without the user's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.diffs import gaps
from acp_server.core.effects import Change
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.journal.past import read_past, writes_of
from acp_server.processes.git import GitError, fields, git, head_commit
from acp_server.snapshots.changes import ChangeLog
from acp_server.snapshots.versions import Collision, Step, Version, backwards, forced, reapply

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class Included(Data):
    """One file of the commit."""

    name: str  # Relative to the workspace.
    old: Version | None  # In HEAD.
    new: Version | None
    whole: bool  # `new` is the file as it is on disk.
    staged: bool = False  # The user has staged a change of it.
    restaged: Version | None = None  # That staged version, with this change added if it fits.
    contrary: bool = False  # It does not fit, so what stays staged would take the change back.

    @property
    def diff(self) -> str:
        old, new = (version.text if version else None for version in (self.old, self.new))
        if (self.old and old is None) or (self.new and new is None) or old == new:
            return f"{self.name}: not text, or only its mode or line ends change\n"
        return Change(self.name, old, new).diff(self.name)


class Contents(Data):
    """What a commit would hold, and which changed files it leaves out."""

    head: str  # Empty before the first commit.
    files: tuple[Included, ...]
    entangled: tuple[str, ...]  # The agent's changes to these cannot be told from the user's.
    others: tuple[str, ...]


async def gather(change_log: ChangeLog, everything: bool, also: Sequence[str]) -> Contents:
    """`also` are files and folders to take whole, as `everything` takes all that has changed."""
    root = change_log.workspace.root
    status, head = await _status(root), await head_commit(root)
    for path in also:
        if not any(Path(name).is_relative_to(path) for name in status):
            raise UsageError(f"git sees no change in {path}.")
    steps: dict[str, list[Step]] = {}
    for write in writes_of((await run_sync(read_past, change_log.journal)).turns):
        if not status.keys().isdisjoint(change_log.names(write)):
            for name, own in (await change_log.steps([write])).items():
                steps.setdefault(name, []).extend(own)
    await _require_saved(change_log)
    files, entangled = [], []
    for name, (in_index, on_disk) in status.items():
        whole = everything or any(map(Path(name).is_relative_to, also))
        if not (whole or name in steps):
            continue
        now, old = await change_log.present(name, False), await _stored(root, "HEAD", name)
        try:
            new = now if whole else await run_sync(agents_part, steps[name], old, now)
        except Collision:
            entangled.append(name)
            continue
        whole = whole or _alike(new, now)
        staged = in_index not in " ?"
        if _alike(new, old) and (staged or not whole):  # Otherwise git sees another mode.
            continue
        file = Included(name, old, new, whole)
        if on_disk == "A" or (staged and whole and on_disk == " "):  # "A" is `git add -N`.
            file = replace(file, staged=True, restaged=new)
        elif staged:
            indexed = await _stored(root, "", name)
            file = await run_sync(_restaged, file, indexed, steps.get(name, []), now)
        files.append(file)
    taken = {*entangled, *(file.name for file in files if file.whole)}
    return Contents(
        head, tuple(files), tuple(entangled), tuple(n for n in status if n not in taken)
    )


def agents_part(steps: Sequence[Step], head: Version | None, now: Version | None) -> Version | None:
    """HEAD's version with the agent's uncommitted steps. Raises `Collision`.

    Earlier steps may have been committed by anyone, so this goes back to the state nearest HEAD's.
    """
    oldest_first = reversed(list(_earlier_states(steps, now)))
    start = min(oldest_first, key=lambda state: _distance(state, head))
    return now if _alike(start, head) else reapply(Step(start, now), head)


def _earlier_states(steps: Sequence[Step], state: Version | None) -> Iterator[Version | None]:
    yield state
    for step in backwards(list(steps)):
        yield (state := forced([step], state))


def _distance(one: Version | None, other: Version | None) -> float:
    if _alike(one, other):
        return 0
    if not (one and other) or one.text is None or other.text is None:
        return float("inf")
    found = gaps(one.text.split("\n"), other.text.split("\n"))
    return sum(end - start + b - a for start, end, a, b in found)


def _alike(one: Version | None, other: Version | None) -> bool:
    """Whether the content is the same, but for the line ends that git may convert."""
    if not (one and other):
        return one is other
    return one.data == other.data or (one.text is not None and one.text == other.text)


def _restaged(
    file: Included, indexed: Version | None, steps: Sequence[Step], now: Version | None
) -> Included:
    """Add what to leave staged. Without the committed change, it would take that change back."""
    file = replace(file, staged=True)
    with suppress(Collision):
        return replace(file, restaged=reapply(Step(file.old, file.new), indexed))
    # The user may have staged a state from which the agent then went on.
    if any(_alike(indexed, state) for state in _earlier_states(steps, now)):
        return replace(file, restaged=now)
    return replace(file, restaged=indexed, contrary=True)


async def _status(root: Path) -> dict[str, tuple[str, str]]:
    """The workspace's changed files, each with git's letters for the index and for the disk."""
    try:
        found = await git(root, "rev-parse", "--show-prefix", "--absolute-git-dir")
    except GitError as error:
        raise UsageError(f"Nothing can be committed here: {error}") from error
    prefix, folder = os.fsdecode(found).split("\n")[:2]
    lines = fields(await git(root, "status", "--porcelain", "-uall", "-z", "--no-renames", "."))
    conflicts = any("U" in line[:2] or line[:2] in ("AA", "DD") for line in lines)
    if conflicts or any(Path(folder, name).exists() for name in _UNDER_WAY):
        raise UsageError("A merge or a similar step of git's is under way. Finish it first.")
    status: dict[str, tuple[str, str]] = {}
    for line in (line for line in lines if not line.endswith("/")):  # That is another repository.
        name = line[3:].removeprefix(prefix)
        status[name] = status.get(name, line)[0], line[1]  # `git rm --cached` gives two lines.
    return status


async def _stored(root: Path, ref: str, name: str) -> Version | None:
    with suppress(GitError):
        return Version(await git(root, "cat-file", "blob", f"{ref}:./{name}"))
    return None


async def _require_saved(change_log: ChangeLog) -> None:
    workspace = change_log.workspace
    edited = [workspace.root / path for path in change_log.journal.history.changed]
    if unsaved := await workspace.unsaved(edited):
        names = ", ".join(map(workspace.label, unsaved))
        raise UsageError(f"Save {names} first: git cannot see the editor's unsaved text.")
