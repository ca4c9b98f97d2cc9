"""Which model a session talks to."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from acp_server.config import paths
from acp_server.core.errors import AgentError, SignInNeeded
from acp_server.core.events import Choice, Notice, Selector
from acp_server.core.installing import INSTALL_ENGINE
from acp_server.core.model import Model
from acp_server.models.choice import ModelChoice, configured_model

if TYPE_CHECKING:
    from acp_server.session.session import Session


def no_model(named: str | None = None) -> SignInNeeded:
    if named:
        return SignInNeeded(
            f"No server is known for the model {named!r}, and none that is running here has it. "
            "Set `base_url`, or name it as PROVIDER/MODEL or local:REPOSITORY_OR_PATH."
        )
    return SignInNeeded(
        "No model is configured. Run `acp-agent setup`. "
        "Or set `model` and `base_url` (and `api_key`, if the server wants "
        f"one) in {paths.user_config_file()}, or ACP_AGENT_MODEL, ACP_AGENT_BASE_URL and "
        "ACP_AGENT_API_KEY in the environment. Or start Ollama, LM Studio or llama.cpp, or "
        f"install the built-in engine: {INSTALL_ENGINE}."
    )


class SessionModel:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._listed: list[str] = []
        self._announced = ""
        self._found = session.host.found  # Kept, so that a conversation stays with its model.
        # Each may put something around the model, such as a text format for its tool calls.
        self.wrappers: list[Callable[[Model], Awaitable[Model]]] = []

    def choice(self) -> ModelChoice | None:
        settings, picked = self._session.settings, self._session.options.picked("model")
        if self._found:
            return self._found.choice(settings, picked)
        return configured_model(settings, picked)

    async def open(self) -> Model:
        session = self._session
        if not self.choice():  # A stored session opens without looking for a model.
            self._found = await session.host.discover(session.settings)
        choice = self.choice()
        if not choice:
            raise no_model(session.options.picked("model") or session.settings.model)
        if choice.note and choice.note != self._announced:
            self._announced = choice.note
            await self._session.user.emit(Notice(choice.note))
        if choice.needs_engine:
            threads = session.settings.local_threads
            choice = await session.host.engine.serve(choice, session.user, threads)
        model = await session.host.pool.open(choice)
        for wrap in self.wrappers:
            model = await wrap(model)
        return model

    def selector(self) -> Selector | None:
        choice = self.choice()
        if not choice:
            return None
        names = dict.fromkeys([choice.name, *self._session.settings.models, *self._listed])
        return Selector("model", "Model", "model", choice.name, tuple(map(Choice, names)))

    async def list_from_server(self) -> None:
        """Then shows the selectors, which features may have added to as well."""
        with suppress(AgentError):  # The first prompt meets the same error, and reports it.
            if choice := self.choice():
                self._listed = await self._session.host.pool.names(choice)
            await self._session.options.show()
