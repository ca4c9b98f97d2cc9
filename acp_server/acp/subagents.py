"""Shows each subagent as a session of its own, in an editor that offers this."""

from collections.abc import Sequence

from acp_server.acp.rpc import Json
from acp_server.core import events


class SubagentSessions:
    """Announces a session's subagents, and says in which session each call belongs."""

    def __init__(self, session_id: str, offered: bool) -> None:
        self._session_id = session_id
        self._offered = offered
        self._running: dict[str, bool] = {}  # By the id of the call that started the subagent.
        self._owners: dict[str, str] = {}  # For each of a subagent's calls, that id.

    def updates(self, event: events.Event) -> list[Json]:
        """What the parent's session must be told before the event itself is shown."""
        match event:
            case events.TasksShown(tasks) if self._offered:
                return self._changes([task for task in tasks if task.kind == "subagent"])
            case events.CallShown(view) if self._offered and view.started_by:
                self._owners[view.id] = view.started_by
                if view.started_by not in self._running:  # A replay, in which nothing runs.
                    return [self._update(view.started_by, running=False)]
        return []

    def session_of(self, call_id: str) -> str:
        owner = self._owners.get(call_id)
        return f"{self._session_id}:{owner}" if owner else self._session_id

    def _changes(self, tasks: Sequence[events.RunningTask]) -> list[Json]:
        titles = {task.id: task.title for task in tasks}
        ended = [each for each, running in self._running.items() if running and each not in titles]
        begun = [each for each in titles if not self._running.get(each)]
        return [
            *(self._update(each, running=False) for each in ended),
            *(self._update(each, running=True) | {"title": titles[each]} for each in begun),
        ]

    def _update(self, call_id: str, running: bool) -> Json:
        self._running[call_id] = running
        return {
            "sessionUpdate": "subagent_update",
            "sessionId": f"{self._session_id}:{call_id}",
            "state": {"state": "running" if running else "idle"},
        }
