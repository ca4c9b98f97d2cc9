"""The messages that undo, redo and rewind show."""

import os
from collections.abc import Sequence

from acp_server.core.text import code, first_few, inert, literal, one_line
from acp_server.features.undo.files import NAMED, UndoneFiles
from acp_server.journal.entries import CommandChanged
from acp_server.journal.past import PastTurn, Write
from acp_server.snapshots.changes import unseen


def account(moved: UndoneFiles) -> str:
    written = [each.path for each in moved.files]
    groups = {
        "Restored": [each.path for each in moved.files if each.after],
        "Deleted": [each.path for each in moved.files if not each.after],
        "Kept later changes in": [name for name in moved.merged if name in written],
    }
    lines = [f"{title}: {names(files)}." for title, files in groups.items() if files]
    for title, reasons in {"Left alone": moved.left, "Could not write": moved.failed}.items():
        for why in dict.fromkeys(reasons.values()):
            files = [name for name in reasons if reasons[name] == why]
            lines.append(f"{title}: {names(files)} ({literal(why)}).")
    return "\n\n".join(lines) or "No file needed changing."


def beyond_undo(writes: Sequence[Write]) -> list[str]:
    removed = [name for w in writes if isinstance(w, CommandChanged) for name in w.removed]
    said = [f"Cannot bring back {names(removed)}: no copy was kept."] if removed else []
    if why := unseen(writes):
        said.append(f"What commands changed cannot be undone: {literal(why)}.")
    return said


def destroyed(files: Sequence[str]) -> str:
    return f"{names(files)} changed or went while a command ran. Undo has no copy to bring back."


def deleted(files: Sequence[str], kind: str) -> str:
    process = "the checks" if kind == "checks" else f"a {kind}"
    return f"Deleted while {process} ran: {names(files)}. `/undo PATH` brings a file back."


def committed(files: Sequence[str]) -> list[str]:
    said = f"The change to {names(files)} was committed meanwhile; that commit still has it."
    return [said] if files else []


def listing(turns: Sequence[PastTurn]) -> str:
    lines = (
        f"{number}. {quoted(turn)}: {(turn.outcome or 'unfinished').replace('_', ' ')}"
        for number, turn in enumerate(turns, 1)
    )
    return "\n".join(lines) or "This session has no turns yet."


def quoted(turn: PastTurn) -> str:
    return code(inert(one_line(turn.request)) or "Attachments")


def names(files: Sequence[str]) -> str:
    shown = [code(inert(os.fsencode(name).decode(errors="replace"))) for name in files]
    return first_few(shown, NAMED)
