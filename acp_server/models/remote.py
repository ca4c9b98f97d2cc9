"""Sends a request to a model on a server, and retries until it succeeds or cannot succeed."""

import logging
import random
from dataclasses import dataclass, field

import anyio
from msgspec.structs import replace

from acp_server.core.errors import ContextOverflow, ModelError, ToolsUnsupported
from acp_server.core.events import Notice
from acp_server.core.messages import AssistantMessage, Usage
from acp_server.core.model import Listener, Meter, ModelInfo, Request, Restart
from acp_server.core.tokens import request_tokens
from acp_server.models import bodies, images
from acp_server.models.choice import DEFAULT, ModelChoice
from acp_server.models.connection import Connection
from acp_server.models.failures import COUNTS_REPLY, Rejected, TooManyBytes, Transient
from acp_server.models.images import Keys
from acp_server.models.prices import cost, estimate
from acp_server.models.probe import ModelFacts, probe, served
from acp_server.models.remedies import Remedy, remedies, usable_effort
from acp_server.models.stream import read_reply
from acp_server.models.wire import Draft, Json, Served

log = logging.getLogger(__name__)

# Seconds of silence. A model may think, or a small machine read a prompt, for many minutes.
STALL_TIMEOUT = 900


@dataclass
class _Trial:
    """The changes being tried for one reply. They are kept only if it then succeeds."""

    avoid: frozenset[str] = frozenset()
    images: Keys = frozenset()
    tried: set[Remedy] = field(default_factory=set)
    unknown_finishes: set[str] = field(default_factory=set)

    def with_remedy(self, remedy: Remedy) -> "_Trial":
        avoid = self.avoid | {remedy.avoid} if remedy.avoid else self.avoid
        left_out = remedy.images or self.images
        return _Trial(avoid, left_out, self.tried | {remedy}, self.unknown_finishes)


