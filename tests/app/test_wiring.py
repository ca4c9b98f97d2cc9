"""The order in which the parts of a session run. Behaviour depends on it."""

from functools import partial

import pytest

from acp_server.app.host import open_host
from acp_server.config.loading import Flags
from acp_server.core.agents import WORKER
from acp_server.features.subagents.child import ChildSetup

MAIN = {
    "before_prompt": "Rules.refresh",
    "before_turn": (
        "ExtensionLoader.ask_for_trust Rules.before_turn ExtensionLoader.settle "
        "Skills.open_folders Mcp.await_servers Mcp.register_tools TurnHooks.start "
        "LanguageAccess.look Verdicts.begin UndoCommands.start_pruning"
    ),
    "on_prompt": (
        "TurnHooks.on_prompt Memory.on_prompt Instructions.on_prompt Skills.prepare "
        "PromptCommands.expand PromptCommands.expand"
    ),
    "before_step": (
        "TurnHooks.obey_stop Briefing.before_step "
        "Mcp.offer_tools loops.watch_for_loops Tasks.tell_news "
        "Network.tell_model "
        "Budget.check OutsideChanges.tell_model Memory.before_step Compactor.make_room"
    ),
    "sections": (
        "Briefing.section "
        "Rules.section EditorPrompt.section "
        "Memory.section Instructions.section Skills.section Mcp.section "
        "answer.section"
    ),
    "tools": (
        "read_file write_file edit_file list_files grep todo shell task run_checks apply_patch "
        "ask_user "
        "remember subagent skill web_fetch web_search outline find_definition find_references "
        "search_history find_tools"
    ),
    "shapers": (
        "ModelOptions.with_one_edit_tool ModelOptions.with_picked_effort profiles.fit_profile"
    ),
    "guards": "Compactor.guard whole_reply.whole_reply ShorteningGuard CallRecovery",
    "call_hooks": (
        "Rules SandboxLauncher Network "
        "HiddenKeyGuard EditGuard OutsideChanges Instructions CallHooks AddedErrors "
        "CommandWatch NoteHead TestsInCopy RecordCalls NoteTestRuns FindTools"
    ),
    "gates": (
        "planning.approve_plan TurnHooks.on_stop planning.open_todos ChecksGate "
        "answer.fitting_answer"
    ),
    "after_turn": (
        "Recorder.catch_up_after_turn Rules.after_turn OutsideChanges.after_turn "
        "Reviews.after_turn FixCommand.suggest"
    ),
    "before_compaction": "TurnHooks.before_compaction",
    "summary_asks": "Memory.flush_request",
    "after_compaction": "Memory.after_compaction TurnHooks.after_compaction",
    "carried": (
        "Tasks.still_running Shell.carried planning.approved_plan planning.users_answers "
        "Goals.carried Skills.in_use"
    ),
}
SUBAGENT = MAIN | {
    "before_turn": (
        "Options.reload_settings Confinement.prepare Rules.before_turn Skills.open_folders "
        "Mcp.register_tools TurnHooks.start LanguageAccess.look Verdicts.begin "
        "UndoCommands.start_pruning"
    ),
    "on_prompt": "TurnHooks.on_prompt Memory.on_prompt Instructions.on_prompt Skills.prepare",
    "sections": (
        "Briefing.section "
        "Rules.section EditorPrompt.section "
        "Memory.section Confinement.role Instructions.section Skills.section "
        "Mcp.section answer.section"
    ),
    "tools": (
        "read_file write_file edit_file list_files grep todo shell task run_checks apply_patch "
        "remember "
        "skill web_fetch web_search outline find_definition find_references search_history "
        "find_tools"
    ),
    "gates": "TurnHooks.on_stop planning.open_todos ChecksGate answer.fitting_answer",
    "after_turn": MAIN["after_turn"].replace("Reviews.after_turn ", ""),
    "carried": "Tasks.still_running Shell.carried Skills.in_use",
}


class SilentFrontend:
    buffers = None

    async def emit(self, event):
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


def order(parts):
    return {place: " ".join(map(name, getattr(parts, place))) for place in MAIN}


@pytest.fixture
async def host(project, monkeypatch):
    for variable, value in project.environment().items():
        monkeypatch.setenv(variable, value)
    async with open_host(Flags()) as host:
        yield host


@pytest.fixture
async def session(host, project):
    session = await host.create(project.root, lambda _: SilentFrontend())
    await session.ready()
    return session


async def test_the_order_in_a_main_session(session):
    assert order(session.parts) == MAIN


async def test_the_order_in_a_subagents_session(host, session):
    journal = host.store.create(session.workspace.root, session.id)
    setup = ChildSetup(WORKER, journal, SilentFrontend(), session.workspace, None)
    child = (await host.features(session)).open_child(setup)
    await session.tasks.start(child.session.live, child.wire)
    await child.session.ready()

    assert order(child.session.parts) == SUBAGENT
