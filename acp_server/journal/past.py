"""Reads a session's turns, with what each did to files, from the whole journal. It blocks.

Rewinding a conversation leaves its files as they are, so rewound turns are included.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from acp_server.core.verdict import Outcome
from acp_server.journal import entries
from acp_server.journal.journal import Journal

Write = entries.Edited | entries.CommandChanged


@dataclass
class PastTurn:
    """One earlier turn and the writes that it made."""

    id: str  # Of the line that started it.
    started: str  # That line's time.
    request: str = ""
    writes: dict[str, Write] = field(default_factory=dict)  # By line; without the undone ones.
    outcome: Outcome | None = None
    in_conversation: bool = True


@dataclass
class Past:
    """All of a session's turns, and the undos that can still be redone."""

    turns: list[PastTurn] = field(default_factory=list)
    undone: dict[str, entries.Undone] = field(default_factory=dict)  # By line; not yet redone.

    @property
    def conversation(self) -> list[PastTurn]:
        return [turn for turn in self.turns if turn.in_conversation]


def read_past(journal: Journal) -> Past:
    past = Past()
    for line in journal.all_lines():
        _add(past, line)
    undone = {write for each in past.undone.values() for write in each.writes}
    for turn in past.turns:
        turn.writes = {line: write for line, write in turn.writes.items() if line not in undone}
    return past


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
            turns[-1].writes[line.id] = line.entry
        case entries.TurnEnded(verdict) if turns and turns[-1].in_conversation:
            turns[-1].outcome = verdict.outcome
        case entries.Rewound(to) if to in (ids := [turn.id for turn in turns]):
            for turn in turns[ids.index(to) :]:
                turn.in_conversation = False
        case entries.Undone():
            past.undone[line.id] = line.entry
        case entries.Redone(undone):
            past.undone.pop(undone, None)
