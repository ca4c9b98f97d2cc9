"""The adapter for OpenAI's Responses API, used without state: the server stores nothing, and we
send its reasoning back encrypted.
"""

import json
from itertools import zip_longest

from msgspec.structs import replace

from acp_server.core.messages import (
    AssistantMessage,
    Image,
    Part,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    part_text,
)
from acp_server.core.model import Request, ToolSpec
from acp_server.core.patterns import lazy_pattern
from acp_server.models.failures import Transient
from acp_server.models.history import conversation_key, words
from acp_server.models.presets import CHATGPT
from acp_server.models.wire import (
    Adapter,
    Draft,
    Json,
    Served,
    billed,
    count,
    data_url,
    dig,
    json_object,
    present,
)

# OpenAI's models write a patch as plain text, without JSON's escapes.
FREEFORM_TOOL, FREEFORM_ARGUMENT = "apply_patch", "input"
OPENAI = ("openai", "azure", CHATGPT)  # Providers with OpenAI's own server behind them.
CALLS = ("function_call", "custom_tool_call")
NO_REASONING = lazy_pattern(r"gpt-[34]|chat-latest")
GPT = lazy_pattern(r"gpt-(\d)(?:\.(\d+))?")
# The first versions of GPT that can do these.
ADDS_TOOLS, TAKES_BREAKPOINTS = (5, 4), (5, 6)


def write(request: Request, served: Served) -> Json:
    reasons = not NO_REASONING.search(served.id)
    summary = "auto" if served.provider in OPENAI and "summaries" not in served.avoid else None
    if _version(served) < ADDS_TOOLS:
        request = replace(request, deferred=())
    system, tools = request.system or None, [_tool(t, served) for t in request.standing_tools]
    opening: list[Json] = []
    if served.provider == CHATGPT:  # A plan takes no tools at the top level.
        opening, tools = [_added(tools)] if tools else [], []
    elif system and tools and _takes_breakpoints(served):
        # Sessions share the system prompt, and `instructions` cannot be marked for the cache.
        part = _part(Text(system)) | {"prompt_cache_breakpoint": {"mode": "explicit"}}
        opening, system = [{"type": "message", "role": "developer", "content": [part]}], None
    return present(
        model=served.id,
        instructions=system,
        input=opening + _items(request, served),
        tools=tools or None,
        stream=True,
        store=False,
        include=["reasoning.encrypted_content"] if reasons else None,
        reasoning=(reasons and present(effort=request.reasoning, summary=summary)) or None,
        prompt_cache_key=conversation_key(request),
        max_output_tokens=request.max_output,
        temperature=request.temperature,
    )


def _version(served: Served) -> tuple[int, int]:
    found = GPT.search(served.id)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _takes_breakpoints(served: Served) -> bool:
    return _version(served) >= TAKES_BREAKPOINTS and "prompt_cache_breakpoint" not in served.avoid


def _added(tools: list[Json]) -> Json:
    return {"type": "additional_tools", "role": "developer", "tools": tools}


def _tool(tool: ToolSpec, served: Served) -> Json:
    named = {"name": tool.name, "description": tool.description}
    if tool.name == FREEFORM_TOOL and served.provider in OPENAI:
        return {"type": "custom", **named}
    # Strict, the default here, would make every optional argument required.
    return {"type": "function", **named, "parameters": tool.parameters, "strict": False}


def _items(request: Request, served: Served) -> list[Json]:
    items: list[Json] = []
    kinds: dict[str, str] = {}
    waiting = {tool.name: tool for tool in request.deferred}
    loaded: list[Json] = []
    for message, following in zip_longest(request.messages, request.messages[1:]):
        if isinstance(message, AssistantMessage):
            reply = _reply(message)
            kinds |= {item["call_id"]: item["type"] for item in reply if item["type"] in CALLS}
            items += reply
        elif isinstance(message, ToolResult):
            parts = [_part(Text(message.text)), *map(_part, message.images)]
            output = parts if message.images else message.text
            kind = f"{kinds[message.call_id]}_output"
            items.append({"type": kind, "call_id": message.call_id, "output": output})
            names = request.loads.get(message.call_id, ())
            loaded += (_tool(waiting.pop(name), served) for name in names if name in waiting)
            if loaded and not isinstance(following, ToolResult):
                items.append(_added(loaded))
                loaded = []
        else:
            has_images = any(isinstance(part, Image) for part in message.parts)
            content = [_part(part) for part in message.parts] if has_images else words(message)
            items.append({"type": "message", "role": "user", "content": content})
    return items


