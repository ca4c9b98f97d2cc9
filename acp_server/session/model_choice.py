"""Which model a session talks to."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from acp_server.config import paths
from acp_server.config.settings import Settings
from acp_server.core.errors import AgentError, SignInNeeded
from acp_server.core.events import Choice, Notice, Selector
from acp_server.core.frontend import User
from acp_server.core.model import Model
from acp_server.journal.journal import Journal
from acp_server.models.choice import ModelChoice, configured_model
from acp_server.session.project import Project

if TYPE_CHECKING:
    from acp_server.models.local.discovery import LocalModel
    from acp_server.models.local.engine import Engine
    from acp_server.models.pool import ModelPool

# Puts something around the model, such as a smaller window than the server has stated.
ModelWrapper = Callable[[Model], Awaitable[Model]]


def no_model(named: str | None = None) -> SignInNeeded:
    if named:
        return SignInNeeded(
            f"No server is known for the model {named!r}, and none that is running here has it. "
            "Set `base_url`, or name it as PROVIDER/MODEL or local:REPOSITORY_OR_PATH."
        )
    # Zed hides its sign-in buttons under a message of more than four lines.
    return SignInNeeded(
        "No model is configured. Run `acp-agent setup`, start Ollama, LM Studio or llama.cpp, or "
        f"set `model` and `base_url` in {paths.user_config_file()}."
    )


class ModelServers:
    """The connections and the built-in engine, which all the sessions of a process share."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self.found: LocalModel | None = None  # What stands in for a model that is not configured.

    @cached_property
    def pool(self) -> "ModelPool":
        from acp_server.models.pool import ModelPool

        return ModelPool()

    @cached_property
    def engine(self) -> "Engine":
        from acp_server.models.local.engine import Engine

        return Engine(self._tasks)

    async def discover(self, settings: Settings) -> "LocalModel | None":
        from acp_server.models.local.discovery import discover

        self.found = await discover(settings)
        return self.found

    async def aclose(self) -> None:
        if "pool" in vars(self):
            await self.pool.aclose()


class SessionModel:
    """Opens the model that the settings or the user have chosen for a session."""

    def __init__(
        self, servers: ModelServers, project: Project, journal: Journal, user: User
    ) -> None:
        self._servers = servers
        self._project = project
        self._journal = journal
        self._user = user
        self._listed: list[str] = []
        self._announced = ""
        self._found = servers.found  # Kept, so that a conversation stays with its model.
        self.wrappers: Sequence[ModelWrapper] = ()

    def for_subagent(self, project: Project, journal: Journal, user: User) -> "SessionModel":
        return SessionModel(self._servers, project, journal, user)

    def choice(self) -> ModelChoice | None:
        if self._found:
            return self._found.choice(self._project.settings, self._picked())
        return configured_model(self._project.settings, self._picked())

    async def open(self) -> Model:
        settings = self._project.settings
        if not self.choice():  # A stored session opens without looking for a model.
            self._found = await self._servers.discover(settings)
        choice = self.choice()
        if not choice:
            raise no_model(self._picked() or settings.model)
        if choice.note and choice.note != self._announced:
            self._announced = choice.note
            await self._user.emit(Notice(choice.note))
        if choice.needs_engine:
            choice = await self._servers.engine.serve(choice, self._user, settings.local_threads)
        model = await self._servers.pool.open(choice)
        for wrap in self.wrappers:
            model = await wrap(model)
        return model

    async def preload(self) -> None:
        """Start the built-in engine, if the session will need it, before the first prompt."""
        with suppress(AgentError):  # The first prompt meets the same error, and reports it.
            if (choice := self.choice()) and choice.needs_engine:
                await self._servers.engine.preload(choice, self._project.settings.local_threads)

    def selector(self) -> Selector | None:
        choice = self.choice()
        if not choice:
            return None
        names = dict.fromkeys([choice.name, *self._project.settings.models, *self._listed])
        return Selector("model", "Model", "model", choice.name, tuple(map(Choice, names)))

    async def list_from_server(self) -> None:
        """Fetch the server's model names, then show the selectors, including those of features."""
        if choice := self.choice():
            self._listed = await self._servers.pool.names(choice)

    def _picked(self) -> str | None:
        return self._journal.history.picked.get("model")
