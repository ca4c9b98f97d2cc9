"""Keeps the process's open models and their connections, which all sessions share."""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

import anyio
import msgspec

from acp_server.core.errors import AgentError
from acp_server.core.model import Model
from acp_server.models.choice import ModelChoice, Server

if TYPE_CHECKING:
    from acp_server.models.connection import Connection
    from acp_server.models.remote import RemoteModel


def preload() -> None:
    """Import what the first request needs. Call it in a thread, once the session is open."""
    for module in ("acp_server.models.remote", "httpcore", "anyio.streams.tls"):
        import_module(module)


class ModelPool:
    """Opens models, and reuses one connection for each server."""

    def __init__(self) -> None:
        self._models: dict[bytes, RemoteModel] = {}
        self._connections: dict[Server, Connection] = {}
        self._retired: list[Connection] = []  # Another session may still be streaming on one.

    async def open(self, choice: ModelChoice) -> Model:
        """Open a model.

        If the server is down, the first reply retries in the user's view and corrects `info`.
        """
        from acp_server.models.failures import Transient
        from acp_server.models.remote import RemoteModel

        key = msgspec.json.encode((choice.name, choice.server, choice.settings))
        if key not in self._models:
            self._models[key] = RemoteModel(choice, self._connection(choice.server))
        model = self._models[key]
        with suppress(Transient):
            await model.probe()
        return model

    async def names(self, choice: ModelChoice) -> list[str]:
        """The models on the same server, as `configured_model` takes them."""
        from acp_server.models.probe import listed

        if choice.needs_engine:
            from acp_server.models.local.weights import downloaded

            return [choice.prefix + name for name in downloaded()]
        try:
            return [choice.prefix + name for name in await listed(self._connection(choice.server))]
        except AgentError:
            return []

    def forget(self) -> None:
        """Drop cached keys and server facts, after a sign-in or a change of settings."""
        self._retired += self._connections.values()
        self._connections.clear()
        self._models.clear()

    async def aclose(self) -> None:
        self.forget()
        with anyio.CancelScope(shield=True):
            while self._retired:
                await self._retired.pop().aclose()

    def _connection(self, server: Server) -> "Connection":
        from acp_server.models.connection import Connection

        if server not in self._connections:
            self._connections[server] = Connection(server)
        return self._connections[server]
