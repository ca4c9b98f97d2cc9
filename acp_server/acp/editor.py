"""Connects a session to an editor: sends it updates, asks it questions and uses its buffers."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import asdict, replace

from acp_server.acp import forms, shapes
from acp_server.acp.calls import CallUpdates
from acp_server.acp.params import Capabilities
from acp_server.acp.rpc import Json, RpcConnection, RpcError
from acp_server.acp.subagents import SubagentSessions
from acp_server.core import events
from acp_server.core.frontend import Buffers
from acp_server.core.messages import new_id
from acp_server.core.questions import IN_WORDS, Answer, Question, Unanswered
from acp_server.core.text import literal
from acp_server.workspace.workspace import Workspace

# An editor that cancels a turn may withdraw the open request first, and send `session/cancel` next.
CANCEL_FOLLOWS_WITHIN = 0.25


class EditorBuffers:
    """Reads and writes files through the editor, which knows their unsaved text."""

    def __init__(self, connection: RpcConnection, session_id: str, can: Capabilities) -> None:
        self._connection = connection
        self._session_id = session_id
        self._can = can
        self.patience = can.patience

    async def read(self, path: Path) -> str | None:
        try:
            result = await self._request("read", path) if self._can.reads else None
        except RpcError:
            return None
        return _string(result, "content")

    async def write(self, path: Path, text: str) -> bool:
        try:
            if self._can.writes:
                await self._request("write", path, content=text)
        except RpcError:
            return False
        return self._can.writes

    async def _request(self, verb: str, path: Path, **more: str) -> Any:
        params = {"sessionId": self._session_id, "path": str(path), **more}
        return await self._connection.request(f"fs/{verb}_text_file", params)


class Editor:
    """A session's front end that turns events and questions into ACP messages."""

    def __init__(
        self, connection: RpcConnection, can: Capabilities, cwd: Path, session_id: str
    ) -> None:
        self._connection = connection
        self._can = can
        self._session_id = session_id
        self._calls = CallUpdates(can, Workspace(cwd, None).editor_path, str(cwd))
        self._subagents = SubagentSessions(session_id, can.subagents)
        self._mode = ""
        self._in_message = False
        self.buffers: Buffers | None = None
        if can.reads or can.writes:
            self.buffers = EditorBuffers(connection, session_id, can)

    async def emit(self, event: events.Event) -> None:
        for update in (*self._subagents.updates(event), *self._translate(event)):
            about = update.get("toolCallId") or update.get("compactionId", "")
            params = {"sessionId": self._subagents.session_of(about), "update": update}
            await self._connection.notify("session/update", params)

    async def ask(self, question: Question) -> Answer | Unanswered:
        if question.open_ended:
            return await self._ask_openly(question)
        if self._calls.is_open(question.about.id):
            return await self._request_permission(question)
        # The runtime's own question: ACP can only ask about a tool call, so it is shown as one.
        shown = replace(question.about, text="")
        await self.emit(events.CallShown(shown))
        answer: Answer | Unanswered = Unanswered("the turn was stopped")
        try:
            answer = await self._request_permission(question)
            return answer
        finally:
            if isinstance(answer, Answer) and shown.changes and not answer.option.allows:
                shown = replace(shown, status="failed", text=answer.option.label)
            elif isinstance(answer, Answer):
                shown = replace(shown, status="completed", text=answer.option.label)
            else:
                shown = replace(shown, status="failed", text=f"Not answered: {answer.why}.")
            with anyio.CancelScope(shield=True):
                await self.emit(events.CallShown(shown))

    async def _ask_openly(self, question: Question) -> Answer | Unanswered:
        """Ask an open question in a form or, failing that, as options or as a chat message."""
        if self._can.forms:
            with suppress(RpcError):
                params = {"sessionId": self._session_id, **forms.form(question)}
                result = await self._connection.request("elicitation/create", params)
                answer = forms.form_answer(question, result)
                if isinstance(answer, Unanswered):
                    await anyio.sleep(CANCEL_FOLLOWS_WITHIN)
                return answer
        if question.choices:
            answer = await self._request_permission(question)
            if answer != Answer(IN_WORDS):
                return answer
        words = question.about.text or question.about.title
        await self.emit(events.AgentSaid(new_id("msg"), f"\n\n{words}"))
        return Unanswered("send it as your next message")

    async def _request_permission(self, question: Question) -> Answer | Unanswered:
        if not self._can.all_options:
            question = replace(question, options=question.careful_options)
        params: Json = {
            "sessionId": self._subagents.session_of(question.about.id),
            "toolCall": self._calls.asked_about(question),
            "options": [
                {"optionId": option.id, "name": option.label, "kind": option.kind}
                for option in question.options
            ],
        }
        if question.position:
            params["_meta"] = {"acp-agent/position": asdict(question.position)}
        try:
            result = await self._connection.request("session/request_permission", params)
        except RpcError as error:
            return Unanswered(f"the editor could not ask: {error}")
        if _string(result, "outcome", "outcome") == "cancelled":
            await anyio.sleep(CANCEL_FOLLOWS_WITHIN)
            return Unanswered("the prompt was dismissed")
        return _answer(question, result)

    def _translate(self, event: events.Event) -> list[Json]:
        match event:
            case events.CallShown(view) if view.tool == "compact" and self._can.compaction:
                self._in_message = False
                return [shapes.compaction(view)]
            case events.CallShown(view):
                self._in_message = False
                return self._calls.show(view)
            case events.CallOutput(call_id, text):
                return self._calls.output(call_id, text)
            case events.PlanShown(todos):
                return [shapes.plan(todos, self._can.plans)]
            case events.UsageShown():
                return [shapes.usage(event)]
            case events.SelectorsShown(selectors):
                return self._selectors(selectors)
            case events.CommandsShown(commands):
                return [shapes.commands(commands)]
            case events.TitleShown(title):
                return [{"sessionUpdate": "session_info_update", "title": title}]
            case events.TasksShown(tasks):
                return [shapes.tasks(tasks)]
        return self._words(event)

    def _words(self, event: events.Event) -> list[Json]:
        match event:
            case events.UserSaid(message_id, parts):
                blocks = map(shapes.content_block, parts)
                return [shapes.chunk("user_message", message_id, block) for block in blocks]
            case events.AgentThought(message_id, text):
                return [shapes.chunk("agent_thought", message_id, shapes.text_block(text))]
            case events.AgentSaid(message_id, text):
                self._in_message = True
                return [shapes.chunk("agent_message", message_id, shapes.text_block(text))]
            case events.VerdictShown(message_id, verdict, text):
                return [self._paragraph(message_id, text, shapes.verdict_meta(verdict))]
            case events.Notice(text, severity) if self._can.notices:
                return [{"sessionUpdate": "notice", "severity": severity, "title": text}]
            case events.Notice(text, severity):
                meta = {"acp-agent/notice": {"severity": severity, "text": text}}
                return [self._paragraph(new_id("msg"), f"> {literal(text)}\n\n", meta)]
        raise AssertionError(f"No translation for {event!r}")

    def _paragraph(self, message_id: str, text: str, meta: Json) -> Json:
        """Start a new paragraph, since most editors join neighbouring chunks whatever their ids."""
        block = shapes.text_block(("\n\n" if self._in_message else "") + text)
        self._in_message = not text.endswith("\n\n")
        return shapes.chunk("agent_message", message_id, block) | {"_meta": meta}

    def _selectors(self, selectors: tuple[events.Selector, ...]) -> list[Json]:
        options = shapes.config_options(selectors)
        updates: list[Json] = [{"sessionUpdate": "config_option_update", "configOptions": options}]
        mode = next(selector.current for selector in selectors if selector.id == "mode")
        if mode != self._mode:
            self._mode = mode
            updates.append({"sessionUpdate": "current_mode_update", "currentModeId": mode})
        return updates


def _answer(question: Question, result: Any) -> Answer | Unanswered:
    """Read the editor's response. Only an option that was offered counts as an answer."""
    selected = _string(result, "outcome", "outcome") == "selected"
    picked = _string(result, "outcome", "optionId") if selected else None
    option = next((option for option in question.options if option.id == picked), None)
    if not option:
        return Unanswered("the editor's answer named none of the options")

    def extension(name: str) -> str | None:
        places = [("_meta", f"acp-agent/{name}"), ("outcome", "_meta", f"acp-agent/{name}")]
        return next((v for keys in places if (v := _string(result, *keys)) is not None), None)

    return Answer(option, extension("amended"), extension("feedback") or "")


def _string(value: Any, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None