class RemoteModel:
    """A model behind an HTTP API. It retries, and drops features that the server rejects."""

    def __init__(self, choice: ModelChoice, connection: Connection) -> None:
        self._choice = choice
        self._connection = connection
        self._served = served(choice, choice.id, ModelFacts())
        self._probed = False
        self._last = Usage()  # Of the latest whole reply, as the server gave it.
        self._probing = anyio.Lock()
        self._accepted_images: Keys = frozenset()  # Those of the latest request that had any.
        self._refused_images: Keys = frozenset()
        self._usual_finishes: set[str] = set()  # Unknown reasons that this server always gives.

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
        failures, trial = 0, _Trial()
        while True:
            draft = Draft()
            try:
                return await self._attempt(request, trial, draft, listen, meter or _unmetered)
            except Transient as error:
                failures += 1
                wait, words = self._retry(error, failures)
            except Rejected as error:
                remedy = self._remedy(error, request, trial, draft.sent)
                trial = trial.with_remedy(remedy)
                wait, words = 0, f"{error.cause} {remedy.words}"
            except ContextOverflow as error:
                self._learn_window(error.window)
                if not self._fits_with_lower_limit(error, request, trial, draft.sent):
                    raise
                wait, words = 0, f"{error} Trying again with a lower limit on the reply."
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
        trial: _Trial,
        draft: Draft,
        listen: Listener,
        meter: Meter,
    ) -> AssistantMessage:
        await self.probe()
        if request.tools and not self.info.tools:  # llama.cpp would drop them without a word.
            host = self._choice.server.host
            raise ToolsUnsupported(f"{host} does not support tools for {self.name}.")
        own, adapter = self._choice.settings, bodies.ADAPTERS[bodies.api_for(self._as_in(trial))]
        draft.sent = self._body(request, trial)
        stall = own.stall_timeout or STALL_TIMEOUT
        async with self._connection.open(adapter.path, draft.sent, request.purpose, stall) as reply:
            try:
                await read_reply(reply, self._connection, adapter, draft, listen)
                await self._check_finish(draft, trial, listen)
            except BaseException as error:
                # A server that fails before its first word bills nothing. One that we leave does.
                if draft.begun or not isinstance(error, Exception):
                    meter(self._priced(estimate(draft, request, self._last)))
                raise
        self._learn_from(trial, request)
        self._last, draft.usage = draft.usage, self._priced(draft.usage)
        meter(draft.usage)
        return draft.message(self.name)

    async def _check_finish(self, draft: Draft, trial: _Trial, listen: Listener) -> None:
        """Ask again after a finish reason that we do not know, since it may mean a broken reply.

        One that comes twice running, after some content, is this server's word for the end.
        """
        reason = draft.unknown_finish
        if not reason or (draft.begun and reason in self._usual_finishes):
            return
        if not (draft.begun and reason in trial.unknown_finishes):
            trial.unknown_finishes.add(reason)
            raise Transient(f"ended its reply for an unknown reason ({reason})", retries=2)
        self._usual_finishes.add(reason)
        words = f"Replies that end with {reason!r} count as whole from now on. They may not be."
        await listen(Notice(words, "warning"))

    def _priced(self, usage: Usage) -> Usage:
        return replace(usage, cost=cost(usage, self._served, self._choice.settings.price))

    def _as_in(self, trial: _Trial) -> Served:
        return replace(self._served, avoid=self._served.avoid | trial.avoid)

    def _body(self, request: Request, trial: _Trial) -> Json:
        if left_out := self._refused_images | trial.images:
            request = replace(request, messages=images.without(request.messages, left_out))
        return bodies.write(request, self.name, self._as_in(trial), self._choice.settings)

    def _retry(self, error: Transient, failures: int) -> tuple[float, str]:
        own = self._choice.settings.retries
        retries = error.retries if own is None else own
        what = f"The model server at {self._choice.server.host} {error}."
        if failures > retries:
            tried = f" Tried {failures} times." if retries else ""
            raise ModelError(what + tried, error.cure) from None
        wait = min(0.5 * 2 ** min(failures - 1, 6), 30) * random.uniform(0.75, 1)
        wait = wait if error.wait is None else error.wait
        return wait, f"{what} Retrying in {wait:.1f} s ({failures} of {retries})."

    def _remedy(self, error: Rejected, request: Request, trial: _Trial, sent: Json) -> Remedy:
        """Find a change that the error points at, and that alters the request.

        Raises the error if there is none.
        """
        model = self._as_in(trial)
        api = bodies.api_for(model)
        effort = usable_effort(
            request.reasoning or self._choice.settings.reasoning, api, model.avoid
        )
        shown = self._shown_images(request)
        for remedy in remedies(error, api, effort, shown, self._accepted_images):
            if remedy not in trial.tried and self._body(request, trial.with_remedy(remedy)) != sent:
                return remedy
        if isinstance(error, TooManyBytes):  # With no image left, it is the text that is too long.
            raise ContextOverflow(str(error))
        raise error

    def _fits_with_lower_limit(
        self, error: ContextOverflow, request: Request, trial: _Trial, sent: Json
    ) -> bool:
        """Whether only the room kept for the reply was too much. Compacting would not cure that."""
        fits = request_tokens(request) + self.info.max_output <= self.info.window
        return bool(fits and COUNTS_REPLY.search(str(error)) and self._body(request, trial) != sent)

    def _shown_images(self, request: Request) -> list[images.ImageKey]:
        return [key for key in images.keys(request.messages) if key not in self._refused_images]

    def _learn_from(self, trial: _Trial, request: Request) -> None:
        info = replace(self.info, images=self.info.images and "images" not in trial.avoid)
        self._served = replace(self._as_in(trial), info=info)
        self._refused_images |= trial.images
        self._accepted_images = frozenset(self._shown_images(request)) or self._accepted_images

    def _learn_window(self, window: int | None) -> None:
        if window and window < self.info.window:
            output = min(self.info.max_output, window // 4)
            info = replace(self.info, window=window, window_source="the server", max_output=output)
            limit = self._served.limit and output
            self._served = replace(self._served, info=info, limit=limit)


def _unmetered(_: Usage) -> None:
    pass
