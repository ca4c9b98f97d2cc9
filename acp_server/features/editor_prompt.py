"""Adds the instructions that the editor gave for a session to the system prompt."""

from acp_server.agent.turn import Turn
from acp_server.journal.details import EditorInstructions
from acp_server.journal.journal import Journal


class EditorPrompt:
    """Reads them from the main session's journal, so that its subagents have them too."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def section(self, _: Turn) -> str:
        given = self._journal.history.records.last(EditorInstructions)
        return given.text if given else ""
