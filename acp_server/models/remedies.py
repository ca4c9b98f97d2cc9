"""Proposes changes to a request that a server has rejected. All of it is pure."""

import re
from collections.abc import Iterator

from acp_server.config.models import Api
from acp_server.core.messages import Data
from acp_server.models import images, signs
from acp_server.models.failures import Rejected
from acp_server.models.images import ImageKey, Keys
from acp_server.models.signs import Action

# What stands in for an effort that a model lacks. Its default may lie at the scale's other end.
NEAREST_EFFORT = {"none": "low", "medium": "high", "max": "xhigh", "xhigh": "high"}
_WORDS = {
    signs.CHAT_API: "Switching to the Responses API.",
    signs.RESPONSES_API: "It has no Responses API, so the model goes on without reasoning.",
}


class Remedy(Data):
    """One change to try: a feature to avoid, or the images to leave out."""

    words: str  # For the user.
    avoid: str = ""
    images: Keys = frozenset()


def remedies(
    error: Rejected, api: Api, effort: str | None, sent: list[ImageKey], accepted: Keys
) -> Iterator[Remedy]:
    """The changes that the error points at, the likeliest first.

    `sent` are the request's images, and `accepted` those that the server has taken before.
    """
    for action in signs.actions(error.status, error.detail):
        if action == "images" and accepted:  # It does take images, whatever its words suggest.
            continue
        if isinstance(action, str):
            yield _avoiding(action)
        elif action is Action.SHED_IMAGES:
            yield from map(_leaving_out, images.oldest(sent))
        elif action is Action.DROP_ONE_IMAGE:
            yield from map(_leaving_out, filter(None, images.suspects(sent, accepted)))
    if effort and re.search(r"effort|think|reasoning", error.detail, re.I):
        yield _avoiding(_effort(effort))
    fields = ("max_tokens", *signs.DISPENSABLE) if api == "chat" else signs.DISPENSABLE
    yield from (_avoiding(field) for field in fields if re.search(rf"\b{field}\b", error.detail))


def usable_effort(effort: str | None, api: Api, avoid: frozenset[str]) -> str | None:
    while effort and _effort(effort) in avoid:
        effort = None if api == "ollama" else NEAREST_EFFORT.get(effort)  # Ollama has a switch.
    return effort


def _avoiding(feature: str) -> Remedy:
    return Remedy(_WORDS.get(feature, f"Trying again without {feature}."), feature)


def _leaving_out(keys: Keys) -> Remedy:
    what = "one image" if len(keys) == 1 else f"{len(keys)} images"
    return Remedy(f"Trying again without {what}.", images=keys)


def _effort(effort: str | None) -> str:
    return f"the reasoning effort {effort!r}"
