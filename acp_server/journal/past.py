"""Reads a session's turns, with what each did to files, from the whole journal. It blocks.

Rewinding a conversation leaves its files as they are, so rewound turns are included.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from acp_server.core.files import is_left_out, pair_moves
from acp_server.core.verdict import Outcome, Verdict
from acp_server.journal import entries
from acp_server.journal.journal import Journal

Write = entries.Edited | entries.CommandChanged


@dataclass
class PastTurn:
    """One earlier turn and the writes that it made."""

    id: str  # Of the line that started it.
    started: str  # That line's time.
    request: str = ""
    recorded: dict[str, Write] = field(default_factory=dict)  # By line; without what is undone.
    lost: list[str] = field(default_factory=list)  # What it deleted, of which no copy was kept.
    outcome: Outcome | None = None
    verdict: Verdict | None = None
    in_conversation: bool = True

    @property
    def writes(self) -> dict[str, Write]:
        """The agent's own work: all that is recorded, except side effects."""
        return {
            line: write
            for line, write in self.recorded.items()
            if isinstance(write, entries.Edited) or not write.aside
        }


@dataclass
class PastUndo:
    """What is still undone of one undo."""

    lines: tuple[str, ...] = ()  # The writes that are undone whole.
    files: dict[str, entries.FileUndone] = field(default_factory=dict)


@dataclass
class Past:
    """All of a session's turns, and the undos that can still be redone."""

    turns: list[PastTurn] = field(default_factory=list)
    undone: dict[str, PastUndo] = field(default_factory=dict)  # By id; not yet redone.
    unconfirmed: entries.FileUndone | entries.FileRedone | None = None  # Begun, and not ended.

    @property
    def conversation(self) -> list[PastTurn]:
        return [turn for turn in self.turns if turn.in_conversation]


def read_past(journal: Journal) -> Past:
    past = Past()
    for line in journal.all_lines():
        _add(past, line)
        _add_undoing(past, line)
    whole = {line for undo in past.undone.values() for line in undo.lines}
    undone: dict[str, set[str]] = {}
    for file in (file for undo in past.undone.values() for file in undo.files.values()):
        for write in file.writes:
            undone.setdefault(write, set()).add(file.path)
    for turn in past.turns:
        rest = {at: _without(write, undone.get(at)) for at, write in turn.recorded.items()}
        turn.recorded = {at: write for at, write in rest.items() if write and at not in whole}
    return past


def lost_by(write: Write) -> list[str]:
    """The files and folders that a write deleted, not moved, and of which no copy was kept."""
    if isinstance(write, entries.Edited):
        return []
    gone = {d.path: d.before for d in write.files if is_left_out(d.before) and not d.after}
    moved = pair_moves(gone, {d.path: d.after for d in write.files if is_left_out(d.after)})
    files = (name for name in gone if name not in moved and name not in write.rescued)
    return [*files, *write.removed]


def destroyed_by(write: entries.CommandChanged) -> list[str]:
    """What a process deleted or overwrote, and of whose earlier content no copy was kept."""
    changed = (d.path for d in write.files if is_left_out(d.before) and d.after)
    return [*lost_by(write), *(name for name in changed if name not in write.rescued)]


def writes_of(turns: Iterable[PastTurn]) -> list[Write]:
    return [write for turn in turns for write in turn.writes.values()]


def _add(past: Past, line: entries.Line) -> None:
    turns = past.turns
    match line.entry:
        case entries.TurnStarted(goal):
            turns.append(PastTurn(line.id, line.time, goal.command or ""))
        case entries.Queued(message) if turns and message.author == "user":
            turns[-1].request = turns[-1].request or message.text
        case entries.Edited() | entries.CommandChanged() if turns:
            turns[-1].recorded[line.id] = line.entry
            turns[-1].lost += lost_by(line.entry)
        case entries.TurnEnded(verdict) if turns and turns[-1].in_conversation:
            turns[-1].outcome, turns[-1].verdict = verdict.outcome, verdict
        case entries.Rewound(to) if to in (ids := [turn.id for turn in turns]):
            for turn in turns[ids.index(to) :]:
                turn.in_conversation = False


def _add_undoing(past: Past, line: entries.Line) -> None:
    match line.entry:
        case entries.Restoring(then):
            past.unconfirmed = then
        case entries.FileUndone(undo, path) as file:
            past.undone.setdefault(undo, PastUndo()).files[path] = file
            past.unconfirmed = None
        case entries.FileRedone(undo, path) if undo in past.undone:
            past.undone[undo].lines = ()
            past.undone[undo].files.pop(path, None)
            past.unconfirmed = None
        case entries.Undone(writes, files):
            done = past.undone.setdefault(line.id, PastUndo())
            done.lines = writes
            done.files |= {d.path: entries.FileUndone(line.id, d.path, (), d) for d in files}
        case entries.Redone(undone):
            past.undone.pop(undone, None)


def _without(write: Write, names: set[str] | None) -> Write | None:
    """What remains of a write once these of its files are undone."""
    if not names:
        return write
    if isinstance(write, entries.Edited):
        return None
    files = tuple(each for each in write.files if each.path not in names)
    return replace(write, files=files) if files else None
