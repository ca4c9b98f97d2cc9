"""The wire format of OpenAI's Responses API, with nothing stored."""

import json

from tests.rig.chat import _text, _words, error, routes
from tests.rig.messages import frame

__all__ = ["error", "frame", "routes"]

PATH = "/v1/responses"
CONTENT_TYPE = "text/event-stream"
INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}
CALLS = ("function_call", "custom_tool_call")


def messages(body):
    pairs = [("system", body["instructions"])] if "instructions" in body else []
    for item in body["input"]:
        if item["type"] == "message":
            role = item["role"].replace("developer", "system")
            pairs.append((role, _text(item["content"])))
        elif item["type"].endswith("_output"):
            pairs.append(("tool", _text(item["output"])))
        elif item["type"] in CALLS and pairs[-1][0] != "assistant":
            pairs.append(("assistant", ""))
    return pairs


def tools(body):
    return [tool["name"] for tool in _tools(body)]


def _tools(body):
    added = (item["tools"] for item in body["input"] if item["type"] == "additional_tools")
    return [tool for group in (body.get("tools", ()), *added) for tool in group]


def objection(body):
    items = body["input"]
    calls = [(f"{i['type']}_output", i["call_id"]) for i in items if i["type"] in CALLS]
    if calls != [(i["type"], i["call_id"]) for i in items if i["type"].endswith("_output")]:
        return "the calls and their outputs do not match"
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item["type"] != "reasoning":
            continue
        if item.get("encrypted_content") != f"sealed for {body['model']}":
            return f"the item {item['id']} was not found"
        if "id" not in following:
            return f"the item {item['id']} came without its required following item"
    return None


def opening(reply, request):
    yield _event("created", response=_response(request, status="in_progress", error=None))


def content(reply, request):
    number, body = request.number, request.body
    if reply.reasoning:
        item = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "se"}
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        whole = {"summary": summary, "encrypted_content": f"sealed for {body['model']}"}
        yield from _item(item, "reasoning_summary_text", reply.reasoning, whole)
    if reply.text:
        phase = "commentary" if reply.calls else "final_answer"
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "phase": phase}
        item["status"] = "completed"
        whole = {"content": [{"type": "output_text", "text": reply.text, "annotations": []}]}
        yield from _item(item, "output_text", reply.text, whole)
    custom = [tool["name"] for tool in _tools(body) if tool["type"] == "custom"]
    for index, call in enumerate(reply.calls):
        item = {"id": f"fc_{number}_{index}", "call_id": call.id, "name": call.name}
        if call.name in custom:
            (text,) = json.loads(call.arguments).values()
            item["type"] = "custom_tool_call"
            yield from _item(item, "custom_tool_call_input", text, {"input": text})
        else:
            item["type"], text = "function_call", call.arguments
            yield from _item(item, "function_call_arguments", text, {"arguments": text})


def closing(reply, request):
    usage = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
    usage["total_tokens"] = sum(reply.usage)
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    reason = INCOMPLETE.get(reply.finish)
    status = "incomplete" if reason else "completed"
    details = reason and {"reason": reason}
    response = _response(request, status=status, incomplete_details=details, usage=usage)
    yield _event(status, response=response)


def _response(request, **fields):
    names = {"id": f"resp_{request.number}", "object": "response", "model": request.body["model"]}
    tools = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    return {**names, **tools, "created_at": 1, "output": [], **fields}


def _item(item, kind, text, whole):
    empty = {field: type(value)() for field, value in whole.items()}
    yield _event("output_item.added", item=empty | item, output_index=0)
    place = {"output_index": 0, "content_index": 0, "summary_index": 0, "item_id": item["id"]}
    for piece in _words(text):
        yield _event(f"{kind}.delta", delta=piece, logprobs=[], **place)
    yield _event("output_item.done", item=item | whole, output_index=0)


def _event(kind, **fields):
    return frame({"type": f"response.{kind}", "sequence_number": 0, **fields})
