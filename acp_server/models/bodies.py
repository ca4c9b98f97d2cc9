"""Builds a request's body, and adjusts it when a server rejects it. All of it is pure."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from acp_server.config.models import Api, ModelSettings
from acp_server.core.model import Request
from acp_server.models import chat, history, messages, ollama, responses, schemas
from acp_server.models.wire import Adapter, Json, Served, present

ADAPTERS: dict[Api, Adapter] = {
    "chat": chat.ADAPTER,
    "ollama": ollama.ADAPTER,
    "messages": messages.ADAPTER,
    "responses": responses.ADAPTER,
}
BAD_IMAGE = "images, this once"  # One image is at fault, not the model.
DETAILED_SCHEMAS = "the finer points of tools' schemas"
# Names for `Served.avoid`, and the words in an error that call for each.
SIGNS = {
    "include": r"encrypted content is not supported",
    "summaries": r"reasoning.summar",
    "replayed reasoning": (
        r"reasoning_content.*(unsupported|not permitted|not allowed)|encrypted.content"
        r"|signature.*thinking|blocks.*cannot be modified|of type 'reasoning'"
    ),
    DETAILED_SCHEMAS: r"function_declarations|input_schema|invalid schema|schema conversion",
    "images": r"(image input|images|vision|multimodal).*support|support.*(image|vision)|image_url`",
    BAD_IMAGE: r"image",
    "consecutive roles": r"roles must alternate|role 'user' after role 'tool'",
    "long ids": r"length (of )?9",
    "parallel calls": r"single tool.call",
}
# What stands in for an effort that a model lacks. Its default may lie at the scale's other end.
NEAREST_EFFORT = {"none": "low", "medium": "high", "max": "xhigh", "xhigh": "high"}
DISPENSABLE = (
    "cache_control",
    "include",
    "max_completion_tokens",
    "prompt_cache_key",
    "seed",
    "stream_options",
    "temperature",
    "thinking",
    "top_p",
)


def write(request: Request, name: str, served: Served, own: ModelSettings) -> Json:
    if served.avoid & {"images", BAD_IMAGE}:
        served = replace(served, info=replace(served.info, images=False))
    effort = request.reasoning or own.reasoning
    limit = request.max_output or served.limit
    fitted = schemas.plain if DETAILED_SCHEMAS in served.avoid else schemas.one_object
    request = replace(
        request,
        tools=tuple(replace(tool, parameters=fitted(tool.parameters)) for tool in request.tools),
        messages=tuple(history.clean(request.messages, name, served)),
        max_output=limit and min(limit, served.ceiling or limit),
        temperature=own.temperature if request.temperature is None else request.temperature,
        reasoning=usable_effort(effort, served.api, served.avoid),
    )
    body = ADAPTERS[served.api].write(request, served)
    body.get("options", body).update(present(top_p=own.top_p))
    return _merged({k: v for k, v in body.items() if k not in served.avoid}, own.extra_body)


def remedies(detail: str, api: Api, effort: str | None) -> Iterator[str]:
    """The features to drop so that a rejected request may succeed, judged from the server's error.

    The likeliest comes first.
    """
    yield from (name for name, sign in SIGNS.items() if re.search(sign, detail, re.I))
    if effort and re.search(r"effort|think|reasoning", detail, re.I):
        yield _effort(effort)
    fields = ("max_tokens", *DISPENSABLE) if api == "chat" else DISPENSABLE
    yield from (field for field in fields if re.search(rf"\b{field}\b", detail))


def usable_effort(effort: str | None, api: Api, avoid: frozenset[str]) -> str | None:
    while effort and _effort(effort) in avoid:
        effort = None if api == "ollama" else NEAREST_EFFORT.get(effort)  # Ollama has a switch.
    return effort


def _effort(effort: str | None) -> str:
    return f"the reasoning effort {effort!r}"


def _merged(base: Json, extra: Json) -> Json:
    both = (k for k in extra if isinstance(extra[k], dict) and isinstance(base.get(k), dict))
    return base | extra | {key: _merged(base[key], extra[key]) for key in both}
