"""The types and helpers that all adapters share, for writing a request and reading a reply.

An adapter is two pure functions. One writes a request's body; one reads an event into a `Draft`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from acp_server.config.models import Api
from acp_server.core.json_text import parse_json
from acp_server.core.messages import AssistantMessage, Data, Finish, Image, ToolCall, Usage, new_id
from acp_server.core.model import Delta, ModelInfo, Request

Json = dict[str, Any]

LARGEST_COUNT = 2**53


class PublishedModel(Data):
    """A model's entry in the table of published prices and windows."""

    provider: str
    model: str
    window: int | None = None


class Served(Data):
    """A model as its server offers it.

    `avoid` names what the server is known to reject: a field of the body, or one in `signs.SIGNS`.
    """

    id: str
    api: Api
    info: ModelInfo
    provider: str = ""
    limit: int | None = None  # The output limit to send. None leaves it to the server.
    ceiling: int | None = None  # The largest limit that the server takes.
    avoid: frozenset[str] = frozenset()
    listing: PublishedModel | None = None  # Where its price is published.
    local: bool = False  # It runs on an engine of the user's own.


@dataclass
class DraftCall:
    """A tool call whose pieces are still arriving."""

    provider_id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)
    complete: bool = False

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)


@dataclass
class Draft:
    """One attempt at a reply. `finish` stays None until the server says that it has ended."""

    sent: Json = field(default_factory=dict)  # The request's body.
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[DraftCall] = field(default_factory=list)
    slots: dict[object, DraftCall] = field(default_factory=dict)  # By the server's own index.
    blocks: dict[object, Json] = field(default_factory=dict)  # Likewise.
    refused: bool = False
    finish: Finish | None = None
    finished: set[int] = field(default_factory=set)  # Of several choices, those that have ended.
    unknown_finish: str = ""  # The server's reason, if `finish` is only a guess.
    usage: Usage = field(default_factory=Usage)
    opaque: Json = field(default_factory=dict)
    unheard: list[Delta] = field(default_factory=list)

    @property
    def begun(self) -> bool:
        return bool(self.text or self.reasoning or self.calls)

    def say(self, kind: Literal["text", "reasoning"], text: object, choice: int = 0) -> None:
        if text and isinstance(text, str):
            if not choice:
                (self.text if kind == "text" else self.reasoning).append(text)
            self.unheard.append(Delta(kind, _whole(text), choice))

    def start_call(self, slot: object, provider_id: str = "", name: str = "") -> DraftCall:
        call = self.slots[slot] = DraftCall(string(provider_id), string(name))
        self.calls.append(call)
        return call

    def add_arguments(self, call: DraftCall, piece: object) -> None:
        if piece is not None and piece != "":
            text = piece if isinstance(piece, str) else json.dumps(piece, ensure_ascii=False)
            call.pieces.append(text)
            self.unheard.append(Delta("arguments", _whole(text)))

    def message(self, model: str) -> AssistantMessage:
        calls = tuple(
            ToolCall(new_id("call"), c.name, _whole(c.arguments) or "{}", c.provider_id, c.opaque)
            for c in self.calls
            if c.name or c.pieces
        )
        text, reasoning = _whole("".join(self.text)), _whole("".join(self.reasoning))
        finish = self.finish or "interrupted"
        opaque = json.loads(_whole(json.dumps(self.opaque, ensure_ascii=False)))
        return AssistantMessage(text, reasoning, calls, finish, self.usage, model, opaque)


class Adapter(Data):
    """One API: its URL path, how to write a request, and how to read an event."""

    path: str  # Under the base URL, or under the server's root if it starts with a slash.
    write: Callable[[Request, Served], Json]
    read: Callable[[Json, Draft], None]


def present(**fields: object) -> Json:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}


def data_url(image: Image) -> str:
    return f"data:{image.mime_type};base64,{image.base64}"


def dig(value: Any, *path: str) -> Any:
    """The value at a path in JSON of unknown shape, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def string(value: object) -> str:
    """Check that a value to be stored is a string.

    Raises `TypeError` if not, as any event of an unknown shape does.
    """
    if not isinstance(value, str):
        raise TypeError(f"Expected a string, not {type(value).__name__}")
    return value


def count(value: Any, *path: str) -> int:
    found = dig(value, *path)
    return found if type(found) is int and 0 < found < LARGEST_COUNT else 0


def billed(usage: Any) -> float | None:
    """The dollars that the server says it has charged, as OpenRouter and xAI do."""
    if ticks := count(usage, "cost_in_usd_ticks"):
        return ticks / 1e10
    charges = [dig(usage, "cost")]
    if dig(usage, "is_byok"):  # Then `cost` is only OpenRouter's fee.
        charges.append(dig(usage, "cost_details", "upstream_inference_cost"))
    known = [c for c in charges if isinstance(c, int | float) and 0 <= c < LARGEST_COUNT]
    return float(sum(known)) if known else None


def json_object(text: str) -> Json | None:
    try:
        value = parse_json(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _whole(text: str) -> str:
    """Join surrogate pairs that came in two events, and replace halves, which UTF-8 cannot hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
