"""Asks a server what kind it is, which models it has, and a model's window and abilities."""

import re
from typing import Any

import anyio
from msgspec.structs import replace

from acp_server.config.models import Api
from acp_server.core.errors import ModelError
from acp_server.core.messages import Data
from acp_server.core.model import ModelInfo
from acp_server.core.patterns import lazy_pattern
from acp_server.models import prices
from acp_server.models.choice import ModelChoice
from acp_server.models.connection import PROBE_TIMEOUT, Connection
from acp_server.models.failures import Rejected, Transient, address_hint
from acp_server.models.network import is_loopback
from acp_server.models.presets import CHATGPT, PRESETS, UNKNOWN, Preset, maker_of
from acp_server.models.wire import Json, PublishedModel, Served, count, dig

ASSUMED_WINDOW = 8192
ASSUMED_HOSTED_WINDOW = 128_000  # A service refuses what does not fit, and that corrects it.
LOADING_TIMEOUT = 600  # Seconds.
SMALLEST_DEFAULT = 4096  # What Ollama and LM Studio load a model with, unless told.
OLLAMA_WINDOW = 16_384  # The least that we ask for: room to work, in memory that laptops have.
LONGEST_OUTPUT = 32_000
WINDOW_FIELDS = (
    "max_model_len",  # vLLM
    "context_length",  # OpenRouter
    "max_input_tokens",  # Anthropic
    "max_context_length",  # Mistral
    "context_window",
)
NOT_FOR_CHAT = lazy_pattern(r"embed|whisper|tts|dall-e|moderation|rerank|transcribe|realtime|image")


class ModelFacts(Data):
    """What a server said about a model. A field is None if the server did not say."""

    api: Api | None = None
    window: int | None = None
    listing: PublishedModel | None = None
    max_output: int | None = None
    tools: bool | None = None
    images: bool | None = None
    local: bool = False  # An engine that would otherwise write until the window is full.
    parameters: int | None = None
    slots: int = 0  # Only llama.cpp states them.
    self_hosted: bool = False  # It has no price, whatever its name.


async def listed(connection: Connection) -> dict[str, Json]:
    """The server's chat models by id, in its own order."""
    server = connection.server
    if server.api == "ollama":
        entries, key = dig(await connection.ask("/api/tags"), "models"), "name"
    else:
        path = "models?limit=1000" if server.provider == "anthropic" else "models"
        answer = await connection.ask(path)
        entries, key = answer if isinstance(answer, list) else dig(answer, "data"), "id"
        if server.provider == CHATGPT and entries is None:
            offered = _objects(dig(answer, "models"))
            entries, key = [e for e in offered if e.get("visibility", "list") == "list"], "slug"
    named = {e[key]: e for e in _objects(entries) if isinstance(e.get(key), str)}
    if server.provider == "gemini":
        named = {name.removeprefix("models/"): entry for name, entry in named.items()}
    return {name: entry for name, entry in named.items() if not NOT_FOR_CHAT.search(name)}


async def probe(connection: Connection, choice: ModelChoice) -> Served:
    """Ask the server about a model.

    Raises `Transient` while the server is down or still loading.
    """
    server = choice.server
    own_engine = server.provider in PRESETS and not server.preset.hosted
    far = server.preset.hosted or not (own_engine or is_loopback(server.base_url))
    async with anyio.create_task_group() as tasks:
        if far:  # It loads while the server answers.
            tasks.start_soon(anyio.to_thread.run_sync, prices.load_table)
        models = await _listed_or_error(connection, choice)
    if isinstance(models, ModelError):
        raise models
    model_id = choice.id or next(iter(models), "")
    if not model_id:
        cure = f"Load one, or set `model`. Check {address_hint(server.setting)}."
        raise ModelError(f"{server.host} lists no models.", cure)
    # A server with one model answers to any name.
    entry = models.get(model_id) or (next(iter(models.values())) if len(models) == 1 else {})
    facts = _from_list(entry)
    if not server.preset.hosted and (facts.window is None or facts.local):
        facts = await _from_engine(connection, choice, model_id) or facts
    facts = replace(facts, parameters=count(entry, "meta", "n_params") or facts.parameters)
    has_price = not (own_engine or facts.local or facts.self_hosted)
    if has_price and (far or prices.HOSTED_FAMILIES.search(model_id)):
        listing = await anyio.to_thread.run_sync(
            prices.find_listing, server.provider, server.base_url, model_id
        )
        facts = replace(facts, listing=listing)
    return served(choice, model_id, replace(facts, self_hosted=not has_price))


async def _listed_or_error(
    connection: Connection, choice: ModelChoice
) -> dict[str, Json] | ModelError:
    try:
        return await listed(connection)
    except ModelError as error:
        starting = isinstance(error, Transient) and re.search("reached|Loading", str(error))
        if starting or not (choice.id or isinstance(error, Rejected)):
            return error
        return {}  # Many servers and keys can chat but not list.


