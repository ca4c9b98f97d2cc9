"""Describes what is measured, and gets its model loaded and warmed up."""

from typing import Any

import anyio
from anyio.abc import TaskGroup
from msgspec import field
from msgspec.structs import replace

from acp_server.config.loading import Flags, load_settings
from acp_server.config.settings import Settings
from acp_server.core.errors import UsageError
from acp_server.core.events import Event
from acp_server.core.messages import Data, Text, UserMessage
from acp_server.core.model import Model, ModelInfo, Request
from acp_server.core.questions import Answer, Question
from acp_server.evaluation.results import short_hash
from acp_server.models.choice import ModelChoice, configured_model
from acp_server.models.local.engine import Engine
from acp_server.models.pool import ModelPool

# These go to the model, whichever agent is in front of it.
SAMPLING = ("max_output", "temperature", "top_p", "reasoning")


class Contestant(Data):
    """What is measured: one agent, with one model and one set of settings."""

    label: str
    connection: dict[str, Any] = field(default_factory=dict)  # `model`, `base_url` and the like.
    settings: dict[str, Any] = field(default_factory=dict)  # For our agent, and `SAMPLING`.
    agent: tuple[str, ...] = ()  # Another agent's command.
    attempts: int = 1  # Above 1, each task is run with `/attempts`.


class Ready(Data):
    """A model that is loaded and has answered a first request."""

    choice: ModelChoice
    info: ModelInfo


class Models:
    """Starts and warms up each model once, so that no run's time includes its loading."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._engine = Engine(tasks)
        self._ready: dict[str, Ready | None] = {}
        self._lock = anyio.Lock()

    async def ready(self, subject: Contestant) -> Ready | None:
        """Returns the subject's model, ready to use, or None if another agent brings its own."""
        key = short_hash(subject)
        async with self._lock:
            if key not in self._ready:
                self._ready[key] = await self._warm_up(subject)
        return self._ready[key]

    async def _warm_up(self, subject: Contestant) -> Ready | None:
        settings, choice = chosen(subject)
        if not choice:
            return None
        if choice.needs_engine:
            choice = await self._engine.serve(choice, _Nobody(), settings.local_threads)
        pool = ModelPool()
        try:
            model = await pool.open(choice)
            await ask(model, "Say OK.", "warm-up", max_output=16)
        finally:
            await pool.aclose()
        return Ready(replace(choice, id=model.name.removeprefix(choice.prefix)), model.info)


def chosen(subject: Contestant) -> tuple[Settings, ModelChoice | None]:
    settings = load_settings(None, Flags(subject.connection)).settings
    choice = configured_model(settings)
    if not choice and not subject.agent:
        raise UsageError("Name the model to measure, with --model.")
    sampling = {name: value for name, value in subject.settings.items() if name in SAMPLING}
    return settings, choice and replace(choice, settings=replace(choice.settings, **sampling))


async def ask(model: Model, prompt: str, purpose: str, max_output: int | None = None) -> str:
    async def ignore(_: object) -> None:
        pass

    message = UserMessage((Text(prompt),))
    request = Request("", (message,), purpose=purpose, max_output=max_output)
    return (await model.reply(request, ignore)).text


class _Nobody:
    """Stands in for the user, and refuses when asked whether to download a model."""

    async def emit(self, event: Event) -> None:
        pass

    async def ask(self, question: Question) -> Answer:
        raise UsageError(
            f"{question.about.title}: `eval` does not download models. "
            "Run `acp-agent demo` with the same --model first."
        )
