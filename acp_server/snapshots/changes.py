"""Works out what the agent changed, from the journal's records.

Invariant: "before" is a file as it is now with the agent's steps taken back. What the user has
typed into it meanwhile is on both sides, so it is neither blamed on the agent nor credited to it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from anyio.to_thread import run_sync

from acp_server.core.effects import Amended
from acp_server.core.files import Entry
from acp_server.core.messages import Data
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.journal.moving import stored_name
from acp_server.journal.past import Write
from acp_server.snapshots import Snapshots, blobs
from acp_server.snapshots.versions import Step, Version, backwards, forced, joined, same
from acp_server.workspace.workspace import Workspace


class BytesBefore(Data, tag="bytes_before"):
    """A file as an edit found it, where the edit's text alone could not bring it back."""

    call_id: str
    path: str
    entry: Entry


class FileChange(Data):
    """One file's content before and after the agent changed it."""

    name: str  # Relative to the workspace, or absolute if it is outside.
    before: Version | None
    after: Version | None
    unsaved: bool = False  # `after` is what the editor holds.


def unseen(writes: Iterable[Write]) -> str:
    """The reason why a command's changes are unknown, or "" if all are known."""
    reasons = (write.unseen for write in writes if isinstance(write, entries.CommandChanged))
    return next(filter(None, reasons), "")


@dataclass
class ChangeLog:
    """Reads a session's records as versions of files."""

    journal: Journal
    workspace: Workspace
    snapshots: Snapshots

    async def changes(self, writes: Sequence[Write]) -> list[FileChange]:
        if not writes:
            return []
        steps = await self.steps(writes)
        edited = {self.name(w.change.path) for w in writes if isinstance(w, entries.Edited)}
        root, is_scratch = self.workspace.root, self.workspace.is_scratch
        steps = {name: each for name, each in steps.items() if not is_scratch(root / name)}
        present = {name: await self.present(name, ask_editor=name in edited) for name in steps}

        def net() -> list[FileChange]:
            found = (
                FileChange(
                    name, forced(backwards(steps[name]), now), now, bool(now and not now.exact)
                )
                for name, now in sorted(present.items())
            )
            return [change for change in found if change.before != change.after]

        return await run_sync(net)

    async def steps(
        self, writes: Sequence[Write], as_proposed: bool = False
    ) -> dict[str, list[Step]]:
        """The changes made to each file, oldest first.

        `as_proposed` leaves out what the user typed into a proposal, so that an undo keeps it.
        """
        amended = self.journal.history.records.all(Amended) if as_proposed else []
        proposed = {(each.call_id, each.path): each.proposed for each in amended}
        records = self.journal.history.records.all(BytesBefore)
        exact = {(each.call_id, each.path): each.entry for each in records}
        steps: dict[str, list[Step]] = {}
        for write in writes:
            if isinstance(write, entries.CommandChanged):
                for each in write.files:
                    step = Step(await self.load(each.before), await self.load(each.after))
                    steps.setdefault(each.path, []).append(step)
                continue
            change = write.change
            before = Version.of_text(change.before)
            found = await self.load(exact.get((write.call_id, change.path)))
            after = Version.of_text(proposed.get((write.call_id, change.path), change.after))
            step = Step(found if found and same(found, before) else before, after)
            steps.setdefault(self.name(change.path), []).append(step)
        return await run_sync(lambda: {name: joined(each) for name, each in steps.items()})

    async def present(self, name: str, ask_editor: bool) -> Version | None:
        """The file's bytes or, where the editor holds unsaved text, that text."""
        path = self.workspace.root / name
        asks = ask_editor or path in self.workspace.seen_unsaved()
        if asks and not path.is_symlink() and await self.workspace.unsaved([path]):
            return Version.of_text(await self.workspace.read(path))
        return await run_sync(blobs.read_version, path, blobs.LARGEST_KEPT)

    async def load(self, entry: Entry | None) -> Version | None:
        """Load a stored version of a file. Bytes that have been pruned count as left out."""
        if entry is None:
            return None
        data = await self.snapshots.read(entry)
        if data is None:
            return Version(entry.id.encode(), "left_out")
        return Version(data, entry.kind, mode=entry.mode)

    async def store(self, version: Version | None) -> Entry | None:
        if version is None:
            return None
        if version.kind == "left_out":
            return Entry("left_out", version.data.decode())
        name = await run_sync(self.snapshots.blobs.add, version.data)
        return Entry(version.kind, name, version.mode)

    def name(self, path: str) -> str:
        """An edit's absolute path as the record names it, wherever the project has moved."""
        return stored_name(self.journal, self.workspace.root, path)

    def names(self, write: Write) -> list[str]:
        """The files that a write changed."""
        if isinstance(write, entries.Edited):
            return [self.name(write.change.path)]
        return [each.path for each in write.files]
