"""Repairs a stored conversation so that any server accepts it.

Afterwards it starts with the user and does not end with the model; no message is empty; each call
has an object for arguments and is followed by exactly one result; and `ToolCall.id` is the id to
send. Adding to a conversation never changes how its earlier replies are sent, so they stay cached.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from acp_server.core.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
    part_text,
)
from acp_server.core.model import Request
from acp_server.models.wire import Served, json_object

GO_ON = UserMessage.from_runtime("Continue.")


def clean(request: Request, model: str, served: Served) -> Request:
    sent_ids: dict[str, str] = {}
    messages = _alternating(_paired(request.messages, model, served, sent_ids), served)
    loads = {sent_ids[call]: names for call, names in request.loads.items() if call in sent_ids}
    return replace(request, messages=tuple(messages), loads=loads)


def _alternating(messages: Iterator[Message], served: Served) -> list[Message]:
    cleaned: list[Message] = []
    for message in messages:
        last = cleaned[-1] if cleaned else None
        if isinstance(message, UserMessage) and isinstance(last, UserMessage):
            cleaned[-1] = replace(last, parts=last.parts + message.parts)
            continue
        if isinstance(message, AssistantMessage) and not isinstance(last, UserMessage | ToolResult):
            cleaned.append(GO_ON)
        strict = "consecutive roles" in served.avoid
        if strict and isinstance(message, UserMessage) and isinstance(last, ToolResult):
            cleaned.append(AssistantMessage("I have read the results."))
        cleaned.append(message)
    if not cleaned or isinstance(cleaned[-1], AssistantMessage):
        cleaned.append(GO_ON)
    return cleaned


def words(message: UserMessage) -> str:
    return "\n\n".join(part_text(part) for part in message.parts if not isinstance(part, Image))


def conversation_key(request: Request) -> str:
    """A key that lets a provider route a conversation's requests to the machine that has cached
    their start.
    """
    first = request.messages[0]
    start = request.system + (words(first) if isinstance(first, UserMessage) else "")
    return hashlib.sha256(start.encode(errors="replace")).hexdigest()[:32]


def _paired(
    messages: Sequence[Message], model: str, served: Served, sent_ids: dict[str, str]
) -> Iterator[Message]:
    """Follow each reply with its results, and note in `sent_ids` the id that each call gets."""
    results = {m.call_id: m for m in messages if isinstance(m, ToolResult)}
    used: set[str] = set()
    for message in messages:
        if isinstance(message, UserMessage):
            if (user := _user(message, served)).parts:
                yield user
        elif isinstance(message, AssistantMessage) and (message.text.strip() or message.calls):
            reply = _reply(message, model, served)
            calls = [_call(call, reply.model == model, used, served) for call in reply.calls]
            sent_ids.update((c.id, sent.id) for c, sent in zip(reply.calls, calls, strict=True))
            answers = [
                _result(sent, results.get(call.id), served)
                for call, sent in zip(reply.calls, calls, strict=True)
            ]
            yield from _exchange(replace(reply, calls=tuple(calls)), answers, served)


def _exchange(
    reply: AssistantMessage, results: list[ToolResult], served: Served
) -> Iterator[Message]:
    if "parallel calls" in served.avoid and results:
        for call, result in zip(reply.calls, results, strict=True):
            yield from (replace(reply, calls=(call,)), result)
            reply = AssistantMessage()
    else:
        yield reply
        yield from results
    images = [image for result in results for image in result.images]
    if images and served.api == "chat":  # The one API whose results hold only text.
        yield UserMessage((Text("The images from those results:"), *images), "runtime")


def _user(message: UserMessage, served: Served) -> UserMessage:
    parts = (
        part if isinstance(part, Image) and served.info.images else Text(part_text(part))
        for part in message.parts
    )
    return replace(message, parts=tuple(p for p in parts if part_text(p).strip()))


def _reply(message: AssistantMessage, model: str, served: Served) -> AssistantMessage:
    whole = message.finish != "interrupted"
    if message.model == model and whole and "replayed reasoning" not in served.avoid:
        return message
    return replace(message, reasoning="", opaque={})


def _call(call: ToolCall, same_model: bool, used: set[str], served: Served) -> ToolCall:
    # Some models read their own ids, so those go back where they can.
    shape = r"[A-Za-z0-9]{9}" if "long ids" in served.avoid else r"[\w.:-]{1,64}"
    if served.api == "messages":
        shape = r"[A-Za-z0-9_-]{1,64}"
    sent_id = call.provider_id
    if not same_model or sent_id in used or not re.fullmatch(shape, sent_id):
        sent_id = hashlib.sha256(call.id.encode()).hexdigest()[:9]
    used.add(sent_id)
    name, arguments = _acceptable(call.name, call.arguments)
    return ToolCall(sent_id, name, arguments, opaque=call.opaque if same_model else {})


@lru_cache(maxsize=2048)  # Every request of a session repeats all of its earlier calls.
def _acceptable(name: str, arguments: str) -> tuple[str, str]:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
    return name, "{}" if json_object(arguments) is None else arguments


def _result(call: ToolCall, result: ToolResult | None, served: Served) -> ToolResult:
    if result is None:
        return ToolResult(call.id, call.name, "This call was not run.", "interrupted")
    if result.images and not served.info.images:
        result = replace(result, text=f"{result.text}\n{part_text(result.images[0])}", images=())
    text = result.text if result.text.strip() else "(no output)"
    return replace(result, call_id=call.id, name=call.name, text=text)
