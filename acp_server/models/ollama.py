"""The adapter for Ollama's native API.

Unlike its /v1, that API accepts a window size and can be told never to truncate.
"""

from acp_server.core.messages import AssistantMessage, Image, Message, ToolResult, Usage
from acp_server.core.model import Request
from acp_server.models.chat import function_tool
from acp_server.models.failures import end_reply
from acp_server.models.history import words
from acp_server.models.wire import Adapter, Draft, Json, Served, count, json_object, present


def write(request: Request, served: Served) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    return present(
        model=served.id,
        messages=system + [_message(message) for message in request.messages],
        tools=[function_tool(tool) for tool in request.tools] or None,
        stream=True,
        truncate=False,
        shift=False,
        think=_think(request.reasoning, served.id),
        options=present(
            num_ctx=served.info.window,
            num_predict=request.max_output,
            temperature=request.temperature,
            seed=request.seed,
        ),
    )


def _think(effort: str | None, model: str) -> str | bool | None:
    if effort is None:
        return None
    if "gpt-oss" in model:  # It takes only levels, and the others only a switch.
        return "low" if effort == "none" else effort
    return effort != "none"


def _message(message: Message) -> Json:
    if isinstance(message, ToolResult):
        return present(
            role="tool",
            content=message.text,
            tool_name=message.name,
            tool_call_id=message.call_id,
            images=[image.base64 for image in message.images] or None,
        )
    if isinstance(message, AssistantMessage):
        calls = [
            {"id": c.id, "function": {"name": c.name, "arguments": json_object(c.arguments)}}
            for c in message.calls
        ]
        return present(
            role="assistant",
            content=message.text,
            thinking=message.reasoning or None,
            tool_calls=calls or None,
        )
    images = [part.base64 for part in message.parts if isinstance(part, Image)]
    return present(role="user", content=words(message), images=images or None)


def read(event: Json, draft: Draft) -> None:
    message = event.get("message") or {}
    draft.say("reasoning", message.get("thinking"))
    draft.say("text", message.get("content"))
    for whole in message.get("tool_calls") or ():
        function = whole["function"]
        call = draft.start_call(None, whole.get("id") or "", function.get("name") or "")
        draft.add_arguments(call, function.get("arguments"))
    if event.get("done"):
        end_reply(draft, event.get("done_reason") or "stop")
        draft.usage = Usage(count(event, "prompt_eval_count"), count(event, "eval_count"))


ADAPTER = Adapter("/api/chat", write, read)
