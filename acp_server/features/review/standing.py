"""Finds the turn that a review is about, and the verdict that stands on it. It blocks."""

from dataclasses import dataclass, field

import msgspec

from acp_server.core.errors import UsageError
from acp_server.core.files import Entry
from acp_server.core.messages import Data
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.journal.past import PastTurn, Write, read_past


class JudgedFiles(Data, tag="judged_files"):
    """The files whose lines the next verdict names, as they were when it was drawn."""

    files: dict[str, Entry | None]


@dataclass
class Standing:
    """A turn, and the last verdict on its changes: its own, or that of a later `/verify`."""

    turn: PastTurn
    ended: entries.TurnEnded | None = None
    verdict_id: str | None = None
    judged: dict[str, Entry | None] = field(default_factory=dict)
    outdated: bool = False


class Turns:
    """A session's turns and their verdicts, as the journal has them now."""

    def __init__(self, journal: Journal) -> None:
        self._turns = read_past(journal).turns
        self._lines = list(journal.all_lines())

    def standing(self, line_id: str | None) -> Standing | None:
        """The last turn that has changes; with `line_id`, the last one begun by that line."""
        lines = self._lines
        begun = {line.id for line in (lines[: _index(lines, line_id) + 1] if line_id else lines)}
        turns = [turn for turn in self._turns if turn.id in begun]
        # A turn that wrote nothing, such as `/verify`, is about the changes before it.
        wrote = self._verdicts_of_writers() if line_id else {}
        turn = next((turn for turn in reversed(turns) if turn.writes or turn.id in wrote), None)
        return _follow(turn, lines[_index(lines, turn.id) + 1 :]) if turn else None

    def undone_verdicts(self) -> tuple[str, ...]:
        verdicts = self._verdicts_of_writers()
        undone = (turn for turn in self._turns if not turn.writes)
        return tuple(verdict for turn in undone for verdict in verdicts.get(turn.id, ()))

    def _verdicts_of_writers(self) -> dict[str, list[str]]:
        """The ids of the verdicts of each turn that wrote files, whether undone since or not."""
        verdicts: dict[str, list[str]] = {}
        turn = ""
        for line in self._lines:
            if isinstance(line.entry, entries.TurnStarted):
                turn = line.id
            elif isinstance(line.entry, Write):
                verdicts.setdefault(turn, [])
            elif isinstance(line.entry, entries.TurnEnded) and turn in verdicts:
                verdicts[turn].append(line.id)
        return verdicts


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
                standing = Standing(turn, line.entry, line.id, judged)
            case entries.Undone() | entries.Redone() | entries.FileUndone() | entries.FileRedone():
                standing.outdated = standing.ended is not None
            case entries.Edited() | entries.CommandChanged(aside=False):
                standing.outdated = standing.ended is not None
                if not own:
                    break  # From here on, verdicts are about another turn's changes.
    return standing
