"""Fits requests to strong hosted models: the edit tool they were trained on, and their effort."""

from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.config.models import Effort
from acp_server.core.events import Choice, Selector
from acp_server.core.model import Request
from acp_server.core.patterns import lazy_pattern
from acp_server.session.model_choice import SessionModel
from acp_server.session.options import Options
from acp_server.tools.apply_patch import ApplyPatch

TRAINED_ON_PATCHES = lazy_pattern(r"\bgpt-(4\.1|[5-9]|[1-9]\d(?!-turbo))|codex")
DEFAULT = "default"


@dataclass
class ModelOptions:
    """Offers the reasoning selector, and shapes each request for the chosen model."""

    model: SessionModel
    options: Options

    def writes_patches(self) -> bool:
        choice = self.model.choice()
        if choice and choice.settings.apply_patch is not None:
            return choice.settings.apply_patch
        return bool(choice and TRAINED_ON_PATCHES.search(choice.name))

    def with_one_edit_tool(self, turn: Turn, request: Request) -> Request:
        if turn.small_window or all(tool.name != ApplyPatch.name for tool in request.tools):
            return request
        kept = (tool for tool in request.tools if tool.name not in ("edit_file", "write_file"))
        return replace(request, tools=tuple(kept))

    def with_picked_effort(self, turn: Turn, request: Request) -> Request:
        effort = self._effort()
        return request if effort == DEFAULT else replace(request, reasoning=effort)

    def effort_selector(self) -> Selector:
        choices = (Choice(DEFAULT, "The model's own setting"), *map(Choice, get_args(Effort)))
        return Selector("reasoning", "Reasoning", "thought_level", self._effort(), choices)

    def _effort(self) -> str:
        return self.options.picked("reasoning") or DEFAULT