def served(choice: ModelChoice, model_id: str, facts: ModelFacts) -> Served:
    """Combine the settings with the server's facts.

    The settings win, except that they cannot enlarge the window of a loaded model.
    """
    own, preset = choice.settings, choice.server.preset
    window, source = ASSUMED_WINDOW, "assumed"
    if own.context_window and not (facts.local and 0 < (facts.window or 0) < own.context_window):
        window, source = own.context_window, "settings"
    elif facts.window:
        window, source = facts.window, "the server"
    elif published := _published_window(model_id, preset, facts):
        window, source = published, "the provider's documentation"
    elif facts.listing:
        window = ASSUMED_HOSTED_WINDOW
    output = own.max_output or min(facts.max_output or window, max(window // 4, 1), LONGEST_OUTPUT)
    is_plan = choice.server.provider == CHATGPT  # It has no price.
    return Served(
        id=model_id,
        api=choice.server.api or facts.api or "chat",
        info=ModelInfo(
            window,
            source,
            output,
            tools=facts.tools is not False,
            images=facts.images is not False if own.images is None else own.images,
            parameters=facts.parameters,
            steerable=facts.slots > 0,
            slots=facts.slots or 1,
        ),
        provider=choice.server.provider,
        limit=output if own.max_output or facts.max_output or facts.local else None,
        ceiling=facts.max_output,
        avoid=preset.avoid,
        listing=None if is_plan else facts.listing,
        local=facts.self_hosted,
    )


def _published_window(model_id: str, preset: Preset, facts: ModelFacts) -> int | None:
    """The window in the table; for a model too new for it, what its maker's models have."""
    name = facts.listing.model if facts.listing else model_id.rpartition("/")[2]
    is_open = facts.self_hosted or "gpt-oss" in name
    maker = UNKNOWN if is_open else PRESETS.get(maker_of(name) or "", UNKNOWN)
    window = (facts.listing and facts.listing.window) or maker.window or preset.window
    return min(window, preset.largest_window or maker.largest_window or window) if window else None


def _from_list(entry: Json) -> ModelFacts:
    if window := count(entry, "meta", "n_ctx"):  # llama.cpp
        return ModelFacts(window=window, local=True)
    modalities = dig(entry, "architecture", "input_modalities")
    parameters = entry.get("supported_parameters")
    return ModelFacts(
        window=next(filter(None, (count(entry, field) for field in WINDOW_FIELDS)), None),
        max_output=count(entry, "max_tokens")
        or count(entry, "top_provider", "max_completion_tokens")
        or None,
        tools="tools" in parameters
        if parameters
        else dig(entry, "capabilities", "function_calling"),
        images="image" in modalities if modalities else dig(entry, "capabilities", "vision"),
        self_hosted="max_model_len" in entry,
    )


async def _from_engine(
    connection: Connection, choice: ModelChoice, model_id: str
) -> ModelFacts | None:
    """Ask a self-hosted engine for the loaded window.

    Each engine reports it at a different path.
    """
    answers: dict[str, Any] = {}

    async def ask(path: str) -> None:
        answers[path] = await _optional(connection, path)

    if choice.server.api == "ollama":
        return await _from_ollama(connection, choice, model_id)
    async with anyio.create_task_group() as group:
        for path in ("/props", "/api/version", "/api/v0/models"):
            group.start_soon(ask, path)
    props = answers["/props"]
    if window := count(props, "default_generation_settings", "n_ctx"):
        tools = dig(props, "chat_template_caps", "supports_tools")
        images = dig(props, "modalities", "vision")
        slots = count(props, "total_slots")
        return ModelFacts(window=window, tools=tools, images=images, local=True, slots=slots)
    for entry in _objects(dig(answers["/api/v0/models"], "data")):
        if entry.get("id") == model_id and "state" in entry:  # LM Studio
            facts = ModelFacts(images=entry.get("type") == "vlm", self_hosted=True)
            window = count(entry, "loaded_context_length")
            if not window:  # It will be loaded on demand, with a window that we cannot see yet.
                return replace(facts, window=SMALLEST_DEFAULT)
            return replace(facts, window=window, local=True)
    if dig(answers["/api/version"], "version"):
        return await _from_ollama(connection, choice, model_id)
    return None


async def _from_ollama(
    connection: Connection, choice: ModelChoice, model_id: str
) -> ModelFacts | None:
    shown = await _optional(connection, "/api/show", {"model": model_id})
    if not isinstance(shown, dict):
        return None
    loaded = await _loaded_window(connection, model_id)
    own = re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.M)
    architecture = dig(shown, "model_info", "general.architecture")
    largest = count(shown, "model_info", f"{architecture}.context_length")
    parameters = count(shown, "model_info", "general.parameter_count") or None
    facts = ModelFacts(api="ollama", local=True, parameters=parameters)
    if isinstance(able := shown.get("capabilities"), list):
        facts = replace(facts, tools="tools" in able, images="vision" in able)
    if choice.server.api not in (None, "ollama"):  # Its other APIs cannot set the window.
        return replace(facts, window=loaded or (int(own[1]) if own else SMALLEST_DEFAULT))
    window = choice.settings.context_window or (int(own[1]) if own else 0)
    if not (window or loaded or 0 < largest <= OLLAMA_WINDOW):
        # Only a loaded model shows the server's own setting, which ours must never lower.
        await _optional(connection, "/api/generate", {"model": model_id}, LOADING_TIMEOUT)
        loaded = await _loaded_window(connection, model_id)
    window = window or max(loaded, OLLAMA_WINDOW)
    return replace(facts, window=min(window, largest or window))


async def _loaded_window(connection: Connection, model_id: str) -> int:
    running = _objects(dig(await _optional(connection, "/api/ps"), "models"))
    names = (model_id, f"{model_id}:latest")
    return next((count(m, "context_length") for m in running if m.get("name") in names), 0)


async def _optional(
    connection: Connection, path: str, body: Json | None = None, timeout: float = PROBE_TIMEOUT
) -> Any:
    try:
        return await connection.ask(path, body, timeout)
    except ModelError:
        return None


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
