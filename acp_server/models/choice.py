"""Chooses the model and its server from the settings alone. Nothing here uses the network."""

import os
from urllib.parse import urlsplit

from msgspec.structs import replace

from acp_server.config.models import Api, ModelSettings, ProviderSettings
from acp_server.config.settings import Settings
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.models import addresses
from acp_server.models.keys import OWN_VARIABLE, KeySource
from acp_server.models.presets import CHATGPT, HEADERS_VARIABLE, PRESETS, UNKNOWN, Preset, maker_of

DEFAULT = "default"  # As a model's name: whichever the server lists first.
BUILT_IN = "local:"  # Starts the name of a model for the built-in engine.


class Server(Data):
    """A model server's address, its API, and how to authenticate to it."""

    base_url: str
    provider: str = ""
    api: Api | None = None
    key: KeySource = KeySource()
    headers: tuple[tuple[str, str], ...] = ()
    ca_file: str | None = None
    setting: str = addresses.BASE_URL  # Where the user gave the address, for messages.

    @property
    def preset(self) -> Preset:
        return PRESETS.get(self.provider, UNKNOWN)

    def __repr__(self) -> str:
        return f"Server({self.host!r}, {self.provider!r})"  # Headers and a query may hold a key.

    @property
    def host(self) -> str:
        """The server's host as messages show it, without any password in the address."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]


class ModelChoice(Data):
    """The model to use, with its server and its settings."""

    name: str  # As the user spells it; `configured_model` takes it back.
    server: Server
    id: str  # As the server spells it. Empty: its first model.
    settings: ModelSettings = ModelSettings()
    note: str = ""  # What was chosen and why, if the user did not name it.

    @property
    def needs_engine(self) -> bool:
        """Whether the model runs on the built-in engine.

        If so, it has no server until `Engine.serve` has started one.
        """
        return not self.server.base_url

    @property
    def prefix(self) -> str:
        """The text put before the server's name for a model, to give the name that users see."""
        return self.name.removesuffix(self.id or DEFAULT)


def configured_model(settings: Settings, name: str | None = None) -> ModelChoice | None:
    """The named model, else the one in the settings, else one whose key is in the environment."""
    name = name or settings.model
    if name:
        return _named(settings, name)
    if settings.base_url and (choice := _named(settings, DEFAULT)):
        note = f"No model is named, so {choice.server.host}'s default is used."
        return replace(choice, note=note)
    for provider in keyed_providers():
        if choice := _named(settings, f"{provider}/{DEFAULT}"):
            note = (
                f"Using {choice.name}, because {choice.server.key.variable} is set. "
                "Choose another with /model, or `model` in config.toml."
            )
            return replace(choice, note=note)
    return None


def keyed_providers() -> list[str]:
    """The hosted providers whose key is in the environment."""
    return [
        name
        for name, preset in PRESETS.items()
        if preset.default_model and any(map(os.environ.get, preset.key_variables))
    ]


def _named(settings: Settings, name: str) -> ModelChoice | None:
    own = _own_settings(settings, name)
    if name.startswith(BUILT_IN):
        source = name.removeprefix(BUILT_IN) or DEFAULT
        return ModelChoice(BUILT_IN + source, Server(""), source, own)
    prefix, slash, rest = name.partition("/")
    base_url = own.base_url or settings.base_url
    # A gateway's own names look like ours ("openai/gpt-5"), so `base_url` beats a mere preset.
    if slash and (prefix in settings.providers or (prefix in PRESETS and not base_url)):
        server, model_id = _provider(settings, prefix, own.base_url, rest), rest
    elif base_url:
        general = base_url == settings.base_url or name == settings.model
        server, model_id = _custom(settings if general else Settings(), base_url), name
    elif provider := maker_of(name):
        server, model_id = _provider(settings, provider, None, name), name
    elif keyed_providers():
        raise UsageError(
            f"No server is known for the model {name!r}. Set `base_url`, or name it as "
            f"PROVIDER/MODEL with one of: {', '.join(PRESETS | settings.providers)}."
        )
    else:
        return None
    if model_id in ("", DEFAULT) and server.preset.address_variable:
        raise UsageError(f"Name the model or deployment, as in {server.provider}/NAME.")
    if model_id in ("", DEFAULT) and not server.preset.default_model:
        model_id, name = "", name.removesuffix(DEFAULT) + DEFAULT
    elif model_id in ("", DEFAULT):
        model_id = server.preset.default_model
        name = name.removesuffix(DEFAULT) + model_id
        own = _own_settings(settings, name)
    return ModelChoice(name, replace(server, api=own.api or server.api), model_id, own)


