"""The innermost guard: it picks the form of a step's tools, and reads the calls in its reply."""

from msgspec.structs import replace

from acp_server.agent.turn import Reply, Turn
from acp_server.core.errors import ToolsUnsupported
from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, ToolCall
from acp_server.core.model import Listener, Request
from acp_server.features.small_models.files import (
    copies_example,
    in_workspace,
    reads_before,
    reads_for_request,
    reminder,
)
from acp_server.features.small_models.reading import Enough, ReplyParser
from acp_server.features.small_models.repairs import repaired
from acp_server.features.small_models.unsaved import with_shown_edit
from acp_server.models.text_calls.protocol import as_text
from acp_server.models.wire import json_object


class CallRecovery:
    """Offers tools natively or as text, then finds and corrects the calls in the reply."""

    def __init__(self) -> None:
        self._announced: set[str] = set()

    async def __call__(
        self, turn: Turn, request: Request, listen: Listener, get_reply: Reply
    ) -> AssistantMessage:
        if turn.settings.tool_format == "auto":
            if turn.model.info.tools:
                try:
                    return await _step(turn, request, listen, get_reply, by_protocol=False)
                except ToolsUnsupported:
                    pass  # The model's `info` says so from now on.
            if (name := turn.model.name) not in self._announced:
                self._announced.add(name)
                await listen(Notice(f"The server has no tool calls for {name}: using plain text."))
        begins = not turn.state.steps and any(tool.name == "read_file" for tool in request.tools)
        if begins and turn.small_window and (reads := await reads_for_request(turn)):
            turn.tell(reminder(turn))
            return AssistantMessage(calls=reads)
        return await _step(turn, request, listen, get_reply, by_protocol=True)


async def _step(
    turn: Turn, request: Request, listen: Listener, get_reply: Reply, by_protocol: bool
) -> AssistantMessage:
    tools = turn.tools.tools
    parser = ReplyParser(listen, tools, by_protocol and bool(request.tools))
    sent = as_text(request) if by_protocol else request
    try:
        reply = await get_reply(sent, parser.listen)
    except Enough:
        reply = AssistantMessage(model=turn.model.name)
    native = len(reply.calls)
    reply = await parser.finish(reply)
    if reply.finish != "stop":
        return reply
    if not reply.calls:
        return await with_shown_edit(reply, turn) if request.tools else reply
    schemas = {name: tool.spec.parameters for name, tool in tools.items()}
    calls = [in_workspace(repaired(call, schemas), turn) for call in reply.calls]
    # Some servers parse a call and leave its text in the reply as well.
    parsed = [_meaning(call) for call in calls[:native]]
    calls[native:] = [call for call in calls[native:] if _meaning(call) not in parsed]
    if by_protocol:
        own = tuple(call for call in calls if not copies_example(call, turn))
        return replace(reply, calls=await reads_before(own, turn) or own)
    return replace(reply, calls=tuple(calls))


def _meaning(call: ToolCall) -> object:
    return call.name, json_object(call.arguments)
