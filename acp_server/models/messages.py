"""The adapter for Anthropic's Messages API.

A thinking block is valid only after the very system prompt, tools and messages that it first
followed. So each reply records a fingerprint of those, and its thinking goes back only while the
fingerprint holds. That covers compaction, rewind and a change of mode without knowing of them.
"""

import hashlib
import json

from msgspec.structs import replace

from acp_server.core.messages import (
    AssistantMessage,
    Image,
    Part,
    Text,
    ToolResult,
    Usage,
    UserMessage,
    part_text,
)
from acp_server.core.model import Request, ToolSpec
from acp_server.core.patterns import lazy_pattern
from acp_server.models.failures import end_reply
from acp_server.models.wire import (
    Adapter,
    Draft,
    Json,
    Served,
    count,
    dig,
    json_object,
    present,
    string,
)

CACHE = {"cache_control": {"type": "ephemeral"}}
BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 30_000}
LEAST_BUDGET = 1024
# Gateways spell 4-5 as 4.5, and add to the name: "@20250929", "-20250929-v1:0".
BEFORE_ADAPTIVE = lazy_pattern(r"claude-(3|\w+-4(?!\d|[-.]([6-9]|\d\d)\b))")
THOUGHTS = ("thinking", "redacted_thinking")
BEFORE_DEFERRING = lazy_pattern(r"claude-(3|\w+-4(?!\d|[-.]([5-9]|\d\d)\b))")


def write(request: Request, served: Served) -> Json:
    limit = request.max_output or served.info.max_output
    if "claude" not in served.id or BEFORE_DEFERRING.search(served.id):
        request = replace(request, deferred=())
    standing = request.standing_tools
    names = {tool.name for tool in standing}
    request = replace(request, deferred=tuple(t for t in request.deferred if t.name not in names))
    tools = [_tool(tool, served) for tool in standing]
    tools += (_tool(tool, served) | {"defer_loading": True} for tool in request.deferred)
    thinking, effort = _thinking(request.reasoning, limit, served)
    body = present(
        model=served.id,
        max_tokens=limit,
        stream=True,
        system=[_block(Text(request.system))] if request.system else None,
        tools=tools or None,
        thinking=thinking,
        output_config=present(effort=effort) or None,
        temperature=request.temperature,
    )
    body["messages"] = _turns(request, _Fingerprint(body))
    if "cache_control" not in served.avoid:
        for block in _breakpoints(body, request):
            block.update(CACHE)
    return body


