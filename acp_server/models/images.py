"""Finds the images that make a server refuse a request, and leaves only those out."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from acp_server.core.messages import Image, Message, Text, ToolResult, UserMessage

# One attachment of an image. The same picture, attached again, gets a fresh chance.
ImageKey = tuple[int, int]
Keys = frozenset[ImageKey]

LEFT_OUT = "[An image is left out here, because the server refused a request that held it.]"
TRIED_SINGLY = 8


def keys(messages: Sequence[Message]) -> list[ImageKey]:
    """The conversation's images, oldest first."""
    return [_key(image) for message in messages for image in _images(message)]


def suspects(sent: list[ImageKey], accepted: Keys) -> Iterator[Keys]:
    """What to leave out, trial by trial, when the server refuses an image without saying which."""
    new = [key for key in sent if key not in accepted]
    yield from (frozenset({key}) for key in new[::-1][:TRIED_SINGLY])
    yield frozenset(new)
    yield frozenset(sent)


def oldest(sent: list[ImageKey]) -> Iterator[Keys]:
    """What to leave out, trial by trial, when a request has too many bytes: half, then more."""
    kept = len(sent)
    while kept:
        kept //= 2
        yield frozenset(sent[: len(sent) - kept])


def without(messages: Sequence[Message], left_out: Keys) -> tuple[Message, ...]:
    return tuple(_without(message, left_out) for message in messages)


def _without(message: Message, left_out: Keys) -> Message:
    if isinstance(message, UserMessage):
        parts = (
            Text(LEFT_OUT) if isinstance(part, Image) and _key(part) in left_out else part
            for part in message.parts
        )
        return replace(message, parts=tuple(parts))
    if isinstance(message, ToolResult):
        kept = tuple(image for image in message.images if _key(image) not in left_out)
        if len(kept) < len(message.images):
            return replace(message, text=f"{message.text}\n{LEFT_OUT}", images=kept)
    return message


def _images(message: Message) -> Sequence[Image]:
    if isinstance(message, UserMessage):
        return [part for part in message.parts if isinstance(part, Image)]
    return message.images if isinstance(message, ToolResult) else ()


def _key(image: Image) -> ImageKey:
    return id(image), hash(image.base64)
