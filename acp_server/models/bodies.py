"""Builds a request's body, without what the server is known to reject. All of it is pure."""

from msgspec.structs import replace

from acp_server.config.models import Api, ModelSettings
from acp_server.core.model import Request, ToolSpec
from acp_server.models import chat, history, messages, ollama, responses, schemas, signs
from acp_server.models.remedies import usable_effort
from acp_server.models.wire import Adapter, Json, Served, present

ADAPTERS: dict[Api, Adapter] = {
    "chat": chat.ADAPTER,
    "ollama": ollama.ADAPTER,
    "messages": messages.ADAPTER,
    "responses": responses.ADAPTER,
}


def api_for(served: Served) -> Api:
    """The API to use. OpenAI's newer models take tools and reasoning together only in Responses."""
    wants_responses = served.api == "chat" and signs.CHAT_API in served.avoid
    return (
        "responses" if wants_responses and signs.RESPONSES_API not in served.avoid else served.api
    )


def write(request: Request, name: str, served: Served, own: ModelSettings) -> Json:
    sees = served.info.images and "images" not in served.avoid
    served = replace(served, api=api_for(served), info=replace(served.info, images=sees))
    effort = usable_effort(request.reasoning or own.reasoning, served.api, served.avoid)
    if served.api == "chat" and signs.CHAT_API in served.avoid and request.tools:
        effort = "none"
    limit = request.max_output or served.limit
    can_defer = served.api in ("messages", "responses") and signs.DEFERRED_TOOLS not in served.avoid
    request = replace(
        history.clean(request, name, served),
        tools=_fitted(request.tools, served),
        deferred=_fitted(request.deferred, served) if can_defer and request.tools else (),
        max_output=limit and min(limit, served.ceiling or limit),
        temperature=own.temperature if request.temperature is None else request.temperature,
        reasoning=effort,
    )
    body = ADAPTERS[served.api].write(request, served)
    body.get("options", body).update(present(top_p=own.top_p))
    return _merged({k: v for k, v in body.items() if k not in served.avoid}, own.extra_body)


def _fitted(tools: tuple[ToolSpec, ...], served: Served) -> tuple[ToolSpec, ...]:
    fit = schemas.plain if signs.DETAILED_SCHEMAS in served.avoid else schemas.one_object
    return tuple(replace(tool, parameters=fit(tool.parameters)) for tool in tools)


def _merged(base: Json, extra: Json) -> Json:
    both = (k for k in extra if isinstance(extra[k], dict) and isinstance(base.get(k), dict))
    return base | extra | {key: _merged(base[key], extra[key]) for key in both}
