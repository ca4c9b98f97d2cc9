"""Closing what an earlier turn left open, so that no call lacks its result."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.errors import ToolError
from acp_server.core.messages import CallStatus
from acp_server.core.verdict import Verdict
from acp_server.core.views import CallView
from acp_server.journal.entries import TurnEnded
from acp_server.journal.intents import unsettled
from acp_server.journal.journal import Journal
from acp_server.tools.runtime import unrun
from acp_server.verify.wording import verdict_message
from acp_server.workspace import disk
from acp_server.workspace.encoding import from_text
from acp_server.workspace.workspace import Workspace

NEVER_ANSWERED = "Not run. It needed approval and nobody answered; the user did not refuse it."
NOT_REACHED = "Not run: the turn ended before this call."
CRASHED = "Interrupted: the agent stopped. This call may or may not have taken effect; check."


def close_open_calls(journal: Journal, status: CallStatus, text: str) -> list[CallView]:
    """Give every open call this result, and return the calls' last views."""
    question = journal.history.turn.parked
    views = []
    for call in journal.history.open_calls:
        ended = unrun(call, status, text)
        if question and question.about.id == call.id:
            ended = replace(ended, view=replace(question.about, status="failed", text=text))
        journal.append(ended)
        views.append(ended.view)
    return views


def end_crashed_turn(journal: Journal, workspace: Workspace) -> None:
    """End a turn that a crash or a disk error left open. Call this only while no turn runs."""
    _record_written_edits(journal, workspace)
    turn = journal.history.turn
    if turn.running:
        close_open_calls(journal, "interrupted", CRASHED)
        verdict = Verdict("error", "the agent stopped in mid-turn", turn.changed(workspace.label))
        journal.append(TurnEnded(verdict, verdict_message(verdict)))


def _record_written_edits(journal: Journal, workspace: Workspace) -> None:
    for intent in unsettled(journal):
        edit, path = intent.edit, Path(intent.edit.change.path)
        disk.remove_drafts(path, intent.pid)
        recorded = (edit.call_id, edit.change.path) in journal.history.turn.written
        # An isolated subagent edits a copy of the workspace.
        ours = intent.session == journal.header.id or workspace.contains(path)
        if ours and not recorded and _holds(path, edit.change.after):
            journal.append(edit)


def _holds(path: Path, text: str | None) -> bool:
    with suppress(ToolError):
        file = disk.load(path)
        return (file and file.text) == (text and from_text(text).text)
    return False
