"""The adapter for OpenAI-compatible chat completions, with the quirks of real servers."""

from typing import Any

from msgspec.structs import replace

from acp_server.core.messages import (
    AssistantMessage,
    Image,
    Message,
    ToolResult,
    Usage,
    part_text,
)
from acp_server.core.model import Delta, Request, ToolSpec
from acp_server.models.dialects import adjust
from acp_server.models.failures import end_reply
from acp_server.models.history import words
from acp_server.models.signs import finish_for
from acp_server.models.wire import (
    Adapter,
    Draft,
    DraftCall,
    Json,
    Served,
    billed,
    count,
    data_url,
    dig,
    json_object,
    present,
)

SLOW_READING = 2000  # Milliseconds, after which the reading of a prompt is shown.


def write(request: Request, served: Served) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    limit = "max_completion_tokens" if "max_tokens" in served.avoid else "max_tokens"
    body = present(
        model=served.id,
        messages=system + [_message(message) for message in request.messages],
        tools=[function_tool(tool) for tool in request.tools] or None,
        stream=True,
        stream_options={"include_usage": True},
        temperature=request.temperature,
        seed=request.seed,
        reasoning_effort=request.reasoning,
        **{limit: request.max_output},
    )
    if served.info.steerable:
        _steer(body, request)
    adjust(body, request, served)
    return body


def _steer(body: Json, request: Request) -> None:
    """Add the fields that only llama.cpp is known to take."""
    body["return_progress"] = True
    if request.choices > 1:
        body["n"] = request.choices
    if request.stop:
        body["stop"] = list(request.stop)
    if request.start:
        body["messages"].append({"role": "assistant", "content": request.start})


def function_tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _message(message: Message) -> Json:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if isinstance(message, AssistantMessage):
        return _reply(message)
    if not any(isinstance(part, Image) for part in message.parts):
        return {"role": "user", "content": words(message)}
    parts = [
        {"type": "image_url", "image_url": {"url": data_url(part)}}
        if isinstance(part, Image)
        else {"type": "text", "text": part_text(part)}
        for part in message.parts
    ]
    return {"role": "user", "content": parts}


