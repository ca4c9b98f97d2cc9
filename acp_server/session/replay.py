"""Turns a stored session into the events that show it again."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from acp_server.core import events
from acp_server.core.effects import Change
from acp_server.core.messages import AssistantMessage, Text
from acp_server.journal import entries


def replay(lines: Iterable[entries.Line]) -> Iterator[events.Event]:
    edits: dict[str, list[Change]] = {}
    for line in lines:
        match line.entry:
            case entries.Edited(call_id, change):
                edits.setdefault(call_id, []).append(change)
            case entries.CallEnded(view=view):
                changes = tuple(edits.pop(view.id, view.changes))
                yield events.CallShown(view if view.command else replace(view, changes=changes))
            case entries.TodosSet(todos):
                yield events.PlanShown(todos)
            case entries.TurnEnded(verdict, text):
                yield events.VerdictShown(line.id, verdict, text)
            case _:
                yield from _words(line)


def _words(line: entries.Line) -> Iterator[events.Event]:
    match line.entry:
        case entries.Queued(message) if message.author == "user":
            yield events.UserSaid(line.id, message.parts)
        case entries.TurnStarted(goal) if goal.command:
            yield events.UserSaid(line.id, (Text(goal.command),))
        case entries.Aside(said, answer):
            if said:
                yield events.UserSaid(f"{line.id}_said", (Text(said),))
            yield events.AgentSaid(line.id, answer)
        case AssistantMessage(text, reasoning):
            if reasoning:
                yield events.AgentThought(line.id, reasoning)
            if text:
                yield events.AgentSaid(line.id, text)
