"""Edits that would damage a file go back to the model before the user sees them.

A guard can be wrong, so the same edit is not refused twice: the second time, the user decides.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.config.settings import GuardSettings
from acp_server.core.digests import Spelled
from acp_server.core.effects import Change, Mode, split_lines
from acp_server.core.errors import ToolError
from acp_server.core.events import Notice
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.features.guards.placeholders import placeholder
from acp_server.policy.decisions import Ask
from acp_server.source.syntax_errors import added_error
from acp_server.tools.call import Call, CallHook
from acp_server.tools.excerpts import numbered

_WAY_PAST = "Only if you are sure that the edit is right, send it again unchanged."


class EditRefused(Data, tag="edit_refused"):
    """Records that an edit was refused once."""

    digest: str


class Damage(Data):
    """What is wrong with an edit, and the advice for the model."""

    what: str  # Completes "This edit ...".
    advice: str
    loses_work: bool  # Whether a file that was sound is surely spoilt.
    excerpt: str = ""


class EditGuard(CallHook):
    """Refuses an edit that adds a syntax error or replaces code with a placeholder."""

    def __init__(self, settings: Callable[[], GuardSettings], mode: Callable[[], Mode]) -> None:
        self._settings = settings
        self._mode = mode

    async def review(self, call: Call, change: Change) -> None:
        journal = call.runtime.journal
        # The runtime's own edits, such as an undo, restore whatever was there.
        if all(asked.id != call.id for asked in journal.history.open_calls):
            return
        label = call.workspace.label(Path(change.path))
        damage = await run_sync(find_damage, change, label, self._settings())
        if not damage:
            return
        refusal = EditRefused(edit_digest(change))
        if refusal not in journal.history.records.all(EditRefused):
            journal.keep(refusal)
            raise _refused(damage, label, quote=call.reads_freely(Path(change.path)))
        warning = f"This edit {damage.what}. The model was told so, and sent it again."
        if damage.loses_work or self._mode() != "full":
            call.rulings.append(Ask(warning))
        else:
            await call.user.emit(Notice(warning, "warning"))


def edit_digest(change: Change) -> str:
    """Identifies an edit in the journal."""
    spelled = Spelled(
        "Change",
        path=change.path,
        before=change.before,
        after=change.after,
        moved_from=change.moved_from,
        executable=change.executable,
    )
    return hashlib.sha256(ascii(spelled).encode()).hexdigest()[:16]


def find_damage(change: Change, label: str, settings: GuardSettings) -> Damage | None:
    before, after = change.before, change.after
    if after is None:
        return None
    if settings.placeholders and before and (note := placeholder(before, after)):
        what = f'puts the placeholder "{one_line(note)}" where {label} has code'
        advice = "That code would be deleted. Edit only the lines that change, or give every line."
        return Damage(what, advice, loses_work=True)
    if settings.syntax and (problem := added_error(change.path, before, after)):
        what = f"adds a syntax error to {label} at line {problem.line}: {problem.message}"
        lines = numbered(split_lines(after), problem.line - 3, problem.line + 1, columns=200)
        advice = "Correct it, so that the file parses after each edit."
        return Damage(what, advice, problem.certain and bool(before), "\n".join(lines))
    return None


def _refused(damage: Damage, label: str, quote: bool) -> ToolError:
    if not quote:  # The right to write a file is not the right to read it.
        return ToolError("failed", f"Not applied: this edit would damage {label}. {_WAY_PAST}")
    lines = (f"Not applied: this edit {damage.what}.", damage.excerpt, damage.advice, _WAY_PAST)
    return ToolError("failed", "\n".join(filter(None, lines)))
