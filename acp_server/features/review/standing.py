"""Finds the turn that a review is about, and the verdict that stands on it. It blocks."""

from dataclasses import dataclass, field

import msgspec

from acp_server.core.errors import UsageError
from acp_server.core.files import Entry
from acp_server.core.messages import Data
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.journal.past import PastTurn, read_past


class JudgedFiles(Data, tag="judged_files"):
    """The files whose lines the next verdict names, as they were when it was drawn."""

    files: dict[str, Entry | None]


@dataclass
class Standing:
    """A turn, and the last verdict on its changes: its own, or that of a later `/verify`."""

    turn: PastTurn
    ended: entries.TurnEnded | None = None
    judged: dict[str, Entry | None] = field(default_factory=dict)
    outdated: bool = False


def find_standing(journal: Journal, line_id: str | None) -> Standing | None:
    """Find the turn that holds this line, or else the last one that changed files."""
    turns, lines = read_past(journal).turns, list(journal.all_lines())
    if line_id is None:
        turn = next((turn for turn in reversed(turns) if turn.writes), None)
    else:
        earlier = {line.id for line in lines[: _index(lines, line_id) + 1]}
        turn = next((turn for turn in reversed(turns) if turn.id in earlier), None)
    return _follow(turn, lines[_index(lines, turn.id) + 1 :]) if turn else None


def _index(lines: list[entries.Line], line_id: str) -> int:
    for index, line in enumerate(lines):
        if line.id == line_id:
            return index
    raise UsageError(f"This session has no turn {line_id!r}.")


def _follow(turn: PastTurn, later: list[entries.Line]) -> Standing:
    standing, own = Standing(turn), True
    judged: dict[str, Entry | None] = {}
    for line in later:
        match line.entry:
            case entries.TurnStarted():
                own, judged = False, {}
            case entries.Record("judged_files", data):
                judged = msgspec.convert(data, JudgedFiles).files
            case entries.TurnEnded(verdict) if own or verdict.checks:
                standing = Standing(turn, line.entry, judged)
            case entries.Undone() | entries.Redone() | entries.FileUndone() | entries.FileRedone():
                standing.outdated = standing.ended is not None
            case entries.Edited() | entries.CommandChanged(aside=False):
                standing.outdated = standing.ended is not None
                if not own:
                    break  # From here on, verdicts are about another turn's changes.
    return standing
