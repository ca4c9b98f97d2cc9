"""Assembles a session from the features. Each tuple here runs in the order in which it is written.

It is imported in a thread once the session is open, so that opening waits for none of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from acp_server.agent.loop import run_loop
from acp_server.agent.turn import Turn
from acp_server.app.commands import help_command, picker
from acp_server.app.on_demand import OnDemand
from acp_server.core.agents import ATTEMPT
from acp_server.features import planning
from acp_server.features.briefing import Briefing
from acp_server.features.budget import Budget
from acp_server.features.compaction.commands import compaction_commands
from acp_server.features.compaction.compactor import Compactor
from acp_server.features.compaction.facts import NoteTestRuns
from acp_server.features.compaction.search_history import SearchHistory
from acp_server.features.compaction.window import WindowEstimate
from acp_server.features.editor_prompt import EditorPrompt
from acp_server.features.everyday import AddFolder, Clear, StatusCommand
from acp_server.features.fix.command import FixCommand
from acp_server.features.goal.command import Goals
from acp_server.features.guards.edits import EditGuard
from acp_server.features.guards.hidden_keys import HiddenKeyGuard
from acp_server.features.guards.loops import watch_for_loops
from acp_server.features.guards.shortening import ShorteningGuard
from acp_server.features.guards.whole_reply import whole_reply
from acp_server.features.hooks.calls import CallHooks
from acp_server.features.hooks.running import Hooks
from acp_server.features.hooks.turns import TurnHooks
from acp_server.features.inspection import Inspector
from acp_server.features.instructions import Instructions
from acp_server.features.language_servers.access import LanguageAccess
from acp_server.features.language_servers.diagnostics import AddedErrors
from acp_server.features.language_servers.navigation import FindDefinition, FindReferences
from acp_server.features.language_servers.servers import LanguageServers
from acp_server.features.led.leader import Leader
from acp_server.features.mcp.command import McpCommand
from acp_server.features.mcp.offering import Mcp
from acp_server.features.mcp.servers import McpServers
from acp_server.features.memory import Memory
from acp_server.features.model_options import ModelOptions
from acp_server.features.outside_changes import OutsideChanges
from acp_server.features.permissions.command import PermissionsCommand
from acp_server.features.permissions.launcher import SandboxLauncher
from acp_server.features.permissions.network import Network
from acp_server.features.permissions.rules import Rules
from acp_server.features.review.reviews import Reviews
from acp_server.features.shell.command import TasksCommand, show_task
from acp_server.features.shell.copies import TestsInCopy
from acp_server.features.shell.state import ShellState
from acp_server.features.shell.tasks import Tasks, TaskTool
from acp_server.features.shell.tool import Shell
from acp_server.features.shell.typed import TypedCommand
from acp_server.features.skills.offering import Skills
from acp_server.features.small_models.guard import CallRecovery
from acp_server.features.small_models.profiles import fit_profile
from acp_server.features.subagents.child import Child, ChildSetup
from acp_server.features.subagents.confinement import Confinement
from acp_server.features.subagents.delegation import Delegation
from acp_server.features.subagents.isolation import GuardOriginal, clean_up_after_crashes
from acp_server.features.subagents.tool import Subagent
from acp_server.features.undo.actions import Undoer
from acp_server.features.undo.calls import RecordCalls
from acp_server.features.undo.commands import UndoCommands
from acp_server.features.undo.recorder import Recorder
from acp_server.features.verdict import answer
from acp_server.features.verdict.checks import ChecksGate, RunChecks
from acp_server.features.verdict.commands import Verdicts
from acp_server.features.verdict.commits import NoteHead
from acp_server.features.web.fetch import WebFetch
from acp_server.features.web.search import WebSearch
from acp_server.journal.store import Store
from acp_server.policy.decisions import Policy
from acp_server.session.activity import Activity
from acp_server.session.asker import Asker
from acp_server.session.commands import Command, Commands, TurnCommand
from acp_server.session.extensions import ExtensionLoader, with_plugin_programs
from acp_server.session.options import Options
from acp_server.session.parts import SessionParts
from acp_server.session.session import Session
from acp_server.snapshots import Snapshots
from acp_server.snapshots.changes import ChangeLog
from acp_server.tools.apply_patch import ApplyPatch
from acp_server.tools.call import CallHook
from acp_server.tools.edit_file import EditFile
from acp_server.tools.find_tools import FindTools
from acp_server.tools.grep import Grep
from acp_server.tools.list_files import ListFiles
from acp_server.tools.outline import Outline
from acp_server.tools.permissions import Permissions
from acp_server.tools.read_file import ReadFile
from acp_server.tools.runtime import Launcher
from acp_server.tools.tool import Tool
from acp_server.tools.write_file import WriteFile
from acp_server.workspace.watcher import Watcher

Part = TypeVar("Part")


@dataclass(frozen=True)
class Surroundings:
    """What a session gets from the process and the editor."""

    store: Store
    watcher: Watcher
    editor_servers: Sequence[dict[str, Any]]  # MCP servers, as the editor gave them.


class Wiring:
    """One session's features. A subagent shares some of its parent's."""

    def __init__(
        self,
        session: Session,
        around: Surroundings,
        parent: "Wiring | None" = None,
        child: ChildSetup | None = None,
    ) -> None:
        self._session, self._around, self._parent = session, around, parent
        journal, user, workspace = session.journal, session.user, session.workspace
        project, mode, tasks = session.project, session.mode, session.tasks
        self.project = project
        journals = (journal, parent._session.journal) if parent else (journal,)
        agent = child.agent if child else None
        main = parent or self
        self._may_be_led = not agent or replace(agent, model=None) == ATTEMPT

        # Only these two change later, as MCP servers and skills come and go.
        self.tools: dict[str, Tool[Any]] = {}
        self.commands = Commands(user, lambda: self.extensions.reload_if_idle())

        self.rules = Rules(project, workspace.root, journals, mode, user)
        self.sandbox = SandboxLauncher(project, self.rules, mode, user)
        self.network = Network(self.rules, mode, user, tasks)
        workspace.scratch = self.sandbox.scratch
        self.confinement: Confinement | None = (
            Confinement(child, project, self.rules, main.policy, self.tools) if child else None
        )

        self.mcp_servers: McpServers = (
            parent.mcp_servers
            if parent
            else McpServers(project.root, tasks, project.environment, lambda: self.mcp.changed())
        )
        self.mcp = Mcp(self.mcp_servers, project, user, self.tools, self.commands, self._turn)
        self.skills = Skills(project, user, self.commands, agent, main.policy)
        self.extensions: ExtensionLoader = parent.extensions if parent else self._load_extensions()
        self.instructions = Instructions(project, workspace, user, self.extensions, self._turn)
        change_log = ChangeLog(journal, workspace, Snapshots(workspace.root))
        self.recorder: Recorder = Recorder(
            change_log,
            user,
            lambda: self.rules.book.directories,
            lambda: bool(self.shell_tasks.running),
        )
        self.hooks = Hooks(
            project,
            workspace,
            journals,
            user,
            tasks,
            mode,
            agent,
            self.mcp_servers,
            self._any_turn,
            self.recorder.watching_hooks,
        )
        self.turn_hooks: TurnHooks = TurnHooks(
            self.hooks, parent.turn_hooks.exports if parent else ""
        )

        same_files = parent and parent._session.workspace.root == workspace.root
        servers = (
            main.languages.servers
            if same_files
            else LanguageServers(workspace.root, tasks, user.warn_once)
        )
        self.languages: LanguageAccess = LanguageAccess(
            servers, project, user, tasks, mode, self.policy, self.sandbox
        )
        self.inspector = Inspector(
            project, self.extensions, self.mcp_servers, self.languages, self.rules
        )

        self.activity = Activity(user)
        self.delegation = Delegation(
            workspace, journal, user, tasks, self.activity, self.open_child
        )
        self.shell_tasks = Tasks(journal, tasks, partial(show_task, self.activity, user, journal))
        self.shell = Shell(self.shell_tasks, ShellState(journal, workspace.root), project, mode)
        self.outside = OutsideChanges(journal, around.watcher)
        self.memory = Memory(
            project, lambda: project.settings.memory and mode() != "plan" and not child
        )
        self.budget = Budget(journal, project, user, main._turn)
        self.model_options = ModelOptions(session.model, session.options)
        self.compactor: Compactor = Compactor(
            parent.compactor.gauge if parent else WindowEstimate()
        )
        self.briefing = Briefing(project, self.rules, journal, mode)
        self.tool_finder = FindTools()

        self.verdicts = Verdicts(change_log, tasks, mode)
        self.goals = Goals(journal, self.verdicts, self.commands)
        self.undoer = Undoer(change_log, user, self.recorder.catch_up)
        self.undo = UndoCommands(self.undoer, around.store, project, tasks)
        self.reviews = Reviews(change_log, self.undoer)
        self.snapshots = change_log.snapshots
        self.leader = Leader(self.snapshots, self.instructions.section, self.turn_hooks.on_stop)
        self.fix = FixCommand(change_log.snapshots, journal, user, mode)

    async def parts(self) -> SessionParts:
        """Say what runs when."""
        session, hooks, mcp, skills = self._session, self.turn_hooks, self.mcp, self.skills
        memory, main, confined = self.memory, self._in_main_session, self.confinement
        self.tools.update((tool.name, tool) for tool in self._tools())
        self.commands.add(*main(*self._commands()))
        if not self._parent:
            await self.recorder.recover()
        self.commands.add_defaults(*main(*self._default_commands()))
        return SessionParts(
            tools=self.tools,
            commands=self.commands,
            reviewer=self.reviews,
            permissions=Permissions(self.policy, self.rules.save),
            launcher=self._launcher(),
            selectors=(self.model_options.effort_selector,),
            model_wrappers=(self.compactor.gauge.narrowed,),
            background=(
                self.briefing.gather,
                self.sandbox.close_with_session,
                self.outside.close_with_session,
                self.recorder.close_with_session,
                *main(clean_up_after_crashes, self.extensions.keep_current),
            ),
            before_prompt=(self.rules.refresh,),
            before_turn=(
                *([session.options.reload_settings, confined.prepare] if confined else []),
                *main(self.extensions.ask_for_trust),
                self.rules.before_turn,
                *main(self.extensions.settle),
                skills.open_folders,
                *main(mcp.await_servers),
                mcp.register_tools,  # A resumed turn needs them before its first step.
                hooks.start,
                self.languages.look,
                self.verdicts.begin,
                self.undo.start_pruning,
            ),
            lead=partial(self.goals.lead, self.leader.lead if self._may_be_led else run_loop),
            on_prompt=(
                hooks.on_prompt,  # First: nothing is done for a prompt that a hook blocks.
                memory.on_prompt,
                self.instructions.on_prompt,
                skills.prepare,
                *main(skills.commands.expand, mcp.commands.expand),
            ),
            before_step=(
                hooks.obey_stop,
                self.briefing.before_step,
                mcp.offer_tools,
                watch_for_loops,  # Before compaction shortens the last step's results.
                self.shell_tasks.tell_news,
                self.network.tell_model,
                self.budget.check,
                self.outside.tell_model,
                memory.before_step,
                self.compactor.make_room,  # Last: it measures the request.
            ),
            sections=(
                self.briefing.section,
                self.rules.section,
                EditorPrompt((self._parent or self)._session.journal).section,
                memory.section,
                *([confined.role] if confined else []),
                self.instructions.section,
                skills.section,
                mcp.section,
                answer.section,
            ),
            shapers=(
                self.model_options.with_one_edit_tool,
                self.model_options.with_picked_effort,
                fit_profile,  # Last: it trims the request that the others have made.
            ),
            guards=(self.compactor.guard, whole_reply, ShorteningGuard(), CallRecovery()),
            call_hooks=(
                self.rules,
                self.sandbox,
                self.network,
                HiddenKeyGuard(),
                EditGuard(lambda: session.project.settings.guards, session.mode),
                self.outside,
                self.instructions,
                CallHooks(self.hooks),
                AddedErrors(self.languages.finder),
                self.verdicts.recorder,
                NoteHead(),
                TestsInCopy(self.snapshots),
                *self._isolation_guards(),
                RecordCalls(self.recorder, session.mode),
                NoteTestRuns(),
                self.tool_finder,
            ),
            gates=(
                # First, since the other gates would hold a plan's open todos against it.
                *main(partial(planning.approve_plan, pick=session.options.pick)),
                hooks.on_stop,
                planning.open_todos,
                ChecksGate(self.verdicts.turns),  # It sees the files as hooks have left them.
                answer.fitting_answer,
            ),
            judge=self.verdicts.judge,
            after_turn=(
                self.recorder.catch_up_after_turn,
                self.rules.after_turn,
                self.outside.after_turn,
                *main(self.reviews.after_turn),
                self.fix.suggest,
            ),
            before_compaction=(hooks.before_compaction,),
            summary_asks=(memory.flush_request,),
            after_compaction=(memory.after_compaction, hooks.after_compaction),
            carried=(
                self.shell_tasks.still_running,
                self.shell.carried,
                *main(planning.approved_plan, planning.users_answers, self.goals.carried),
                skills.in_use,
            ),
        )

    def policy(self) -> Policy:
        """What may be done now, by the mode, the rules and a subagent's limits."""
        return self.confinement.policy() if self.confinement else self.rules.policy()

    def _tools(self) -> tuple[Tool[Any], ...]:
        session, main, finder = self._session, self._in_main_session, self.languages.finder
        journal, project = session.journal, session.project
        return (
            ReadFile(),
            WriteFile(),
            EditFile(),
            ListFiles(),
            Grep(),
            planning.SetTodos(),
            self.shell,
            TaskTool(self.shell_tasks),
            RunChecks(self.verdicts.turns, lambda: project.settings),
            ApplyPatch(self.model_options.writes_patches),
            *main(planning.AskUser()),
            self.memory,
            *main(Subagent(project, self.rules, self.delegation)),
            self.skills.tool,
            WebFetch(lambda: project.settings.web, self.policy),
            WebSearch(lambda: project.settings.web),
            Outline(),
            FindDefinition(finder),
            FindReferences(finder),
            SearchHistory(journal),
            self.tool_finder,
        )

    def _commands(self) -> tuple[Command | TurnCommand, ...]:
        session, project, options = self._session, self._session.project, self._session.options
        return (
            help_command(self.commands),
            *(picker(options, option) for option in ("mode", "model", "reasoning")),
            PermissionsCommand(self.rules, project, session.workspace, options).command(),
            TasksCommand(self.shell_tasks, self.activity).command(),
            TypedCommand(self.shell).command(),
            McpCommand(self.mcp_servers, project, session.user, self.extensions).command(),
            self.budget.command(),
            self.memory.command(),
            self.languages.command(),
            self.inspector.command(),
            self.fix.command(),
            *self.verdicts.commands(),
            self.reviews.command(),
            *self.undo.commands(),
            *compaction_commands(self.compactor, session.preview_turn),
        )

    def _isolation_guards(self) -> tuple[CallHook, ...]:
        isolated = self._parent and self.confinement and self.confinement.setup.trial
        return (GuardOriginal(self._parent.recorder),) if self._parent and isolated else ()

    def _default_commands(self) -> tuple[Command | TurnCommand, ...]:
        """The commands whose names people also give to commands of their own, which then win."""
        session, journal, change_log = self._session, self._session.journal, self.undoer.change_log
        return (
            Clear(self.undoer, self._around.store, self.turn_hooks.after_clear).command(),
            StatusCommand(journal, session.options, self.rules, [self.goals.status]).command(),
            self.budget.command("cost"),
            AddFolder(journal, self.rules).command(),
            self.goals.command(),
            *OnDemand(self.delegation, change_log, self.rules, self.verdicts.verifier).commands(),
        )

    def _launcher(self) -> Launcher:
        launch = with_plugin_programs(self.sandbox.launch, self._session.project)
        launch = self.turn_hooks.with_exports(launch)
        return self.confinement.in_copy(launch) if self.confinement else launch

    def _load_extensions(self) -> ExtensionLoader:
        session, around = self._session, self._around
        return ExtensionLoader(
            session.project,
            session.user,
            session.options,
            self.policy,
            lambda: session.running,
            around.watcher,
            around.editor_servers,
            on_change=(self.skills.offer_commands, self.mcp.start_servers),
        )

    def open_child(self, setup: ChildSetup) -> Child:
        """Make a subagent's session, which starts none of its own."""
        parent, journal = self._session, setup.journal
        user = Asker(setup.frontend, journal, parent.user)
        project = parent.project.for_subagent(journal)
        model = parent.model.for_subagent(project, journal, user)
        limits = (setup.agent.mode or "full", parent.mode)
        options = Options(journal, user, project, model, limits)
        session = Session(journal, user, setup.workspace, project, options, model)
        return Child(session, lambda: Wiring(session, self._around, self, setup).parts())

    def _in_main_session(self, *parts: Part) -> tuple[Part, ...]:
        return () if self._parent else parts

    def _turn(self) -> Turn | None:
        running = self._session.running
        return running.turn if running else None

    def _any_turn(self) -> Turn:
        return self._turn() or self._session.new_turn()
