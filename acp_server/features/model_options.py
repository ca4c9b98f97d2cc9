"""What strong, paid models call for: their own edit tool, a reasoning effort, and a budget."""

import re
from functools import partial
from typing import get_args

from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.app.commands import picker
from acp_server.config.models import Effort
from acp_server.core.events import Choice, CommandInfo, Selector
from acp_server.core.model import Request
from acp_server.features.budget import keep_budget, usage_report
from acp_server.session.commands import Command
from acp_server.session.session import Session
from acp_server.tools.apply_patch import ApplyPatch

TRAINED_ON_PATCHES = re.compile(r"\bgpt-(4\.1|[5-9]|[1-9]\d(?!-turbo))|codex")
DEFAULT = "default"


def install(session: Session) -> None:
    async def report(_: str) -> str:
        return usage_report(session.journal, session.settings.budget)

    async def check_budget(turn: Turn) -> None:
        payer = session.parent or session  # A subagent spends from its parent's budget.
        await keep_budget(payer.turn or turn, payer.warn_once)

    session.parts.add_tools(ApplyPatch(partial(_writes_patches, session)))
    session.parts.shapers += [_with_one_edit_tool, _with_picked_effort]
    session.parts.before_step.append(check_budget)
    session.options.sources.append(partial(_effort_selector, session))
    session.commands.add(picker(session, "reasoning"))
    session.commands.add(Command(CommandInfo("usage", "Show tokens and cost"), report))


def _writes_patches(session: Session) -> bool:
    choice = session.model.choice()
    if choice and choice.settings.apply_patch is not None:
        return choice.settings.apply_patch
    return bool(choice and TRAINED_ON_PATCHES.search(choice.name))


def _with_one_edit_tool(turn: Turn, request: Request) -> Request:
    if turn.small_window or all(tool.name != ApplyPatch.name for tool in request.tools):
        return request
    kept = (tool for tool in request.tools if tool.name not in ("edit_file", "write_file"))
    return replace(request, tools=tuple(kept))


def _with_picked_effort(turn: Turn, request: Request) -> Request:
    effort = turn.history.picked.get("reasoning", DEFAULT)
    return request if effort == DEFAULT else replace(request, reasoning=effort)


def _effort_selector(session: Session) -> Selector:
    choices = (Choice(DEFAULT, "The model's own setting"), *map(Choice, get_args(Effort)))
    current = session.options.picked("reasoning") or DEFAULT
    return Selector("reasoning", "Reasoning", "thought_level", current, choices)
