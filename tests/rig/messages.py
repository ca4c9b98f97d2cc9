"""The wire format of Anthropic's Messages API. Thinking is bound to what came before it."""

import hashlib
import json

from tests.rig.chat import _text, _words

PATH = "/v1/messages"
CONTENT_TYPE = "text/event-stream"
FINISH = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}
ERRORS = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


def routes(model):
    listed = [{"id": n, "type": "model", "max_input_tokens": model.window} for n in model.names]
    return {"/v1/models": {"data": listed, "has_more": False}}


def messages(body):
    pairs = [("system", _text(body["system"]))] if "system" in body else []
    for turn in body["messages"]:
        pairs += [("tool", _text(block["content"])) for block in _blocks(turn, "tool_result")]
        said = _blocks(turn, "text", "image")
        if said or turn["role"] == "assistant":
            pairs.append((turn["role"], _text(said)))
    return pairs


def tools(body):
    """The tools that the model sees: a deferred one only once a result refers to it."""
    standing = [tool["name"] for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    return standing + [name for turn in body["messages"] for name in _references(turn)]


def _references(turn):
    parts = (part for result in _blocks(turn, "tool_result") for part in result["content"])
    return [part["tool_name"] for part in parts if part["type"] == "tool_reference"]


def objection(body):
    turns, waiting = body["messages"], []
    if [turn["role"] for turn in turns] != ["user", "assistant"] * (len(turns) // 2) + ["user"]:
        return "the roles do not alternate from the user to the user"
    for index, turn in enumerate(turns):
        if not turn["content"] or any(not b["text"].strip() for b in _blocks(turn, "text")):
            return f"message {index} is empty"
        if [block.get("tool_use_id") for block in turn["content"][: len(waiting)]] != waiting:
            return f"message {index} does not start with the results of {waiting}"
        for result in _blocks(turn, "tool_result"):
            if len({part["type"] == "tool_reference" for part in result["content"]}) > 1:
                return "tool references cannot be mixed with other content"
        if set(_references(turn)) - {tool["name"] for tool in body.get("tools", ())}:
            return f"message {index} refers to an unknown tool"
        waiting = [block["id"] for block in _blocks(turn, "tool_use")]
        if any(b["signature"] != _signature(body, index) for b in _blocks(turn, "thinking")):
            return f"the thinking in message {index} is bound to a different conversation"
    return "more than 4 breakpoints" if json.dumps(body).count('"cache_control":') > 4 else None


def error(status, message):
    kind = ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def frame(event):
    return f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n".encode()


def opening(reply, request):
    usage = {"input_tokens": reply.usage[0], "output_tokens": 1}
    names = {"id": f"msg_{request.number}", "type": "message", "model": request.body["model"]}
    message = {**names, "role": "assistant", "content": [], "usage": usage}
    yield frame({"type": "message_start", "message": message})
    yield frame({"type": "ping"})


def content(reply, request):
    blocks = []
    if reply.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in _words(reply.reasoning)]
        signed = {"type": "signature_delta", "signature": _signature(request.body, None)}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]))
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _words(reply.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _words(call.arguments)]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield frame({"type": "content_block_start", "index": index, "content_block": block})
        for delta in deltas:
            yield frame({"type": "content_block_delta", "index": index, "delta": delta})
        yield frame({"type": "content_block_stop", "index": index})


def closing(reply, request):
    reason = "tool_use" if reply.calls and reply.finish == "stop" else FINISH[reply.finish]
    usage = {"output_tokens": reply.usage[1]}
    yield frame({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage})
    yield frame({"type": "message_stop"})


def _blocks(turn, *kinds):
    return [block for block in turn["content"] if block["type"] in kinds]


def _signature(body, turns):
    before = json.dumps(
        [body["model"], body.get("system"), body.get("tools"), body["messages"][:turns]]
    )
    unmarked = before.replace(', "cache_control": {"type": "ephemeral"}', "")
    return hashlib.sha256(unmarked.encode()).hexdigest()
