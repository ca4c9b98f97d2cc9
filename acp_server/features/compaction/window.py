"""Estimates the size of a model's context window, and how its server counts tokens."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from acp_server.core.messages import AssistantMessage, Data
from acp_server.core.model import Listener, Meter, Model, ModelInfo, Request
from acp_server.core.tokens import request_tokens

SMALLEST_WINDOW = 1024
LARGEST_SCALE = 4.0


class Room(Data):
    """How many tokens the conversation may take, by our estimate."""

    usual: int  # Leaves room for a whole reply.
    utmost: int  # Leaves half of that. Only the newest exchange may reach so far.


@dataclass
class WindowEstimate:
    """Tracks each model's real window and corrects our token estimates.

    It is not stored, because a server may be given a larger window later.
    """

    windows: dict[str, int] = field(default_factory=dict)  # Lowered ones, by model.
    scales: dict[str, float] = field(default_factory=dict)  # The server's count over our estimate.

    def scale(self, model: Model) -> float:
        return self.scales.get(model.name, 1.0)

    def room(self, model: Model, request: Request) -> Room:
        window, scale = model.info.window, self.scale(model)
        reply = min(model.info.max_output, window // 4)
        fixed = request_tokens(replace(request, messages=()))
        # If the prompt alone fills the window, the server has the last word.
        usual = max((window - reply) / scale - fixed, window / scale / 6)
        return Room(int(usual), int(usual + reply / scale / 2))

    def counted(self, model: Model, request: Request, reply: AssistantMessage) -> None:
        if reply.usage.input:
            scale = reply.usage.input / request_tokens(request)
            # A count that proved too low once may do so again, so the scale falls only slowly.
            self.scales[model.name] = min(max(scale, self.scale(model) * 0.98, 1.0), LARGEST_SCALE)

    def overflowed(self, model: Model, request: Request, stated: int | None, times: int) -> None:
        """Adjust the estimates after an overflow, so that this request counts as too large."""
        estimate, window = request_tokens(request), model.info.window
        if stated:
            window = min(window, stated)
            scale = max(self.scale(model) * (1.3 if times > 1 else 1), window / estimate)
            self.scales[model.name] = min(scale, LARGEST_SCALE)
        else:
            held = min(window, int(estimate * self.scale(model)))
            window = max(int(held * (0.6 if times > 1 else 0.9)), SMALLEST_WINDOW)
        self.windows[model.name] = window

    async def narrowed(self, model: Model) -> Model:
        window = self.windows.get(model.name)
        return _Narrowed(model, window) if window and window < model.info.window else model


@dataclass(frozen=True)
class _Narrowed:
    model: Model
    window: int

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def info(self) -> ModelInfo:
        info = self.model.info
        output = min(info.max_output, self.window // 4)
        source = "a request that did not fit"
        return replace(info, window=self.window, window_source=source, max_output=output)

    async def reply(
        self, request: Request, listen: Listener, meter: Meter | None = None
    ) -> AssistantMessage:
        return await self.model.reply(request, listen, meter)