def _reply(message: AssistantMessage) -> Json:
    sent: Json = {"role": "assistant", "content": message.text}
    if details := message.opaque.get("reasoning_details"):
        sent["reasoning_details"] = details
    elif blocks := message.opaque.get("thinking_blocks"):
        sent["thinking_blocks"] = [
            block for block in blocks if block.keys() & {"signature", "data"}
        ]
    elif message.opaque.get("reasoning_field") == "content":
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": message.reasoning}]}
        sent["content"] = [thought, {"type": "text", "text": message.text}][
            : 1 + bool(message.text)
        ]
    elif field := message.opaque.get("reasoning_field"):
        sent[field] = message.reasoning
    if message.calls:
        sent["tool_calls"] = [
            {
                **call.opaque,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
    return sent


def read(event: Json, draft: Draft) -> None:
    several = count(draft.sent, "n") > 1
    if usage := event.get("usage"):  # Each of several choices counts only its own output.
        own = _usage(usage)
        draft.usage = replace(own, output=own.output + draft.usage.output * several)
    if count(progress := event.get("prompt_progress"), "time_ms") > SLOW_READING:
        done, total = count(progress, "processed"), count(progress, "total")
        draft.unheard.append(Delta("progress", f"Read {done:,} of {total:,} tokens."))
    if several:
        _read_choices(event.get("choices") or [], draft)
        return
    for choice in (event.get("choices") or [])[:1]:
        is_whole = "message" in choice and "delta" not in choice  # A server that does not stream.
        _read_delta(choice.get("message" if is_whole else "delta") or {}, draft)
        reason = choice.get("finish_reason") or ("stop" if is_whole else None)
        if reason:
            end_reply(draft, reason, dig(choice, "error", "message"))


def _read_choices(choices: list[Json], draft: Draft) -> None:
    """Read the pieces of replies that are written at once. The whole ends when the last does."""
    for choice in choices:
        index = count(choice, "index")
        draft.say("text", dig(choice, "delta", "content"), index)
        if reason := choice.get("finish_reason"):
            draft.finished.add(index)
            whole = finish_for(str(reason)) == "stop"
            draft.unheard.append(Delta("finish", "stop" if whole else "length", index))
    if len(draft.finished) == draft.sent["n"]:
        draft.finish = "stop"


def _read_delta(delta: Json, draft: Draft) -> None:
    for field in ("reasoning_content", "reasoning"):
        if delta.get(field):
            draft.opaque["reasoning_field"] = field
            draft.say("reasoning", delta[field])
            break  # Some servers send the same text under both names.
    for detail in delta.get("reasoning_details") or ():
        _add_detail(draft.opaque.setdefault("reasoning_details", []), detail)
    for block in delta.get("thinking_blocks") or ():
        _add_thinking(draft.opaque.setdefault("thinking_blocks", []), block)
    content = delta.get("content")
    for part in content if isinstance(content, list) else [{"text": content}]:
        draft.say("text", part.get("text"))
        for thought in part.get("thinking") or ():  # Mistral
            draft.opaque["reasoning_field"] = "content"
            draft.say("reasoning", dig(thought, "text"))
    if delta.get("refusal"):
        draft.refused = True
        draft.say("text", delta["refusal"])
    for piece in delta.get("tool_calls") or ():
        _read_call(piece, draft)


def _add_detail(details: list[Json], detail: Json) -> None:
    """Join a piece of reasoning to its block.

    OpenRouter streams each block of reasoning in pieces, and wants it back whole.
    """
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
    last = details[-1] if details else {}
    same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
    if field and same and not last.get("signature"):
        text = (last.get(field) or "") + (detail.get(field) or "")
        last.update({key: value for key, value in detail.items() if value}, **{field: text})
    else:
        details.append(dict(detail))


def _add_thinking(blocks: list[Json], piece: Json) -> None:
    """Join a piece of Claude's thinking to its block, as LiteLLM streams it and wants it back."""
    if piece.get("type") == "redacted_thinking":
        blocks.append(dict(piece))
        return
    if not blocks or blocks[-1].keys() & {"signature", "data"}:
        blocks.append({"type": "thinking", "thinking": ""})
    block, text = blocks[-1], piece.get("thinking") or ""
    if piece.get("signature"):
        block["signature"] = piece["signature"]
    if not (piece.get("signature") and text == block["thinking"]):  # The last may repeat it all.
        block["thinking"] += text


def _read_call(piece: Json, draft: Draft) -> None:
    function = piece.get("function") or {}
    call_id, name = str(piece.get("id") or "").strip(), str(function.get("name") or "")
    arguments, index = function.get("arguments"), piece.get("index")
    call = _continued(draft, index, call_id, name, arguments) or draft.start_call(index)
    draft.slots[index] = call
    call.provider_id = call.provider_id or call_id
    if name != call.name:
        call.name += name
    if arguments and call.pieces == ["{}"]:  # A placeholder came first.
        call.pieces.clear()
    draft.add_arguments(call, arguments)
    known = ("index", "id", "type", "function")
    call.opaque.update({k: v for k, v in piece.items() if k not in known and v is not None})


def _continued(
    draft: Draft, index: object, call_id: str, name: str, arguments: Any
) -> DraftCall | None:
    """The call that a piece belongs to. Its index and id may each be missing, blank or reused."""
    call = draft.slots.get(index)
    if call_id and (call is None or call.provider_id not in ("", call_id)):
        same_id = [other for other in draft.calls if other.provider_id == call_id]
        if call is None and name:
            return None
        # With a new id and no name, it is a server that gives each piece an id of its own.
        call = same_id[-1] if same_id else None if name else call
    if call is None:
        nameless = not (name or call_id) and index is None
        return draft.calls[-1] if nameless and draft.calls else None
    if not name:
        return call
    complete = call.arguments.rstrip().endswith("}") and json_object(call.arguments) is not None
    repeats_itself = name == call.name and not arguments and call_id == call.provider_id
    return None if complete and call.name and not repeats_itself else call


def _usage(usage: Json) -> Usage:
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    tokens_in = count(usage, "prompt_tokens")
    return Usage(
        input=tokens_in,
        # xAI and Gemini count reasoning only in the total.
        output=max(count(usage, "completion_tokens"), count(usage, "total_tokens") - tokens_in),
        cache_read=cached or count(usage, "prompt_cache_hit_tokens"),
        cache_write=count(usage, "prompt_tokens_details", "cache_write_tokens")
        or count(usage, "cache_creation_input_tokens"),  # LiteLLM
        cost=billed(usage),
    )


ADAPTER = Adapter("chat/completions", write, read)