def _part(part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
    return {"type": "input_text", "text": part_text(part)}


def _reply(message: AssistantMessage) -> list[Json]:
    calls = [_call(call) for call in message.calls]
    stored: list[Json] = message.opaque.get("items", [])
    text = "".join(item["content"] for item in stored if item["type"] == "message")
    if text != message.text or len(calls) != sum(item["type"] in CALLS for item in stored):
        said = {"type": "message", "role": "assistant", "content": message.text}
        return [said, *calls] if message.text else calls
    # With an id, the server wants the item's reasoning too, and looks up what it is not given.
    linked = any(item.get("encrypted_content") for item in stored)
    items = []
    for item in stored:
        if item["type"] in CALLS:
            items.append(calls.pop(0) | present(id=item.get("id") if linked else None))
        elif item["type"] == "message":
            items.append(_said(item, linked))
        elif item.get("encrypted_content") or item.get("content"):
            items.append(item)
    while items[-1]["type"] == "reasoning":  # Left by a cut-off; something must follow it.
        items.pop()
    return items


def _said(item: Json, linked: bool) -> Json:
    said = present(type="message", role="assistant", phase=item.get("phase"))
    if not (linked and item.get("id")):
        return said | {"content": item["content"]}
    content = [{"type": "output_text", "text": item["content"], "annotations": []}]
    return said | {"id": item["id"], "status": "completed", "content": content}


def _call(call: ToolCall) -> Json:
    named = {"call_id": call.id, "name": call.name}
    if call.opaque.get("freeform"):
        text = dig(json_object(call.arguments), FREEFORM_ARGUMENT) or ""
        return {"type": "custom_tool_call", **named, "input": text}
    return {"type": "function_call", **named, "arguments": call.arguments}


def read(event: Json, draft: Draft) -> None:
    match str(event.get("type")).removeprefix("response."):
        case "output_text.delta" | "refusal.delta":
            draft.say("text", event["delta"])
        case "reasoning_summary_text.delta" | "reasoning_text.delta":
            draft.say("reasoning", event["delta"])
        case "reasoning_summary_part.added" if draft.reasoning:
            draft.say("reasoning", "\n\n")
        case "output_item.added" if event["item"]["type"] in CALLS:
            item = event["item"]
            draft.start_call(item.get("id"), item.get("call_id") or "", item["name"])
        case "function_call_arguments.delta" | "custom_tool_call_input.delta":
            call = draft.slots.get(event.get("item_id")) or draft.calls[-1]
            draft.add_arguments(call, event["delta"])
        case "output_item.done":  # Only here is the encrypted reasoning whole.
            _keep(event["item"], draft)
        case "completed" | "incomplete":
            _finish(event["response"], draft)
        case "failed":
            raise Transient("failed without giving a reason")
        case _ if event.get("object") == "response":  # A gateway that does not stream.
            _finish(event, draft)


def _keep(item: Json, draft: Draft) -> None:
    kept = draft.opaque.setdefault("items", [])
    if item["type"] == "reasoning":
        optional = {k: item[k] for k in ("id", "content", "encrypted_content") if item.get(k)}
        kept.append({"type": "reasoning", "summary": item.get("summary") or [], **optional})
    elif item["type"] == "message":
        parts = item.get("content") or []
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        if not draft.text:
            draft.say("text", text)
        if any(part.get("type") == "refusal" for part in parts):
            draft.refused = True
        kept.append(
            present(type="message", id=item.get("id"), phase=item.get("phase"), content=text)
        )
    elif item["type"] in CALLS:
        kept.append(present(type=item["type"], id=item.get("id")))
        # Some gateways give an item a new id in each event; its call_id stays.
        call_id = item.get("call_id") or ""
        begun = (c for c in draft.calls if c.provider_id == call_id and not c.complete)
        call = next(begun, None) or draft.start_call(item.get("id"), call_id, item["name"])
        call.complete = True
        if item["type"] == "custom_tool_call":
            call.opaque["freeform"] = True
            call.pieces = [json.dumps({FREEFORM_ARGUMENT: item["input"]}, ensure_ascii=False)]
        elif item.get("arguments"):
            whole = item["arguments"]
            call.pieces = [whole if isinstance(whole, str) else json.dumps(whole)]


def _finish(response: Json, draft: Draft) -> None:
    if "items" not in draft.opaque:
        for item in response.get("output") or ():
            _keep(item, draft)
    usage = response.get("usage")
    draft.usage = Usage(
        count(usage, "input_tokens"),
        count(usage, "output_tokens"),
        count(usage, "input_tokens_details", "cached_tokens"),
        count(usage, "input_tokens_details", "cache_write_tokens"),
        billed(usage),
    )
    limit = draft.sent.get("max_output_tokens")
    if draft.refused or dig(response, "incomplete_details", "reason") == "content_filter":
        draft.finish = "refusal"
    # llama.cpp and Ollama say "completed" of a reply that they cut off.
    elif response.get("status") == "incomplete" or (limit and draft.usage.output >= limit):
        draft.finish = "length"
    else:
        draft.finish = "stop"


ADAPTER = Adapter("responses", write, read)
