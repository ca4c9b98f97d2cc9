"""Tests a model with a few small requests."""

from collections.abc import AsyncIterator
from time import monotonic

from msgspec.structs import replace

from acp_server.cli.checkup.findings import CheckupResult
from acp_server.core.errors import AgentError, ToolsUnsupported
from acp_server.core.frontend import User
from acp_server.core.messages import Text, UserMessage
from acp_server.core.model import Delta, Model, ModelInfo, Request, ToolSpec
from acp_server.models.choice import ModelChoice
from acp_server.models.local.engine import gpus
from acp_server.session.model_choice import ModelServers

STALL_TIMEOUT = 180  # Seconds of silence, in which a server may be loading the model.
SMALL_WINDOW = 8_000
SLOW = 5  # Tokens a second.
_READ_FILE = ToolSpec(
    "read_file",
    "Read a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
_GPU_BUILD = (
    "If this machine has one, install xllamacpp's CUDA, ROCm or Vulkan build into acp-agent's "
    "environment. The commands are at https://github.com/xorbitsai/xllamacpp#installation"
)
_IN_TEXT = "The agent also reads calls that are written as text, and `acp-agent fix` needs none."


async def reach(
    servers: ModelServers, choice: ModelChoice, user: User, threads: int | None
) -> Model:
    """Open the model and wait for one reply, so that it is loaded. Raises if that fails."""
    own = replace(choice.settings, retries=0, stall_timeout=STALL_TIMEOUT)
    choice = replace(choice, settings=own)
    if choice.needs_engine:
        choice = await servers.engine.serve(choice, user, threads)
    model = await servers.pool.open(choice)
    await model.reply(_request("Say OK.", 16), _ignore)
    return model


def answers(model: Model, choice: ModelChoice) -> CheckupResult:
    place = "in the built-in engine" if choice.needs_engine else f"at {choice.server.host}"
    return CheckupResult("model", "ok", f"{model.name} answers, {place}.")


async def gpu() -> CheckupResult:
    """Say whether the built-in engine has a GPU, and how to get a build that does."""
    if names := await gpus():
        return CheckupResult("gpu", "ok", f"The built-in engine uses {', '.join(names)}.")
    detail = "The built-in engine uses no GPU."
    return CheckupResult("gpu", "warning", detail, _GPU_BUILD)


def failure(error: Exception) -> CheckupResult:
    """Why the model did not answer, and what to do about it."""
    cause, cure = (error.cause, error.cure) if isinstance(error, AgentError) else (str(error), "")
    cure = cure.replace(", then send your message again", "")
    return CheckupResult("model", "failed", cause, cure or "Run `acp-agent setup`.")


async def abilities(model: Model) -> AsyncIterator[CheckupResult]:
    yield window(model.info)
    for name, check in (("tool calls", tool_calls), ("speed", speed)):
        try:
            yield await check(model)
        except AgentError as error:
            yield CheckupResult(name, "failed", str(error), "See the server's log, and try again.")


def window(info: ModelInfo) -> CheckupResult:
    detail = f"{info.window:,} tokens ({info.window_source})."
    cure = ""
    if info.window_source == "assumed":
        cure = (
            "The server does not report it, and none is published under this model's name. "
            "Set `context_window` to the size that it uses."
        )
    elif info.window < SMALL_WINDOW:
        cure = "Long tasks will be summarised often. Start the server with a larger context."
    return CheckupResult("context window", "warning" if cure else "ok", detail, cure, info.window)


async def tool_calls(model: Model) -> CheckupResult:
    request = _request("Read the file notes.txt. Use the tool.", 256)
    try:
        reply = await model.reply(replace(request, tools=(_READ_FILE,)), _ignore)
    except ToolsUnsupported:
        cure = f"{_IN_TEXT} For real calls, pick a model that was trained for tools."
        return CheckupResult(
            "tool calls", "warning", "The server does not support tools for this model.", cure
        )
    if any(call.name == "read_file" and "notes.txt" in call.arguments for call in reply.calls):
        return CheckupResult("tool calls", "ok", "The model called a test tool correctly.")
    cure = f'Try `tool_format = "text"`, or a larger model. {_IN_TEXT}'
    return CheckupResult(
        "tool calls", "warning", "The model did not call a test tool as asked.", cure
    )


async def speed(model: Model) -> CheckupResult:
    """Measure tokens a second from a reply's first piece, so that loading and queueing do not
    count.
    """
    times: list[float] = []

    async def note_time(piece: object) -> None:
        if isinstance(piece, Delta) and piece.kind != "progress":
            times.append(monotonic())

    began = monotonic()
    reply = await model.reply(_request("Write a story of 100 words.", 64), note_time)
    tokens = reply.usage.output or len(times)
    if len(times) < 4 or times[-1] == times[0]:
        return CheckupResult("speed", "ok", "Not measured: the reply came in too few pieces.")
    rate = tokens * (len(times) - 1) / len(times) / (times[-1] - times[0])
    detail = f"{rate:,.1f} tokens a second; the first came after {times[0] - began:.1f} s."
    cure = "Try a smaller or more quantised model, or a GPU." if rate < SLOW else ""
    return CheckupResult("speed", "warning" if cure else "ok", detail, cure, round(rate, 1))


def _request(words: str, limit: int) -> Request:
    message = UserMessage((Text(words),))
    system = "You are a helpful assistant."
    return Request(system, (message,), purpose="check", max_output=limit, reasoning="none")


async def _ignore(_: object) -> None:
    """Discard a streamed piece: only the whole reply matters."""
