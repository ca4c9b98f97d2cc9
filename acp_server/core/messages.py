"""A conversation, in a form that belongs to no provider."""

import os
from typing import Any, Literal, dataclass_transform

from msgspec import Struct, field


def new_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(8).hex()}"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Data(Struct, frozen=True, omit_defaults=True):
    """An immutable value. Stored values leave defaults out, so a default never changes."""


class Text(Data, tag="text"):
    """The text part of a message."""

    text: str


class Image(Data, tag="image"):
    """An image in a message."""

    mime_type: str
    base64: str
    uri: str = ""  # Where the user took it from, if the editor says.


class Attachment(Data, tag="attachment"):
    """A file or other resource that the user attached. `text` is None for a bare link."""

    uri: str
    name: str
    text: str | None = None


Part = Text | Image | Attachment


def part_text(part: Part) -> str:
    """The part as words for a model. An adapter that can send images handles those itself."""
    match part:
        case Text(text):
            return text
        case Image():
            return "[An image was attached, which this model cannot see.]"
        case Attachment(name=name, text=str(text)):
            return f'<attachment name="{name}">\n{text}\n</attachment>'
    return f"[Attached: {part.uri}]"


class UserMessage(Data, tag="user"):
    """A message to the model, from the user or from the runtime (a nudge, a summary)."""

    parts: tuple[Part, ...]
    author: Literal["user", "runtime"] = "user"

    @classmethod
    def from_runtime(cls, text: str) -> "UserMessage":
        return cls((Text(text),), author="runtime")

    @property
    def text(self) -> str:
        """What was typed, without attachments."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))


class ToolCall(Data):
    """A tool call that the model asked for.

    `id` is ours and unique; `provider_id` is the server's, which may be blank or reused.
    """

    id: str
    name: str
    arguments: str  # As the model wrote them, valid JSON or not.
    provider_id: str = ""
    opaque: dict[str, Any] = field(default_factory=dict)


class Usage(Data):
    """Token counts. `input` includes the cached tokens; `cost` is in US dollars, if known."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            sum(costs) if costs else None,
        )


Finish = Literal["stop", "length", "refusal", "interrupted"]


class AssistantMessage(Data, tag="assistant"):
    """One reply. `opaque` holds what its provider wants back, such as signed reasoning.

    Opaque data, here and in calls, is sent only to the same `model`.
    """

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    usage: Usage = Usage()
    model: str = ""
    opaque: dict[str, Any] = field(default_factory=dict)


# "rejected" (the user said no), "denied" (a rule or mode did) and "unanswered" (nobody did) are
# three different things, to the model and in every output.
CallStatus = Literal["ok", "error", "rejected", "denied", "unanswered", "interrupted"]


class ToolResult(Data, tag="tool_result"):
    """What the model is told when a call has ended."""

    call_id: str
    name: str
    text: str
    status: CallStatus = "ok"
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolResult


class Todo(Data):
    """One item of the model's to-do list."""

    text: str
    status: Literal["pending", "in_progress", "completed"]
