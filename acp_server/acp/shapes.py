"""Converts our values to ACP's JSON objects."""

from collections.abc import Iterable

import msgspec

from acp_server.acp.rpc import Json
from acp_server.core.events import CommandInfo, RunningTask, Selector, UsageShown
from acp_server.core.messages import Attachment, Image, Part, Text, Todo
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.core.views import CallView


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def content_block(part: Part) -> Json:
    match part:
        case Text(text):
            return text_block(text)
        case Image(mime_type, base64):
            return {"type": "image", "mimeType": mime_type, "data": base64}
        case Attachment(uri, _, str(text)):
            return {"type": "resource", "resource": {"uri": uri, "text": text}}
    return {"type": "resource_link", "uri": part.uri, "name": part.name}


def chunk(kind: str, message_id: str, content: Json) -> Json:
    return {"sessionUpdate": f"{kind}_chunk", "messageId": message_id, "content": content}


def plan(todos: Iterable[Todo], by_id: bool = False) -> Json:
    entries = [{"content": t.text, "priority": "medium", "status": t.status} for t in todos]
    if by_id:
        items = {"type": "items", "planId": "todos", "entries": entries}
        return {"sessionUpdate": "plan_update", "plan": items}
    return {"sessionUpdate": "plan", "entries": entries}


def compaction(view: CallView) -> Json:
    """A compaction, which other editors are shown as a tool call."""
    update: Json = {"sessionUpdate": "compaction_update", "compactionId": view.id}
    if view.status == "completed":
        return update | {"status": "completed", "summary": [text_block(view.text)]}
    if view.status == "failed":
        return update | {"status": "failed", "error": view.text}
    return update | {"status": "in_progress"}


def usage(event: UsageShown) -> Json:
    update: Json = {"sessionUpdate": "usage_update", "used": event.used, "size": event.window}
    if event.total.cost is not None:
        update["cost"] = {"amount": event.total.cost, "currency": "USD"}
    return update


def tasks(running: Iterable[RunningTask]) -> Json:
    meta = {"acp-agent/tasks": [msgspec.to_builtins(task) for task in running]}
    return {"sessionUpdate": "session_info_update", "_meta": meta}


def commands(infos: Iterable[CommandInfo]) -> Json:
    listed = [
        {"name": info.name, "description": info.description}
        | ({"input": {"hint": info.hint}} if info.hint else {})
        for info in infos
    ]
    return {"sessionUpdate": "available_commands_update", "availableCommands": listed}


def config_options(selectors: Iterable[Selector]) -> list[Json]:
    return [
        {
            "id": selector.id,
            "name": selector.name,
            "category": selector.category,
            "type": "select",
            "currentValue": selector.current,
            "options": _choices(selector, "value"),
        }
        for selector in selectors
    ]


def modes(selector: Selector) -> Json:
    return {"currentModeId": selector.current, "availableModes": _choices(selector, "id")}


def _choices(selector: Selector, key: str) -> list[Json]:
    return [
        {key: c.value, "name": c.value if selector.id == "model" else c.value.capitalize()}
        | ({"description": c.description} if c.description else {})
        for c in selector.choices
    ]


def verdict_meta(verdict: Verdict) -> Json:
    return {"acp-agent/verdict": msgspec.to_builtins(verdict)}


def prompt_result(ending: Ending) -> Json:
    meta = {"_meta": verdict_meta(ending.verdict)} if ending.verdict else {}
    return {"stopReason": _stop_reason(ending), **meta}


def _stop_reason(ending: Ending) -> str:
    outcome = ending.verdict.outcome if ending.verdict else None
    if outcome == "cancelled":
        return "cancelled"
    if outcome == "truncated":
        return "max_tokens"
    if ending.out_of_steps:
        return "max_turn_requests"
    return "refusal" if ending.refused else "end_turn"