def _tool(tool: ToolSpec, served: Served) -> Json:
    sent = {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
    # Unless arguments stream as they are written, a long file is minutes of silence.
    eager = served.provider == "anthropic" and "eager_input_streaming" not in served.avoid
    return sent | present(eager_input_streaming=eager or None)


def _thinking(effort: str | None, limit: int, served: Served) -> tuple[Json | None, str | None]:
    if effort == "none":
        return {"type": "disabled"}, None
    if "claude" in served.id and not BEFORE_ADAPTIVE.search(served.id):
        display = None if "display" in served.avoid else "summarized"
        return present(type="adaptive", display=display), effort
    budget = min(BUDGETS.get(effort or "", 0), limit * 3 // 4)
    return ({"type": "enabled", "budget_tokens": budget} if budget >= LEAST_BUDGET else None), None


def _breakpoints(body: Json, request: Request) -> list[Json]:
    """Mark what to cache: the system prompt, which sessions share; the end of the last request; and
    the end of this one.

    The second is found even after more blocks than the server looks back over. A write costs
    extra, so a request that nothing will follow makes none.
    """
    if request.purpose != "step" and not request.tools:
        return []
    ends = [turn["content"][-1] for turn in body["messages"] if turn["role"] == "user"][-2:]
    return [*body.get("system", ()), *(ends[:-1] if request.purpose == "summary" else ends)]


class _Fingerprint:
    def __init__(self, body: Json) -> None:
        self._hash = hashlib.sha256()
        self.add(body.get("system", []))
        self.add(body.get("tools", []))

    def add(self, blocks: list[Json]) -> None:
        unmarked = [{k: v for k, v in block.items() if k not in CACHE} for block in blocks]
        self._hash.update(json.dumps(unmarked).encode())

    def __str__(self) -> str:
        return self._hash.hexdigest()[:32]


def _turns(request: Request, prefix: _Fingerprint) -> list[Json]:
    turns: list[Json] = []
    blocks: list[Json] = []
    deferred = {tool.name for tool in request.deferred}
    for message in request.messages:
        if isinstance(message, UserMessage):
            blocks += map(_block, message.parts)
        elif isinstance(message, ToolResult):
            loaded = [name for name in request.loads.get(message.call_id, ()) if name in deferred]
            blocks += _result(message, loaded)
            blocks.sort(key=lambda block: block["type"] != "tool_result")
        else:
            prefix.add(blocks)
            reply = _reply(message, message.opaque.get("prefix") == str(prefix))
            prefix.add(reply)
            turns += [{"role": "user", "content": blocks}, {"role": "assistant", "content": reply}]
            blocks = []
    return [*turns, {"role": "user", "content": blocks}]


def _block(part: Part) -> Json:
    if isinstance(part, Image):
        source = {"type": "base64", "media_type": part.mime_type, "data": part.base64}
        return {"type": "image", "source": source}
    return {"type": "text", "text": part_text(part)}


def _result(result: ToolResult, loaded: list[str]) -> list[Json]:
    """A call's result. One that loads tools may hold nothing else, so its text follows it."""
    sent = present(
        type="tool_result",
        tool_use_id=result.call_id,
        content=[_block(Text(result.text)), *map(_block, result.images)],
        is_error=result.status != "ok" or None,
    )
    if not loaded or result.name in loaded:  # A tool's own output must stay a tool's output.
        return [sent]
    references = [{"type": "tool_reference", "tool_name": name} for name in loaded]
    return [sent | {"content": references}, *sent["content"]]


def _reply(message: AssistantMessage, with_thinking: bool) -> list[Json]:
    calls = [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": json_object(c.arguments)}
        for c in message.calls
    ]
    stored: list[Json] = message.opaque.get("blocks", [])
    text = "".join(block["text"] for block in stored if block["type"] == "text")
    # Thinking may sit between the other blocks, and must stay there.
    if text == message.text and len(calls) == sum(b["type"] == "tool_use" for b in stored):
        blocks = [calls.pop(0) if block["type"] == "tool_use" else dict(block) for block in stored]
    else:
        blocks = [_block(Text(message.text)), *calls]
    blocks = [block for block in blocks if _sendable(block, with_thinking)]
    while blocks[-1]["type"] in THOUGHTS:  # Left by a cut-off; a message may not end so.
        blocks.pop()
    return blocks


def _sendable(block: Json, with_thinking: bool) -> bool:
    if block["type"] in THOUGHTS:
        return with_thinking
    return block["type"] == "tool_use" or bool(block.get("text", "").strip())


def read(event: Json, draft: Draft) -> None:
    match event.get("type"):
        case "message_start":
            _read_usage(dig(event, "message", "usage"), draft)
        case "content_block_start":
            _start(event.get("index"), event["content_block"], draft)
        case "content_block_delta":
            _grow(event.get("index"), event["delta"], draft)
        case "message_delta":
            _read_usage(event.get("usage"), draft)
            _finish(event["delta"], draft)
        case "message":  # A gateway that does not stream.
            for index, block in enumerate(event["content"]):
                _start(index, block, draft)
            _read_usage(event.get("usage"), draft)
            _finish(event, draft)


def _start(index: object, block: Json, draft: Draft) -> None:
    if block["type"] == "tool_use":
        call = draft.start_call(index, block.get("id") or "", block["name"])
        draft.add_arguments(call, block.get("input") or None)
        block = {"type": "tool_use"}
    elif block["type"] == "text":
        block = {"type": "text", "text": string(block.get("text") or "")}
    elif block["type"] == "thinking":
        block = {"thinking": "", "signature": "", **block}
    draft.say("text", block.get("text"))
    draft.say("reasoning", block.get("thinking"))
    draft.blocks[index] = block


def _grow(index: object, delta: Json, draft: Draft) -> None:
    if "partial_json" in delta and index in draft.slots:
        draft.add_arguments(draft.slots[index], delta["partial_json"])
    for field in ("text", "thinking", "signature"):
        if piece := delta.get(field):
            block = draft.blocks[index]
            block[field] = block.get(field, "") + piece
    draft.say("text", delta.get("text"))
    draft.say("reasoning", delta.get("thinking"))


def _finish(delta: Json, draft: Draft) -> None:
    if not (reason := delta.get("stop_reason")):
        return
    end_reply(draft, reason)
    if reason == "refusal" and not draft.text:
        draft.say("text", dig(delta, "stop_details", "explanation"))
    if any(block["type"] in THOUGHTS for block in draft.blocks.values()):
        prefix = _Fingerprint(draft.sent)
        for turn in draft.sent["messages"]:
            prefix.add(turn["content"])
        draft.opaque = {"blocks": list(draft.blocks.values()), "prefix": str(prefix)}


def _read_usage(usage: Json | None, draft: Draft) -> None:
    """Update the token counts from an event.

    Counts are running totals, and each event may leave some out.
    """
    old = draft.usage
    fresh = count(usage, "input_tokens") or old.input - old.cache_read - old.cache_write
    cached = count(usage, "cache_read_input_tokens") or old.cache_read
    written = count(usage, "cache_creation_input_tokens") or old.cache_write
    output = count(usage, "output_tokens") or old.output
    draft.usage = Usage(fresh + cached + written, output, cached, written)


ADAPTER = Adapter("messages", write, read)
