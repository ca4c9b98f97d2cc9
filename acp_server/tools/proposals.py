"""Asks about a tool's proposed edits, and writes those that are approved.

Invariant: every file is asked about before any is written. A turn that is parked on the second
file has therefore touched nothing, and can make the whole call again.
"""

from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Amended, Change
from acp_server.core.errors import Refused, ToolError
from acp_server.core.messages import CallStatus
from acp_server.core.views import CallView, Location
from acp_server.journal.entries import Edited
from acp_server.journal.intents import intend
from acp_server.tools.call import Call
from acp_server.tools.tool import Proposal
from acp_server.workspace.encoding import from_text
from acp_server.workspace.line_ends import with_projects_line_ends


async def apply_proposal(call: Call, proposal: Proposal) -> CallStatus:
    """Review, ask about and write each file, and tell the model what happened to it.

    The status is "ok" only if all were written.
    """
    changes = [change for change in proposal.changes if change.before != change.after]
    if not changes:
        call.capture.add_line("Nothing changed: the text is already that.")
        return "ok"
    for change in changes:
        for hook in call.runtime.hooks:
            await hook.review(call, change)
    await call.show(changes=tuple(changes), locations=tuple(map(_first_difference, changes)))
    decided = await _decide_all(call, changes)

    status: CallStatus = "ok"
    for proposed, approved in zip(changes, decided, strict=True):
        if isinstance(approved, Refused):
            prefix = "" if len(changes) == 1 else f"{_label(call, proposed)}: "
            call.capture.add_line(f"{prefix}{approved}")
            status = approved.status
        else:
            await _write(call, proposed, approved)
    if status == "ok":
        call.capture.add_line(proposal.note)
    return status


async def _decide_all(call: Call, changes: list[Change]) -> list[Change | Refused]:
    decided: list[Change | Refused] = []
    unmoved: dict[str | None, Refused] = {}  # A file whose move was refused must not be deleted.
    for change in changes:
        decision = unmoved.get(change.path) or await _decide(call, change, len(changes) == 1)
        if isinstance(decision, Refused):
            unmoved[change.moved_from] = Refused(decision.status, "Kept, as it was not moved.")
        decided.append(decision)
    return decided


async def _decide(call: Call, change: Change, alone: bool) -> Change | Refused:
    shown = call.view if alone else _view_of_one(call, change)
    try:
        approved = await call.runtime.permissions.approve(call, change, shown)
    except Refused as refusal:
        return refusal
    if approved.before == approved.after:
        said = f"The user took none of the edit, so {_label(call, change)} is unchanged."
        return Refused("rejected", said)
    return approved


async def _write(call: Call, proposed: Change, approved: Change) -> None:
    label, styled = _label(call, proposed), await with_projects_line_ends(approved)
    call.workspace.require_root()
    if _was_typed_into(proposed, approved):
        call.runtime.journal.keep(Amended(call.id, proposed.path, proposed.after), lasting=True)
    note = intend(call.runtime.journal, Edited(call.id, styled))
    try:
        # A write that has begun is finished and recorded, even if the turn is cancelled.
        with anyio.fail_after(call.tool.timeout or 60, shield=True):
            written = await call.workspace.apply(styled)
            call.runtime.journal.append(Edited(call.id, written))
            note.unlink()
            call.applied.append(written)
    except ToolError:
        note.unlink()
        raise
    except TimeoutError:
        raise ToolError("timeout", f"Writing {label} did not end. Read it again.") from None
    account, correction = await run_sync(_account, label, proposed, approved, written)
    call.capture.add_line(account)
    call.corrections += [correction] if correction else []


def _was_typed_into(proposed: Change, approved: Change) -> bool:
    """Whether the user added lines of their own. Leaving out hunks adds none."""
    if approved == proposed:
        return False
    known = {*(proposed.before or "").split("\n"), *(proposed.after or "").split("\n")}
    return not known.issuperset((approved.after or "").split("\n"))


def _account(label: str, proposed: Change, approved: Change, written: Change) -> tuple[str, str]:
    """What happened to the file, and the diff from the proposed text to the written one."""
    verb = "Created" if written.before is None else "Deleted" if written.after is None else "Edited"
    if _as_read(written.after) == _as_read(proposed.after):
        return f"{verb} {label}.", ""
    why = "the user amended it" if approved != proposed else "the user or the editor changed it too"
    difference = Change(proposed.path, proposed.after, written.after).diff(label)
    return f"{verb} {label}, but {why}.", difference


def _as_read(text: str | None) -> str | None:
    """The text as reading the file would give it: with LF line ends and no byte order mark."""
    return text and from_text(text.removeprefix("\ufeff")).text


def _view_of_one(call: Call, change: Change) -> CallView:
    """A view of one file's change, since some editors show only a request's first diff."""
    verb = "Create" if change.before is None else "Delete" if change.after is None else "Edit"
    title = f"{verb} {_label(call, change)}"
    if change.moved_from:
        title = f"Move {call.workspace.label(change.moved_from)} to {_label(call, change)}"
    return replace(
        call.view, title=title, changes=(change,), locations=(_first_difference(change),)
    )


def _first_difference(change: Change) -> Location:
    pairs = zip((change.before or "").split("\n"), (change.after or "").split("\n"), strict=False)
    line = next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)
    return Location(change.path, line)


def _label(call: Call, change: Change) -> str:
    return call.workspace.label(Path(change.path))
