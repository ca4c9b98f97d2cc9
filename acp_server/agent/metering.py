"""Counting what a session spends, on replies that are kept and on those that are not."""

from acp_server.core.messages import AssistantMessage, Usage
from acp_server.core.model import Listener, Meter, Model, ModelInfo, Request
from acp_server.journal.entries import Spent
from acp_server.journal.journal import Journal


class Metered:
    """Wraps a model, and records each request's usage in the journal."""

    def __init__(self, model: Model, journal: Journal) -> None:
        self._model = model
        self._journal = journal

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    async def reply(
        self, request: Request, listen: Listener, meter: Meter | None = None
    ) -> AssistantMessage:
        def record(usage: Usage) -> None:
            self._journal.append(Spent(self.name, request.purpose, usage))
            if meter:
                meter(usage)

        return await self._model.reply(request, listen, record)
