"""Finds a model when the settings name none: on a running server, else on the built-in engine."""

from urllib.parse import urlsplit

import anyio
from msgspec.structs import replace

from acp_server.config.models import ProviderSettings
from acp_server.config.settings import Settings
from acp_server.core.errors import AgentError
from acp_server.core.messages import Data
from acp_server.models.choice import BUILT_IN, DEFAULT, ModelChoice, configured_model
from acp_server.models.local import engine_installed
from acp_server.models.presets import PRESETS

PATIENCE = 3  # Seconds for a server to list its models. A closed port answers at once.
ADVICE = "Choose another with /model, or `model` in config.toml."


class LocalModel(Data):
    """A model that is available on this machine."""

    model: str  # As the `model` setting spells it.
    note: str  # For the user: what was chosen, and why.
    provider: str = ""
    base_url: str = ""

    def choice(self, settings: Settings, name: str | None = None) -> ModelChoice | None:
        """Like `configured_model`, but with this server as a provider and this model as the
        fallback.
        """
        if self.provider:
            settings = _knowing(settings, self.provider, self.base_url)
        choice = configured_model(settings, name)
        if choice is None and name in (None, settings.model):
            choice = configured_model(settings, self.model)
            return choice and replace(choice, note=self.note)
        return choice


class LocalServer(Data):
    """A local model server that answered, and the models that it lists."""

    provider: str  # A preset's name at its usual address; elsewhere HOST:PORT.
    base_url: str
    models: tuple[str, ...]


async def discover(settings: Settings) -> LocalModel | None:
    """Look for a model on this machine.

    If the settings name a model but no server, only a server that has that model will do.
    """
    wanted = settings.model
    for server in await running_servers(settings):
        fitting = (
            m for m in server.models if not wanted or wanted in (m, m.removesuffix(":latest"))
        )
        if model := next(fitting, None):
            name = f"{server.provider}/{model}"
            note = f"Using {name}, from the server that is running at {server.base_url}. {ADVICE}"
            return LocalModel(name, note, server.provider, server.base_url)
    if not wanted and settings.local_engine and engine_installed():
        note = "No model is configured and no server was found, so the built-in engine is used."
        return LocalModel(BUILT_IN + DEFAULT, f"{note} {ADVICE}")
    return None


async def running_servers(settings: Settings) -> list[LocalServer]:
    """The servers in `local_servers` that answer and have a chat model, in the setting's order."""
    found: dict[str, LocalServer] = {}

    async def look(address: str) -> None:
        if server := await _ask(settings, address):
            found[address] = server

    try:
        async with anyio.create_task_group() as group:
            for address in settings.local_servers:
                group.start_soon(look, address)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [found[address] for address in settings.local_servers if address in found]


async def _ask(settings: Settings, address: str) -> LocalServer | None:
    from acp_server.models.connection import Connection
    from acp_server.models.probe import listed

    provider = _provider_at(address)
    choice = configured_model(_knowing(settings, provider, address), f"{provider}/{DEFAULT}")
    assert choice
    # A port that merely happens to be open must not make the key store ask for its password.
    connection = Connection(replace(choice.server, key=replace(choice.server.key, account="")))
    try:
        with anyio.move_on_after(PATIENCE):
            if models := tuple(await listed(connection)):
                return LocalServer(provider, choice.server.base_url, models)
    except AgentError:
        pass
    finally:
        await connection.aclose()
    return None


def _provider_at(address: str) -> str:
    usual = (name for name, preset in PRESETS.items() if preset.base_url == address)
    return next(usual, "") or urlsplit(address).netloc.rpartition("@")[2]


def _knowing(settings: Settings, provider: str, base_url: str) -> Settings:
    """Add a provider to the settings, unless the user has configured one of that name."""
    if provider in PRESETS:  # It is at its usual address, or where OLLAMA_HOST says.
        return settings
    providers = {provider: ProviderSettings(base_url)} | settings.providers
    return replace(settings, providers=providers)
