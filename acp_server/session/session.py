"""A session: one conversation in one workspace, and all that a feature can add to it."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import anyio
from anyio.abc import TaskGroup, TaskStatus

from acp_server.agent.turn import Parts, Turn
from acp_server.config.loading import load_settings, project_wants
from acp_server.config.settings import Settings
from acp_server.core.agents import BUILT_IN, AgentDefinition
from acp_server.core.effects import Mode
from acp_server.core.errors import AgentError, Parked
from acp_server.core.events import Choice, CommandsShown, Notice, Selector
from acp_server.core.frontend import Frontend
from acp_server.core.messages import UserMessage
from acp_server.core.questions import Answer
from acp_server.core.turns import Ending, Goal
from acp_server.journal.history import History
from acp_server.journal.journal import Journal
from acp_server.models.keys import secret_variables
from acp_server.policy.decisions import Policy
from acp_server.policy.modes import MODES, stricter
from acp_server.processes.running import Launch, command_environment, shell_launch
from acp_server.session import features
from acp_server.session.activity import Activity
from acp_server.session.asker import Asker
from acp_server.session.commands import Commands
from acp_server.session.model_choice import SessionModel
from acp_server.session.options import Options
from acp_server.session.prompts import Prompts
from acp_server.session.trust import Trust
from acp_server.session.turns import RunningTurn
from acp_server.tools.call import Call
from acp_server.tools.permissions import Permissions
from acp_server.tools.runtime import Launcher, ToolRuntime
from acp_server.workspace.watcher import Subscription
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.app.host import Host

log = logging.getLogger(__name__)

Shared = TypeVar("Shared")


class Session:
    tasks: TaskGroup  # Cancelled when the session closes.
    policy: Callable[[], Policy]  # Set by the safety feature.

    def __init__(
        self,
        host: "Host",
        journal: Journal,
        frontend: Frontend,
        workspace: Workspace,
        settings: Settings,
        mcp_servers: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.id = journal.header.id
        self.host = host
        self.journal = journal
        self.frontend = frontend
        self.workspace = workspace
        self.settings = settings
        self.mcp_servers = mcp_servers  # As the editor gave them.
        self.user = Asker(frontend, journal)
        self.activity = Activity(frontend)
        self.running: RunningTurn | None = None
        self.turn: Turn | None = None
        # Of a subagent's session; set before its features are installed.
        self.parent: Session | None = None
        self.agent: AgentDefinition | None = None

        # What features add to or replace.
        self.parts = Parts()
        self.commands = Commands()
        self.trust = Trust(self)
        self.agents = {agent.name: agent for agent in BUILT_IN}
        self.options = Options(journal, frontend)
        self.model = SessionModel(self)
        self.readable: list[Path] = [journal.folder.resolve() / "output"]
        self.variables: dict[str, str] = {}  # Added to `environment`.
        self.permissions = Permissions(lambda: self.policy())
        self.launcher: Launcher = self._plain_launch
        self.before_prompt: list[Callable[[], None]] = []  # Before its attachments are read.
        self.before_trust: list[Callable[[], Awaitable[None]]] = []  # To find what is wanted.
        self.before_turn: list[Callable[[], Awaitable[None]]] = []  # Also before a resumed one.
        self.after_turn: list[Callable[[Ending], Awaitable[None]]] = []  # Cannot be cancelled.

        self.options.sources += [self._mode_selector, self.model.selector]
        self.trust.sources.append(lambda: project_wants(workspace.root))
        self._prompts = Prompts(self)
        self._subscriptions: list[Subscription] = []
        self._shared: dict[type, Any] = {}
        self._warned: set[str] = set()
        self._installed = anyio.Event()
        self._broken: Exception | None = None
        self._closed = anyio.Event()

    @property
    def history(self) -> History:
        return self.journal.history

    @property
    def project(self) -> Path:
        """Whose settings and trust count. An isolated subagent's workspace is only a copy."""
        return self.parent.project if self.parent else self.workspace.root

    @property
    def lineage(self) -> list["Session"]:
        """This session, and so on up to the one that the user deals with."""
        return [self, *(self.parent.lineage if self.parent else ())]

    def environment(self) -> dict[str, str]:
        """For whatever the session starts: commands, hooks and servers."""
        return command_environment(secret_variables(self.settings), self.lineage[-1].variables)

    def shared(self, kind: type[Shared], make: Callable[[], Shared]) -> Shared:
        """The session's one object of this kind, for features and subagents that share it."""
        if kind not in self._shared:
            self._shared[kind] = make()
        return cast(Shared, self._shared[kind])

    def mode(self) -> Mode:
        turn = self.history.turn
        mode = "plan" if turn.running and turn.goal.read_only else self._picked_mode()
        return stricter(mode, self.parent.mode()) if self.parent else mode

    async def prompt(self, message: UserMessage, goal: Goal | None = None) -> Ending:
        return await self._prompts.send(message, goal or Goal())

    async def resume(self, answer: Answer | None = None) -> Ending:
        return await self._prompts.resume(answer)

    def cancel(self) -> None:
        self._prompts.cancel()
        if self.running:
            self.running.stop()

    async def stop(self) -> None:
        """Cancel, and wait for the turn's verdict."""
        self.cancel()
        if self.running:
            await self.running.ending()

    async def live(self, *, task_status: TaskStatus[None]) -> None:
        """Own the session's tasks until it is closed."""
        try:
            async with anyio.create_task_group() as self.tasks:
                task_status.started()
                await self._install_features()
                await anyio.sleep_forever()
        except Exception as error:
            log.exception("A task of session %s failed", self.id)
            self._broken = error
        finally:
            for subscription in self._subscriptions:
                subscription.close()
            self.journal.close()
            self._installed.set()
            self._closed.set()

    async def ready(self) -> None:
        """Features are imported after the session has opened, to keep them out of that wait."""
        await self._installed.wait()
        if self._closed.is_set():
            why = f" after a bug of ours ({self._broken!r})" if self._broken else ""
            raise AgentError(f"This session has closed{why}. Load it again.")

    async def close(self, park: str | None = None) -> None:
        """With `park` as the reason, an open question stays to be answered later."""
        if park and self.running and self.user.asking:
            self.running.stop(Parked(self.user.asking, park))
        await self.stop()
        self.tasks.cancel_scope.cancel()
        await self._closed.wait()

    async def prepare_trust(self) -> None:
        """Ask about whatever the project newly wants, and take up the settings that then hold."""
        for look in self.before_trust:
            await look()
        await self.trust.settle()
        await self.reload_settings()

    async def reload_settings(self) -> None:
        loaded = load_settings(self.project, self.host.flags, self.trust.grants)
        mode, self.settings = self._picked_mode(), loaded.settings
        if self._picked_mode() != mode:  # As when the project has just been trusted.
            await self.options.show()
        for warning in loaded.warnings:
            await self.warn_once(warning)

    def watch(self, on_change: Callable[[set[Path]], None]) -> Subscription:
        """Add paths to the result, to hear of their changes until the session closes."""
        self._subscriptions.append(self.host.watcher.subscribe(on_change))
        return self._subscriptions[-1]

    async def warn_once(self, text: str) -> None:
        if self.parent:
            await self.parent.warn_once(text)
        elif text not in self._warned:
            self._warned.add(text)
            await self.user.emit(Notice(text, "warning"))

    async def show_commands(self) -> None:
        await self.user.emit(CommandsShown(self.commands.listing()))

    def new_turn(self) -> Turn:
        parts, journal, user = self.parts, self.journal, self.user
        tools = ToolRuntime(
            parts.tools,
            parts.call_hooks,
            self.permissions,
            self.launcher,
            self.workspace,
            journal,
            user,
        )
        return Turn(
            journal, user, self.workspace, self.settings, parts, tools, self.mode, self.model.open
        )

    async def preview_turn(self) -> Turn:
        """For a slash command that needs the model or the prompt, whether or not a turn runs."""
        turn = self.new_turn()
        await turn.connect()
        return turn

    async def _install_features(self) -> None:
        for install in await anyio.to_thread.run_sync(features.installers):
            install(self)
        self._installed.set()

    def _picked_mode(self) -> Mode:
        if self.agent:  # `mode` holds it to its parent's.
            return self.agent.mode or "full"
        return cast(Mode, self.options.picked("mode") or self.settings.mode)

    def _mode_selector(self) -> Selector:
        choices = tuple(Choice(mode, description) for mode, description in MODES.items())
        return Selector("mode", "Mode", "mode", self._picked_mode(), choices)

    def _plain_launch(self, call: Call, command: str) -> Launch:
        launch = shell_launch(command, self.workspace.root, self.environment())
        return call.trial.enter(launch) if call.trial else launch