def _own_settings(settings: Settings, name: str) -> ModelSettings:
    own = settings.models.get(name, ModelSettings())
    return replace(own, context_window=own.context_window or settings.context_window)


def _provider(settings: Settings, name: str, base_url: str | None, model_id: str) -> Server:
    own = settings.providers.get(name, ProviderSettings())
    preset = PRESETS.get(name, UNKNOWN)
    base_url = base_url or own.base_url
    gateway = None if base_url else addresses.from_environment(name, model_id)
    base_url, setting = gateway or (base_url or preset.base_url, addresses.BASE_URL)
    if not base_url:
        other = f", or {preset.address_variable} to be set" if preset.address_variable else ""
        raise UsageError(f"[providers.{name}] needs a `base_url`{other}.")
    variables = (own.api_key_env,) if own.api_key_env else preset.key_variables
    key = _environment_key(variables)
    if own.api_key_command:
        key = KeySource(command=own.api_key_command)
    # The general key is for the general model's server; no other may see it.
    general = not settings.base_url and name != CHATGPT and _is_general(settings, name)
    if general and not (key.value or key.command):
        key = replace(key, value=settings.api_key or "", command=settings.api_key_command or "")
    if preset.hosted or name not in PRESETS:
        key = replace(key, account=name)
    headers = (_custom_headers() if name == "anthropic" else {}) | own.headers
    base_url = addresses.checked(base_url, setting)
    if name == "openai" and gateway and base_url != preset.base_url:
        name, preset = "", UNKNOWN  # Every compatible server is set up this way.
    api = own.api or (settings.api if general else None) or _api_at(base_url, preset)
    return Server(base_url, name, api, key, tuple(headers.items()), own.ca_file, setting)


def _api_at(base_url: str, preset: Preset) -> Api | None:
    """The preset's API, or the one that a cloud's address is for."""
    if preset.address_variable and "/anthropic/" in base_url:
        return "messages"
    return "chat" if "/openai/deployments/" in base_url else preset.api


def _custom_headers() -> dict[str, str]:
    """The headers that Anthropic's tools read from the environment: one `Name: value` a line."""
    lines = (line.partition(":") for line in os.environ.get(HEADERS_VARIABLE, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def _is_general(settings: Settings, provider: str) -> bool:
    model = settings.model or ""
    return model.startswith(f"{provider}/") or maker_of(model) == provider


def _custom(settings: Settings, base_url: str) -> Server:
    """A server given by its address. It gets a provider's key only if it is that provider."""
    base_url = addresses.checked(base_url)
    known = (name for name, p in PRESETS.items() if p.default_model and p.base_url == base_url)
    provider = next(known, "")
    preset = PRESETS.get(provider, UNKNOWN)
    key = KeySource(settings.api_key or "", settings.api_key_command or "")
    if provider and not (key.value or key.command):
        key = replace(_environment_key(preset.key_variables), account=provider)
    return Server(base_url, provider, settings.api or preset.api, key)


def _environment_key(variables: tuple[str, ...]) -> KeySource:
    for variable in variables:
        if value := os.environ.get(variable):
            return KeySource(value, variable=variable)
    return KeySource(variable=variables[0] if variables else OWN_VARIABLE)
