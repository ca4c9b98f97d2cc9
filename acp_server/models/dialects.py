"""Adjusts a chat completions body to what each hosted provider and model expects."""

import re
from collections.abc import Callable

from acp_server.core.messages import ToolResult
from acp_server.core.model import Request
from acp_server.core.patterns import lazy_pattern
from acp_server.models import signs
from acp_server.models.history import conversation_key
from acp_server.models.wire import Json, Served

CLAUDE = lazy_pattern(r"claude|anthropic|\b(sonnet|opus|haiku)\b", re.I)  # Gateways shorten it.
CACHES_ON_OPENROUTER_WHEN_ASKED = lazy_pattern(r"qwen/|openrouter/auto")  # Auto may pick Claude.
# Google's stand-in for the signature of a call that Gemini did not make.
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def adjust(body: Json, request: Request, served: Served) -> None:
    if dialect := DIALECTS.get(served.provider):
        dialect(body, request)
    if signs.OWN_SIGNATURES in served.avoid:
        _unsign(body)
    if served.provider == "gemini" or served.avoid & {signs.UNSIGNED_CALLS, signs.OWN_SIGNATURES}:
        for reply in _replies(body):
            for call in reply.get("tool_calls", [])[:1]:
                call.setdefault("extra_content", UNSIGNED)
    if request.tools and _caches_when_asked(served):
        messages = body["messages"]
        ends = [i - 1 for i, message in enumerate(messages) if message["role"] == "assistant"]
        for index in {0, *ends[-1:], len(messages) - 1}:
            _mark(messages[index])


def _caches_when_asked(served: Served) -> bool:
    if served.local or "cache_control" in served.avoid:
        return False
    others = served.provider == "openrouter" and CACHES_ON_OPENROUTER_WHEN_ASKED.search(served.id)
    return bool(others or CLAUDE.search(served.id))


def _unsign(body: Json) -> None:
    """Remove Gemini's signatures, from each place where it or a gateway keeps them."""
    for reply in _replies(body):
        reply.pop("reasoning_details", None)
        for call in reply.get("tool_calls", ()):
            call.pop("extra_content", None)
            call.pop("provider_specific_fields", None)


def _deepseek(body: Json, request: Request) -> None:
    if request.reasoning == "none":
        del body["reasoning_effort"]
        body["thinking"] = {"type": "disabled"}
    # It refuses a reply without this field, even one that another model wrote.
    for reply in _replies(body):
        reply.setdefault("reasoning_content", "")


def _gemini(body: Json, request: Request) -> None:
    names = {m.call_id: m.name for m in request.messages if isinstance(m, ToolResult)}
    for message in body["messages"]:
        if message["role"] == "tool":  # Its own API matches results by name.
            message["name"] = names[message["tool_call_id"]]


def _mistral(body: Json, request: Request) -> None:
    body["prompt_cache_key"] = conversation_key(request)
    if "seed" in body:
        body["random_seed"] = body.pop("seed")


def _openai(body: Json, request: Request) -> None:
    body["prompt_cache_key"] = conversation_key(request)


def _openrouter(body: Json, request: Request) -> None:
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort}
    body["session_id"] = conversation_key(request)  # Keeps it with the provider that has its cache.


def _mark(message: Json) -> None:
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    for part in [part for part in message["content"] if part["type"] == "text"][-1:]:
        part["cache_control"] = {"type": "ephemeral"}


def _replies(body: Json) -> list[Json]:
    return [message for message in body["messages"] if message["role"] == "assistant"]


DIALECTS: dict[str, Callable[[Json, Request], None]] = {
    "deepseek": _deepseek,
    "gemini": _gemini,
    "mistral": _mistral,
    "openai": _openai,
    "openrouter": _openrouter,
}
