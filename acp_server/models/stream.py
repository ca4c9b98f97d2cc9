"""Reads one streamed response into a draft reply, and passes its text on as it arrives."""

import json

import anyio
import httpx

from acp_server.core.model import Listener
from acp_server.models.connection import Connection
from acp_server.models.failures import Transient, address_hint
from acp_server.models.framing import Framing
from acp_server.models.outages import BROKEN
from acp_server.models.wire import Adapter, Draft, Json, dig

# Seconds to wait for a stream's end, which keeps the connection, once the reply is whole.
AFTER_FINISH, AFTER_DONE = 5, 0.2


async def read_reply(
    response: httpx.Response,
    connection: Connection,
    adapter: Adapter,
    draft: Draft,
    listen: Listener,
) -> None:
    framing, chunks, ended = Framing(), response.aiter_bytes(), False
    while not ended:
        data = b""
        patience = AFTER_DONE if framing.done else AFTER_FINISH if draft.finish else None
        try:
            with anyio.move_on_after(patience):
                data = await anext(chunks, b"")
        except BROKEN:
            if not draft.finish:  # A whole reply is not asked for, and paid for, again.
                raise
        ended = not data
        for event in framing.feed(data or b"\n"):
            if error := _error(event):
                raise connection.failure(200, json.dumps({"error": error}), response.headers)
            try:
                adapter.read(event, draft)
            except (AttributeError, LookupError, TypeError) as odd:
                raise Transient("sent an event of an unknown shape", retries=1) from odd
            while draft.unheard:
                await listen(draft.unheard.pop(0))
    _check_end(draft, framing, connection.server.setting)


def _error(event: Json) -> object:
    is_error = "error" in (event.get("type"), event.get("object"))
    return event.get("error") or dig(event, "response", "error") or (is_error and event)


def _check_end(draft: Draft, framing: Framing, setting: str) -> None:
    if framing.leftover and (draft.finish or framing.done or not draft.begun):
        cure = f"Check `api`, and {address_hint(setting)}."
        raise Transient("sent something that is not a reply", retries=1, cure=cure)
    if draft.finish is None and framing.done and draft.begun:
        draft.finish = "stop"
    if draft.finish is None and draft.begun:
        raise Transient("stopped in the middle of its reply")
    if draft.finish is None:
        raise Transient("sent nothing, as some do when the prompt exceeds their window", retries=2)
