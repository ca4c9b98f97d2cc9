"""Applies recorded changes, forwards or backwards, to the files as they are now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import anyio
from anyio.to_thread import run_sync

from acp_server.core.effects import Change
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.files import Difference
from acp_server.core.frontend import User
from acp_server.core.messages import new_id
from acp_server.core.questions import Option, Question
from acp_server.core.views import CallView, Location
from acp_server.features.undo.restoring import restore
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog
from acp_server.snapshots.versions import Collision, Step, Version, forced, reapply

OnConflict = Literal["ask", "keep", "overwrite"]

_KEEP = Option("keep", "Keep my version of this file", "reject_once")
_OVERWRITE = Option("overwrite", "Overwrite my change", "allow_once")
_STOP = Option("stop", "Stop, and change no file", "reject_once")
_NOT_STORED = "no snapshot has it: it is over 10 MB or unreadable, or its snapshot was pruned"


@dataclass
class Moved:
    """Which files an undo or redo changed, merged or left alone."""

    files: list[Difference] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)  # Those of them with later changes in them.
    left: dict[str, str] = field(default_factory=dict)  # The files left as they are, and why.


@dataclass
class FileRestorer:
    """Plans and writes an undo or redo, merging with later changes or asking about them."""

    change_log: ChangeLog
    user: User
    verb: str  # "Undo" or "Redo".
    on_conflict: OnConflict = "ask"
    moved: Moved = field(default_factory=Moved)

    async def plan(self, steps: Mapping[str, list[Step]]) -> dict[str, Step]:
        """Work out each file's current and target version. May ask the user, but writes nothing."""
        plan = {}
        for name in sorted(filter(steps.get, steps)):
            present = await self.change_log.present(name, ask_editor=True)
            versions = [present, *(v for step in steps[name] for v in (step.before, step.after))]
            if any(version and version.kind == "left_out" for version in versions):
                self.moved.left[name] = _NOT_STORED
            elif (target := await self._target(name, steps[name], present)) != present:
                plan[name] = Step(present, target)
        return plan

    async def write(self, plan: Mapping[str, Step]) -> Moved:
        """Carry out a plan. Deletions come first, since a folder may be where a file must go."""
        for name in sorted(plan, key=lambda name: plan[name].after is not None):
            try:
                await self._write(name, plan[name])
            except Collision:
                self.moved.left[name] = "it changed just now"
            except (ToolError, Unavailable) as error:
                self.moved.left[name] = str(error).partition(". ")[0].rstrip(".")
            except OSError as error:
                self.moved.left[name] = error.strerror or str(error)
        return self.moved

    async def _target(
        self, name: str, steps: list[Step], present: Version | None
    ) -> Version | None:
        try:
            target = await run_sync(_reapply_all, steps, present)
        except Collision:
            target = await run_sync(forced, steps, present)
            if target == present or await self._overwrites(name, present, target):
                return target
            self.moved.left[name] = "you kept your version"
            return present
        if target and target != present and steps[-1].after and target.text != steps[-1].after.text:
            self.moved.merged.append(name)
        return target

    async def _overwrites(self, name: str, present: Version | None, target: Version | None) -> bool:
        if self.on_conflict != "ask":
            return self.on_conflict == "overwrite"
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
        answer = await self.user.ask(Question(about, (_OVERWRITE, _KEEP, _STOP), reason))
        if answer.option == _STOP:
            raise AgentError("Stopped. No file was changed.")
        return answer.option == _OVERWRITE

    async def _write(self, name: str, step: Step) -> None:
        change_log = self.change_log
        present = await change_log.present(name, ask_editor=True)  # Questions take their time.
        if present and present.kind == "left_out":
            raise Collision
        target = await run_sync(reapply, step, present)
        if target != present:
            difference = Difference(
                name, await change_log.store(present), await change_log.store(target)
            )
            with anyio.CancelScope(shield=True):
                await restore(
                    change_log.workspace, change_log.workspace.root / name, present, target
                )
                self.moved.files.append(difference)


def _reapply_all(steps: list[Step], present: Version | None) -> Version | None:
    for step in steps:
        present = reapply(step, present)
    return present
