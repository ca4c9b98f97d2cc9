"""Decides who made a recorded change, and whether the verdict should count it.

The disk does not say who wrote a file. A change is taken for ours if the command names the file,
or ran so briefly that nobody else is likely to have saved. Otherwise undo asks.
"""

from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from acp_server.core.files import Difference, is_left_out
from acp_server.core.patterns import lazy_pattern
from acp_server.journal.entries import CommandChanged
from acp_server.policy.shell.targets import Targets
from acp_server.snapshots.comparing import SurveyChanges

BRIEF = 1.0  # Seconds.
_WORD = lazy_pattern(r"[\w./@+-]+")


@dataclass(eq=False)
class Writer:
    """A process of ours that may change files."""

    kind: Literal["command", "checks", "hook", "background", "killed"]
    id: str  # Of its call, if it has one.
    command: str = ""
    targets: Targets = field(default_factory=lambda: Targets(complete=False))
    may_destroy: bool = False  # The user has agreed to lose the files that it names.

    @property
    def sets_modes(self) -> bool:
        return "chmod" in self.command


BACKGROUND = Writer("background", "background")
KILLED = Writer("killed", "killed")


def attribute(
    found: SurveyChanges,
    writer: Writer,
    root: Path,
    accounted: Set[str],
    edited: Set[str],
    seconds: float,
    alone: bool,
) -> list[CommandChanged]:
    """The journal entries for what changed while `writer` ran: the agent's work, and the rest.

    `accounted` are recorded already. `edited` are the files that the turn has changed so far.
    `alone` means that no other session and no background task was at work.
    """
    files = [each for each in found.files if each.path not in accounted]
    if writer.kind == "checks":  # The reports that they leave are nothing to undo.
        moved = {each.before for each in files if each.before and not each.after}
        files = [each for each in files if each.before or each.after in moved]
    words = set(_WORD.findall(writer.command))
    brief = alone and seconds < BRIEF and writer.kind in ("command", "hook")

    def is_ours(change: Difference) -> bool:
        if not change.after:
            return True  # Bringing a file back destroys nothing.
        if change.path in found.strangers:
            return False
        if writer.targets.names(root / change.path):
            return True
        formats = writer.kind == "hook" and change.path in edited
        return formats or (brief and not writer.targets.complete)

    def is_work(change: Difference) -> bool:
        name = change.path
        if writer.kind != "command":
            return writer.kind == "hook" and name in edited
        if name in found.visible or name in edited:
            return True
        named = name in words or root / name in writer.targets.destroyed
        named = named or (not change.after and writer.targets.endangers(root / name, False))
        return named and change.before is not None and not name.startswith("/")

    work = {each.path for each in files if is_work(each)}
    # Both ends of a move stay in one entry. Apart, the one that is gone would seem lost.
    ends = {e for d in files if d.path in work for e in (d.before, d.after) if is_left_out(e)}
    work |= {each.path for each in files if ends & {each.before, each.after}}

    def entry(aside: bool) -> CommandChanged:
        changes = tuple(each for each in files if (each.path in work) != aside)
        doubtful = tuple(each.path for each in changes if not is_ours(each))
        return CommandChanged(writer.id, changes, doubtful=doubtful, aside=aside)

    both = [entry(aside=False), entry(aside=True)]
    made = [each for each in both if each.files] or (both[1:] if found.removed else [])
    if made:
        made[0] = replace(made[0], removed=tuple(found.removed), folders=found.folders)
    return made


def deleted_aside(changes: list[CommandChanged], writer: Writer, lost: list[str]) -> list[str]:
    """The kept files that a process deleted as a side effect, which no verdict will mention."""
    if writer.kind in ("background", "killed"):  # Over so long a time, the user deletes files too.
        return []
    files = [each for change in changes if change.aside for each in change.files]
    arrived = {each.after for change in changes for each in change.files}
    return sorted({d.path for d in files if not d.after and d.before not in arrived} - {*lost})
