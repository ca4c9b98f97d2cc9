"""The open sessions of one process, and what they share."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from acp_server.config import paths
from acp_server.config.loading import Flags, load_settings
from acp_server.core.errors import UnknownSession, UsageError
from acp_server.core.events import TitleShown
from acp_server.core.frontend import Frontend
from acp_server.core.startup import importing
from acp_server.journal.details import Titled
from acp_server.journal.entries import Picked
from acp_server.journal.journal import Journal
from acp_server.journal.moving import note_folder
from acp_server.journal.store import Store
from acp_server.models.choice import configured_model
from acp_server.session.asker import Asker
from acp_server.session.model_choice import ModelServers, SessionModel, no_model
from acp_server.session.options import Options
from acp_server.session.parts import SessionParts
from acp_server.session.project import Project
from acp_server.session.recovery import end_crashed_turn
from acp_server.session.session import Session
from acp_server.workspace.watcher import Watcher
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.app.wiring import Wiring

# A front end is made for one session, whose id it is given.
FrontendFor = Callable[[str], Frontend]
McpServers = Sequence[dict[str, Any]]


class Host:
    """Creates, loads and closes sessions, and holds what they share."""

    def __init__(self, tasks: TaskGroup, flags: Flags) -> None:
        self.tasks = tasks  # For what outlives a session, such as a model's engine.
        self.flags = flags
        self.store = Store(paths.sessions_dir())
        self.watcher = Watcher(tasks)
        self.sessions: dict[str, Session] = {}
        self.models = ModelServers(tasks)
        self._wirings: dict[str, Wiring] = {}

    def session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            raise UnknownSession(session_id)
        return self.sessions[session_id]

    async def require_model(self, cwd: Path | None) -> None:
        settings = load_settings(cwd, self.flags).settings
        if configured_model(settings) or await self.models.discover(settings):
            return
        # The project may name one. The session then opens, so that its first turn can ask.
        if not configured_model(load_settings(cwd, self.flags, lambda _: True).settings):
            raise no_model(settings.model)

    async def features(self, session: Session) -> "Wiring":
        """A session's features, for a command that uses one outside a turn, as `undo` does."""
        await session.ready()
        return self._wirings[session.id]

    async def create(self, cwd: Path, frontend: FrontendFor, mcp: McpServers = ()) -> Session:
        _require_folder(cwd)
        await self.require_model(cwd)
        return await self.open(self.store.create(cwd), frontend, mcp)

    async def load(
        self, session_id: str, frontend: FrontendFor, mcp: McpServers = (), cwd: Path | None = None
    ) -> Session:
        """Open a stored session. This needs no model, so a conversation can always be read."""
        if session_id in self.sessions:
            await self.close(session_id, park="the session was loaded again")
        journal = await anyio.to_thread.run_sync(self.store.open, session_id)
        return await self.open(journal, frontend, mcp, cwd)

    async def open(
        self, journal: Journal, frontend: FrontendFor, mcp: McpServers = (), cwd: Path | None = None
    ) -> Session:
        """Open a session on a journal. `cwd` is for a project that has moved since it began."""
        try:
            session = self._assemble(journal, frontend(journal.header.id), cwd)
        except BaseException:
            journal.close()
            raise
        await self.tasks.start(session.live, partial(self._wire, session, mcp))
        self.sessions[session.id] = session
        return session

    async def close(self, session_id: str, park: str | None = None) -> None:
        session = self.session(session_id)
        await session.close(park)
        self.sessions.pop(session_id, None)
        self._wirings.pop(session_id, None)

    async def delete(self, session_id: str) -> None:
        if session_id in self.sessions:
            await self.close(session_id)
        await anyio.to_thread.run_sync(self.store.delete, session_id)

    async def set_title(self, session_id: str, title: str) -> None:
        """Rename a session, whether or not it is open."""
        if session := self.sessions.get(session_id):
            session.journal.keep(Titled(title), lasting=True)
            await session.user.emit(TitleShown(title))
        else:
            with closing(await anyio.to_thread.run_sync(self.store.open, session_id)) as journal:
                journal.keep(Titled(title), lasting=True)

    async def close_all(self, park: str) -> None:
        async with anyio.create_task_group() as tasks:
            for session in self.sessions.values():
                tasks.start_soon(session.close, park)
        self.sessions.clear()
        self._wirings.clear()

    def _assemble(self, journal: Journal, frontend: Frontend, cwd: Path | None) -> Session:
        cwd = cwd or Path(journal.header.cwd)
        _require_folder(cwd)
        workspace = Workspace(cwd, frontend.buffers)
        user = Asker(frontend, journal)
        project = Project(workspace, self.flags, journal, user)
        note_folder(journal, workspace.root)
        end_crashed_turn(journal, workspace)
        if journal.header.parent is None:
            # A flag outranks what was picked before, and still holds when the turn is resumed.
            for option in self.flags.settings.keys() & {"mode", "model"}:
                journal.append(Picked(option, self.flags.settings[option]))
        model = SessionModel(self.models, project, journal, user)
        options = Options(journal, user, project, model)
        return Session(journal, user, workspace, project, options, model)

    async def _wire(self, session: Session, mcp: McpServers) -> SessionParts:
        await anyio.to_thread.run_sync(_import_features)
        from acp_server.app.wiring import Surroundings, Wiring

        wiring = Wiring(session, Surroundings(self.store, self.watcher, mcp))
        self._wirings[session.id] = wiring
        return await wiring.parts()


@cache
def _import_features() -> None:
    """Import the features, and with them what the first request needs."""
    with importing():
        import_module("acp_server.models.pool").preload()
        import_module("acp_server.app.wiring")


@asynccontextmanager
async def open_host(flags: Flags) -> AsyncIterator[Host]:
    """Run a host. An exception from the body is raised as itself, not inside a group."""
    failure = None
    async with anyio.create_task_group() as tasks:
        host = Host(tasks, flags)
        try:
            yield host
        except Exception as error:
            failure = error
        finally:
            with anyio.CancelScope(shield=True):
                await host.close_all(park="the agent exited")
                await host.models.aclose()
            tasks.cancel_scope.cancel()
    if failure:
        raise failure


def _require_folder(cwd: Path) -> None:
    if not cwd.is_dir():
        raise UsageError(f"The workspace {cwd} is not a folder.")
