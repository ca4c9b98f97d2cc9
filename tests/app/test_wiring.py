"""The order in which the parts of a session run. Behaviour depends on it."""

from functools import partial

import pytest

from acp_server.app.host import open_host
from acp_server.config.loading import Flags
from acp_server.core.agents import WORKER
from acp_server.features.subagents.child import assemble

MAIN = {
    "before_prompt": "Safety.refresh",
    "before_trust": "Extensions.reload",
    "before_turn": (
        "safety.before_turn Extensions.settle extensions.offer_agents Skills.open_folders "
        "Mcp.prepare TurnHooks.start language_servers._look verdict.begin undo.start_pruning"
    ),
    "on_prompt": (
        "TurnHooks.on_prompt memory.on_prompt Instructions.on_prompt Skills.prepare "
        "PromptCommands.expand PromptCommands.expand"
    ),
    "before_step": (
        "TurnHooks.obey_stop Mcp.offer_tools loops.watch_for_loops tasks.tell_news "
        "hosted.check_budget OutsideChanges.tell_model memory.before_step Compactor.make_room"
    ),
    "sections": "Memory.section Instructions.section Skills.section Mcp.section answer.section",
    "tools": (
        "read_file write_file edit_file list_files grep todo shell task apply_patch ask_user "
        "remember subagent skill web_fetch web_search outline find_definition find_references "
        "search_history find_tools"
    ),
    "shapers": "hosted._with_one_edit_tool hosted._with_picked_effort profiles.fit_profile",
    "guards": "Compactor.guard whole_reply.whole_reply ShorteningGuard Acting",
    "call_hooks": (
        "Safety EditGuard OutsideChanges Instructions CallHooks AddedErrors Recorder NoteTestRuns"
        " FindTools NoIgnoredArguments"
    ),
    "gates": (
        "plans.approve_plan TurnHooks.on_stop todos.open_todos ChecksGate answer.fitting_answer"
    ),
    "after_turn": "safety.after_turn outside_changes.store fix.suggest",
    "before_compaction": "TurnHooks.before_compaction",
    "summary_asks": "Memory.flush_request",
    "after_compaction": "memory.after_compaction TurnHooks.after_compaction",
    "carried": "tasks.still_running plans.approved_plan dialogue._decisions Skills.in_use",
}
SUBAGENT = MAIN | {
    "before_trust": "",
    "before_turn": (
        "child.limit_steps safety.before_turn extensions.offer_agents Skills.open_folders "
        "Mcp.prepare TurnHooks.start language_servers._look verdict.begin undo.start_pruning"
    ),
    "on_prompt": "TurnHooks.on_prompt memory.on_prompt Instructions.on_prompt Skills.prepare",
    "sections": (
        "Memory.section child.role Instructions.section Skills.section Mcp.section answer.section"
    ),
    "tools": (
        "read_file write_file edit_file list_files grep todo shell task apply_patch remember "
        "skill web_fetch web_search outline find_definition find_references search_history "
        "find_tools"
    ),
    "gates": "TurnHooks.on_stop todos.open_todos ChecksGate answer.fitting_answer",
    "carried": "tasks.still_running Skills.in_use",
}


class SilentFrontend:
    buffers = None

    async def emit(self, event):
        pass

    def copy(self, line):
        pass


def name(member):
    """A function's or method's name, or the class of any other object."""
    if isinstance(member, partial):
        return name(member.func)
    if isinstance(member, str):
        return member
    if owner := getattr(member, "__self__", None):
        return f"{type(owner).__name__}.{member.__name__}"
    if hasattr(member, "__name__"):
        return f"{member.__module__.rpartition('.')[2]}.{member.__name__}"
    return type(member).__name__


def order(session):
    lists = vars(session) | vars(session.parts)
    return {place: " ".join(map(name, lists[place])) for place in MAIN}


@pytest.fixture
async def session(project, monkeypatch):
    for variable, value in project.environment().items():
        monkeypatch.setenv(variable, value)
    async with open_host(Flags()) as host:
        session = await host.create(project.root, lambda _: SilentFrontend())
        await session.ready()
        yield session


async def test_the_order_in_a_main_session(session):
    assert order(session) == MAIN


async def test_the_order_in_a_subagents_session(session):
    journal = session.host.store.create(session.workspace.root, session.id)
    child = assemble(session, WORKER, journal, session.workspace, SilentFrontend())
    await session.tasks.start(child.live)
    await child.ready()

    assert order(child) == SUBAGENT
