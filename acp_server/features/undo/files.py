"""Applies recorded changes, forwards or backwards, to the files as they are now."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from anyio.to_thread import run_sync

from acp_server.core.effects import Change
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.files import Difference, pair_moves
from acp_server.core.frontend import User
from acp_server.core.messages import new_id
from acp_server.core.questions import Answer, Option, Question
from acp_server.core.text import first_few, inert
from acp_server.core.views import CallView, Location
from acp_server.features.undo.restoring import move, put_back, restore
from acp_server.journal.entries import FileRedone, FileUndone, Restoring
from acp_server.snapshots import Unavailable
from acp_server.snapshots.blobs import read_version
from acp_server.snapshots.changes import ChangeLog
from acp_server.snapshots.surveys import folders_of
from acp_server.snapshots.versions import Collision, Step, Version, forced, reapply, same

OnConflict = Literal["ask", "keep", "overwrite"]

_KEEP = Option("keep", "Keep my version of this file", "reject_once")
_OVERWRITE = Option("overwrite", "Overwrite my change", "allow_once")
_STOP = Option("stop", "Stop, and change no file", "reject_always")
_UNDO_THEM = Option("overwrite", "Undo these too", "allow_once")
_KEEP_THEM = Option("keep", "Keep these changes", "reject_once")
_DOUBT = (
    "These changed while a command ran, but the change may be yours or another session's, "
    "or the file may be an only copy."
)
_NOT_STORED = "no snapshot has it: it is too large or unreadable, or its snapshot was pruned"
NAMED = 20


# Makes the journal entry that says that one file is finished with.
Finished = Callable[[str, Difference | None], FileUndone | FileRedone]


@dataclass
class UndoneFiles:
    """Which files an undo or redo changed, merged or left alone."""

    files: list[Difference] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)  # Those of them with later changes in them.
    left: dict[str, str] = field(default_factory=dict)  # The files left as they are, and why.
    failed: dict[str, str] = field(default_factory=dict)  # Those that are still to do, and why.


@dataclass
class FileRestorer:
    """Plans and writes an undo or redo, merging with later changes or asking about them."""

    change_log: ChangeLog
    user: User
    verb: str  # "Undo" or "Redo".
    on_conflict: OnConflict = "ask"
    moved: UndoneFiles = field(default_factory=UndoneFiles)
    lost: list[str] = field(default_factory=list)  # Files that are gone, and cannot come back.
    # Files that were too large to keep in advance: what each was, and where its copy is.
    rescued: dict[str, tuple[Version | None, Path]] = field(default_factory=dict)
    _copies: dict[str, Path] = field(default_factory=dict)  # Those copies, by where they will go.
    _sources: dict[str, str] = field(default_factory=dict)  # Where left-out files were moved to.

    async def plan(
        self, steps: Mapping[str, list[Step]], written: Collection[str] = ()
    ) -> dict[str, Step]:
        """Work out each file's current and target version. May ask the user, but writes nothing.

        `written` are the files that commands wrote, which may hold what is `lost`.
        """
        now = {n: await self.change_log.present(n, ask_editor=True) for n in steps if steps[n]}
        plan = await run_sync(self._plan_moves, steps, now)
        left = {*self.moved.left}
        plan |= await run_sync(self._plan_rescued, steps, now)
        settled = {*plan, *self._sources.values(), *(self.moved.left.keys() - left)}
        rest = sorted(now.keys() - settled)
        self.lost += (
            name for name in rest if not now[name] and _is_left_out(steps[name][-1].after)
        )
        for name in rest:
            present, wanted = now[name], steps[name][-1].after
            versions = [present, *(v for step in steps[name] for v in (step.before, step.after))]
            # An archive is a new file, or at least not text.
            copy = self.lost and name in written and present and not (wanted and present.text)
            if not (copy or any(map(_is_left_out, versions))):
                if (target := await self._target(name, steps[name], present)) != present:
                    plan[name] = Step(present, target)
            elif not same(present, wanted):
                only = f"it may hold the only copy of {first_few(self.lost)}"
                plan |= self._leave(name, present, wanted, only if copy else _NOT_STORED)
        return plan

    async def write(self, plan: Mapping[str, Step], finished: Finished) -> UndoneFiles:
        """Carry out a plan, and journal each file as it is written.

        New files come first and deletions last, so that a kill leaves a moved file in one place or
        both. Only the deletions that are in a file's way come before all.
        """
        files = {name for name in plan if plan[name].after}
        folders = folders_of(files)
        in_way = {n for n in plan.keys() - files if n in folders or files & folders_of([n])}
        order = {n: (n not in in_way, n not in files, bool(plan[n].before)) for n in plan}
        for name in sorted(plan, key=order.__getitem__):
            try:
                await self._write(name, plan[name], finished)
            except Collision:
                self.moved.failed[name] = "it changed just now"
            except (ToolError, Unavailable) as error:
                self.moved.failed[name] = str(error).partition(". ")[0].rstrip(".")
            except OSError as error:
                self.moved.failed[name] = error.strerror or str(error)
            if name in self.moved.failed and name in self._sources:
                self.moved.failed[self._sources[name]] = self.moved.failed[name]
        return self.moved

    async def takes_doubtful(self, names: Sequence[str]) -> bool:
        """Ask, once for them all, whether to take back changes that may be somebody else's."""
        if self.on_conflict != "ask":
            return self.on_conflict == "overwrite"
        workspace = self.change_log.workspace
        labels = [workspace.label(workspace.root / name) for name in names]
        about = CallView(
            new_id("undo"),
            "undo",
            f"Undo {inert(first_few(labels, NAMED))} too",
            "edit",
            locations=tuple(Location(str(workspace.root / name)) for name in names[:NAMED]),
        )
        answer = await self._ask(Question(about, (_UNDO_THEM, _KEEP_THEM, _STOP), _DOUBT))
        return answer.option.allows

    def _leave(
        self, name: str, present: Version | None, wanted: Version | None, why: str
    ) -> dict[str, Step]:
        """Leave a file that must not be overwritten. Its earlier content goes beside it."""
        if present or _is_left_out(wanted):
            self.moved.left[name] = why
        if not wanted or _is_left_out(wanted):
            return {}
        return {self._beside(name) if present else name: Step(None, wanted)}

    def _plan_moves(
        self, steps: Mapping[str, list[Step]], now: Mapping[str, Version | None]
    ) -> dict[str, Step]:
        """Plan to move back the files that are too large to store, and were only moved."""
        root = self.change_log.workspace.root
        wanted = {name: steps[name][-1].after for name in now}
        going = (name for name in now if now[name] and not wanted[name])
        gone = {name: v for name, v in wanted.items() if _is_left_out(v) and not now[name]}
        there = {name: read_version(root / name, largest=0) for name in going} if gone else {}
        self._sources = pair_moves(gone, there)
        return {name: Step(None, wanted[name]) for name in self._sources}

    def _plan_rescued(
        self, steps: Mapping[str, list[Step]], now: Mapping[str, Version | None]
    ) -> dict[str, Step]:
        """Plan to put back the files that were copied only as a process deleted them."""
        last = {name: steps[name][-1].after for name in now.keys() - self._sources.keys()}
        wanted = {name: v for name, v in last.items() if _is_left_out(v) and v != now[name]}
        kept = {name: each for name, each in self.rescued.items() if each[1].exists()}
        plan = {}
        for name, was in pair_moves(
            wanted, {n: version for n, (version, _) in kept.items()}
        ).items():
            place = self._beside(name) if now[name] else name
            if now[name]:
                self.moved.left[name] = "a large file is never overwritten"
            self._copies[place], plan[place] = kept[was][1], Step(None, wanted[name])
        return plan

    def _beside(self, name: str) -> str:
        names = (f"{name}.restored{number or ''}" for number in count())
        root = self.change_log.workspace.root
        return next(each for each in names if not os.path.lexists(root / each))

    async def _target(
        self, name: str, steps: list[Step], present: Version | None
    ) -> Version | None:
        try:
            target = await run_sync(_reapply_all, steps, present)
        except Collision:
            target = await run_sync(forced, steps, present)
            if target != present:
                target = await self._settle(name, present, target)
                if target == present:
                    self.moved.left[name] = "you kept your version"
            return target
        if target and target != present and steps[-1].after and target.text != steps[-1].after.text:
            self.moved.merged.append(name)
        return target

    async def _settle(
        self, name: str, present: Version | None, target: Version | None
    ) -> Version | None:
        """The user's choice in a conflict: either version, or the target as they amended it."""
        if self.on_conflict != "ask":
            return target if self.on_conflict == "overwrite" else present
        workspace = self.change_log.workspace
        path = str(workspace.root / name)
        readable = all(version.text is not None for version in (present, target) if version)
        now, then = (version.text if version else None for version in (present, target))
        about = CallView(
            new_id("undo"),
            self.verb.lower(),
            f"{self.verb} {workspace.label(path)}, over a later change",
            "edit",
            locations=(Location(path),),
            changes=(Change(path, now, then),) if readable else (),
        )
        reason = "This file has changed since, in a way that cannot be merged."
        answer = await self._ask(Question(about, (_OVERWRITE, _KEEP, _STOP), reason))
        if not answer.option.allows:
            return present
        if answer.amended is None or not readable:
            return target
        amended = Version.of_text(answer.amended.replace("\r\n", "\n"))
        return await run_sync(forced, [Step(Version.of_text(now), amended)], present)

    async def _ask(self, question: Question) -> Answer:
        answer = await self.user.ask(question)
        if answer.option == _STOP:
            raise AgentError("Stopped. No file was changed.")
        return answer

    async def _write(self, name: str, step: Step, finished: Finished) -> None:
        change_log, workspace = self.change_log, self.change_log.workspace
        present = await change_log.present(name, ask_editor=True)  # Questions take their time.
        if present and present.kind == "left_out":
            raise Collision
        target = await run_sync(reapply, step, present)
        if target == present:
            return
        changes = [
            Difference(name, await change_log.store(present), await change_log.store(target))
        ]
        change_log.journal.append(Restoring(finished(name, changes[0])))
        if source := self._sources.get(name):
            await run_sync(move, workspace.root, workspace.root / source, workspace.root / name)
            changes.append(Difference(source, changes[0].after, None))
        elif target and (copy := self._copies.get(name)):
            await run_sync(put_back, copy, workspace.root / name, target)
        else:
            await restore(workspace, workspace.root / name, present, target)
        for change in changes:
            change_log.journal.append(finished(change.path, change))
        self.moved.files += changes


def _is_left_out(version: Version | None) -> bool:
    return version is not None and version.kind == "left_out"


def _reapply_all(steps: list[Step], present: Version | None) -> Version | None:
    for step in steps:
        present = reapply(step, present)
    return present
