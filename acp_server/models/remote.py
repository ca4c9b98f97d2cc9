"""Sends a request to a model on a server, and retries until it succeeds or cannot succeed."""

import logging
import random

import anyio
from msgspec.structs import replace

from acp_server.core.errors import ContextOverflow, ModelError, ToolsUnsupported
from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, Usage
from acp_server.core.model import Listener, Meter, ModelInfo, Request, Restart
from acp_server.models import bodies
from acp_server.models.choice import DEFAULT, ModelChoice
from acp_server.models.connection import Connection
from acp_server.models.failures import Rejected, Transient
from acp_server.models.prices import cost, estimate
from acp_server.models.probe import ModelFacts, probe, served
from acp_server.models.stream import read_reply
from acp_server.models.wire import Draft, Json

log = logging.getLogger(__name__)

# Seconds of silence. A model may think, or a small machine read a prompt, for many minutes.
STALL_TIMEOUT = 900


class RemoteModel:
    """A model behind an HTTP API. It retries, and drops features that the server rejects."""

    def __init__(self, choice: ModelChoice, connection: Connection) -> None:
        self._choice = choice
        self._connection = connection
        self._served = served(choice, choice.id, ModelFacts())
        self._probed = False
        self._last = Usage()  # Of the latest whole reply, as the server gave it.
        self._probing = anyio.Lock()

    @property
    def name(self) -> str:
        return self._choice.prefix + (self._served.id or DEFAULT)

    @property
    def info(self) -> ModelInfo:
        return self._served.info

    async def probe(self) -> None:
        async with self._probing:
            if not self._probed:
                self._served = await probe(self._connection, self._choice)
                self._probed = True

    async def reply(
        self, request: Request, listen: Listener, meter: Meter | None = None
    ) -> AssistantMessage:
        failures, dropped = 0, frozenset[str]()
        while True:
            draft = Draft()
            try:
                return await self._attempt(request, dropped, draft, listen, meter or _unmetered)
            except Transient as error:
                failures += 1
                wait, words = self._retry(error, failures)
            except Rejected as error:
                remedy = self._remedy(error, request, dropped, draft.sent)
                dropped |= {remedy}
                wait, words = 0, f"{error} Trying again without {remedy}."
            except ContextOverflow as error:
                self._learn_window(error.window)
                raise
            except ToolsUnsupported:
                self._served = replace(self._served, info=replace(self.info, tools=False))
                raise
            if draft.begun:
                await listen(Restart())
            log.info("%s", words)
            await listen(Notice(words, "warning"))
            await anyio.sleep(wait)

    async def _attempt(
        self,
        request: Request,
        dropped: frozenset[str],
        draft: Draft,
        listen: Listener,
        meter: Meter,
    ) -> AssistantMessage:
        await self.probe()
        if request.tools and not self.info.tools:  # llama.cpp would drop them without a word.
            host = self._choice.server.host
            raise ToolsUnsupported(f"{host} does not support tools for {self.name}.")
        own, adapter = self._choice.settings, bodies.ADAPTERS[self._served.api]
        draft.sent = self._body(request, dropped)
        stall = own.stall_timeout or STALL_TIMEOUT
        async with self._connection.open(adapter.path, draft.sent, request.purpose, stall) as reply:
            try:
                await read_reply(reply, self._connection, adapter, draft, listen)
            except BaseException as error:
                # A server that fails before its first word bills nothing. One that we leave does.
                if draft.begun or not isinstance(error, Exception):
                    meter(self._priced(estimate(draft, request, self._last)))
                raise
        self._learn_to_avoid(dropped - {bodies.BAD_IMAGE})
        self._last, draft.usage = draft.usage, self._priced(draft.usage)
        meter(draft.usage)
        return draft.message(self.name)

    def _priced(self, usage: Usage) -> Usage:
        return replace(usage, cost=cost(usage, self._served, self._choice.settings.price))

    def _body(self, request: Request, dropped: frozenset[str]) -> Json:
        model = replace(self._served, avoid=self._served.avoid | dropped)
        return bodies.write(request, self.name, model, self._choice.settings)

    def _retry(self, error: Transient, failures: int) -> tuple[float, str]:
        own = self._choice.settings.retries
        retries = error.retries if own is None else own
        what = f"The model server at {self._choice.server.host} {error}."
        if failures > retries:
            raise ModelError(f"{what} Tried {failures} times." if retries else what) from None
        wait = min(0.5 * 2 ** min(failures - 1, 6), 30) * random.uniform(0.75, 1)
        wait = wait if error.wait is None else error.wait
        return wait, f"{what} Retrying in {wait:.1f} s ({failures} of {retries})."

    def _remedy(
        self, error: Rejected, request: Request, dropped: frozenset[str], sent: Json
    ) -> str:
        """Find a feature that the error points at and the request can do without.

        Raises the error if there is none.
        """
        effort = request.reasoning or self._choice.settings.reasoning
        effort = bodies.usable_effort(effort, self._served.api, self._served.avoid | dropped)
        for remedy in bodies.remedies(error.detail, self._served.api, effort):
            if remedy not in dropped and self._body(request, dropped | {remedy}) != sent:
                return remedy
        raise error

    def _learn_to_avoid(self, names: frozenset[str]) -> None:
        info = replace(self.info, images=self.info.images and "images" not in names)
        self._served = replace(self._served, avoid=self._served.avoid | names, info=info)

    def _learn_window(self, window: int | None) -> None:
        if window and window < self.info.window:
            output = min(self.info.max_output, window // 4)
            info = replace(self.info, window=window, window_source="the server", max_output=output)
            limit = self._served.limit and output
            self._served = replace(self._served, info=info, limit=limit)


def _unmetered(_: Usage) -> None:
    pass
