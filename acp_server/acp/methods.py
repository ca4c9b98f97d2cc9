"""The agent's side of ACP: one function for each method."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import anyio
import msgspec

from acp_server import __version__
from acp_server.acp import params, rpc, shapes, sign_in
from acp_server.acp.editor import Editor
from acp_server.acp.rpc import Json, RpcConnection, RpcError
from acp_server.app.host import FrontendFor, Host
from acp_server.config.loading import load_settings
from acp_server.config.settings import Settings
from acp_server.core.errors import AgentError, SignInNeeded, UnknownSession, UsageError
from acp_server.core.events import TitleShown
from acp_server.core.text import one_line
from acp_server.core.turns import Ending
from acp_server.journal.details import EditorInstructions
from acp_server.session.folders import checked_folders, set_further_folders
from acp_server.session.replay import replay
from acp_server.session.session import Session

PROTOCOL_VERSION = 1
PAGE = 100  # Sessions in one answer to `session/list`.
# Zed drops updates that come before, or just after, the answer that opens a session.
EDITOR_SETTLES = 0.1

CAPABILITIES = {
    "_meta": {"acp-agent/review": {}},
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {
        "list": {},
        "resume": {},
        "close": {},
        "delete": {},
        "title": {},
        "additionalDirectories": {},
        "systemPrompt": {},
    },
    "auth": {"logout": {}, "status": {}},
}


class Methods:
    """Handles the ACP requests of one connection."""

    def __init__(self, host: Host, connection: RpcConnection) -> None:
        self._host = host
        self._connection = connection
        self._can: params.Capabilities | None = None
        self._table: dict[str, tuple[type[params.Params], Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (params.Initialize, self._initialize),
            "authenticate": (params.Authenticate, self._authenticate),
            "logout": (params.Params, self._logout),
            "auth/status": (params.Params, self._auth_status),
            "session/new": (params.NewSession, self._new),
            "session/load": (params.LoadSession, partial(self._load, replaying=True)),
            "session/resume": (params.LoadSession, partial(self._load, replaying=False)),
            "session/list": (params.ListSessions, self._list),
            "session/close": (params.OneSession, self._close),
            "session/delete": (params.OneSession, self._delete),
            "session/prompt": (params.Prompt, self._prompt),
            "session/cancel": (params.OneSession, self._cancel),
            "session/set_title": (params.SetTitle, self._set_title),
            "session/set_mode": (params.SetMode, self._set_mode),
            "session/set_config_option": (params.SetOption, self._set_option),
            "_acp-agent/review": (params.OneTurn, self._review),
            "_acp-agent/prompts": (params.OneSession, self._prompts),
            "_acp-agent/take_back": (params.TakeBack, self._take_back),
        }

    async def handle(self, method: str, raw: Any) -> Json:
        if method not in self._table:
            raise RpcError(rpc.METHOD_NOT_FOUND, f"There is no method {method!r}.")
        if self._can is None and method != "initialize":
            raise RpcError(rpc.INVALID_REQUEST, "Send `initialize` first.")
        kind, run = self._table[method]
        try:
            return await run(params.parse(raw, kind))
        except AgentError as error:
            raise _rpc_error(error) from error

    async def _initialize(self, request: params.Initialize) -> Json:
        self._can = params.Capabilities.of(request.client_capabilities, request.client_info)
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": {"name": "acp-agent", "title": "acp-agent", "version": __version__},
            "agentCapabilities": CAPABILITIES,
            "authMethods": sign_in.methods(self._can),
        }

    async def _authenticate(self, request: params.Authenticate) -> Json:
        """Sign in. Most methods do that elsewhere, so the settings and keys are read again."""
        assert self._can
        if all(method["id"] != request.method_id for method in sign_in.methods(self._can)):
            raise UsageError(f"There is no sign-in method {request.method_id!r}.")
        if request.method_id == sign_in.CHATGPT["id"]:
            await (await _accounts()).continue_with_chatgpt(self._settings())
        self._host.models.pool.forget()
        await self._host.require_model(None)
        return {}

    async def _logout(self, _: params.Params) -> Json:
        try:
            await (await _accounts()).sign_out(self._settings())
        finally:
            self._host.models.pool.forget()
        return {}

    async def _auth_status(self, _: params.Params) -> Json:
        return {"state": await (await _accounts()).state(self._settings())}

    def _settings(self) -> Settings:
        return load_settings(None, self._host.flags).settings

    async def _new(self, request: params.NewSession) -> Json:
        cwd, folders = Path(request.cwd), checked_folders(request.additional_directories)
        session = await self._host.create(cwd, self._editor(cwd), request.mcp_servers)
        _keep_details(session, request, folders)
        return {"sessionId": session.id, **self._opened(session)}

    async def _load(self, request: params.LoadSession, replaying: bool) -> Json:
        cwd, servers = Path(request.cwd), request.mcp_servers
        folders = checked_folders(request.additional_directories)
        session = await self._host.load(request.session_id, self._editor(cwd), servers, cwd)
        _keep_details(session, request, folders)
        if replaying:
            for event in replay(session.journal.lines()):
                await session.user.emit(event)
                await anyio.lowlevel.checkpoint()
            if session.history.title:
                await session.user.emit(TitleShown(session.history.title))
        return self._opened(session)

    async def _list(self, request: params.ListSessions) -> Json:
        if not (request.cursor.isdecimal() and len(request.cursor) < 10):
            raise UsageError(f"{request.cursor!r} is not a valid cursor. Use `nextCursor`.")
        start = int(request.cursor)
        stored = self._host.store.summaries(Path(request.cwd) if request.cwd else None)
        # Editors open a session with every panel; those left empty are not worth listing.
        worthwhile = (s for s in stored if s.title or s.id in self._host.sessions)
        found = await anyio.to_thread.run_sync(list, islice(worthwhile, start, start + PAGE + 1))
        sessions = [
            {"sessionId": s.id, "cwd": s.cwd, "title": s.title or None, "updatedAt": s.updated}
            | ({"additionalDirectories": s.folders} if s.folders else {})
            for s in found[:PAGE]
        ]
        return {"sessions": sessions} | ({"nextCursor": str(start + PAGE)} if found[PAGE:] else {})

    async def _close(self, request: params.OneSession) -> Json:
        await self._host.close(request.session_id)
        return {}

    async def _delete(self, request: params.OneSession) -> Json:
        with suppress(UnknownSession):  # ACP asks that deleting twice succeed.
            await self._host.delete(request.session_id)
        return {}

    async def _prompt(self, request: params.Prompt) -> Json:
        session = self._host.session(request.session_id)
        try:
            ending = await session.prompt(request.message())
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):  # By `$/cancel_request`: the turn ends first.
                await session.stop()
            raise
        return _result(ending)

    async def _cancel(self, request: params.OneSession) -> Json:
        self._host.session(request.session_id).cancel()
        return {}

    async def _set_title(self, request: params.SetTitle) -> Json:
        if not (title := one_line(request.title)):
            raise UsageError("A title cannot be empty.")
        await self._host.set_title(request.session_id, title)
        return {"title": title}

    async def _set_mode(self, request: params.SetMode) -> Json:
        await self._host.session(request.session_id).options.pick("mode", request.mode_id)
        return {}

    async def _set_option(self, request: params.SetOption) -> Json:
        session = self._host.session(request.session_id)
        await session.ready()
        await session.options.pick(request.config_id, request.value)
        return {"configOptions": shapes.config_options(session.options.selectors())}

    async def _review(self, request: params.OneTurn) -> Json:
        session = self._host.session(request.session_id)
        await session.ready()
        return {"review": msgspec.to_builtins(await session.parts.reviewer.review(request.turn))}

    async def _prompts(self, request: params.OneSession) -> Json:
        session = self._host.session(request.session_id)
        await session.ready()
        return {"prompts": await session.parts.reviewer.prompts()}

    async def _take_back(self, request: params.TakeBack) -> Json:
        session = self._host.session(request.session_id)
        async with session.between_turns():
            reviewer = session.parts.reviewer
            message, review = await reviewer.take_back(request.turn, request.path, request.hunk)
        return {"message": message, "review": msgspec.to_builtins(review)}

    def _editor(self, cwd: Path) -> FrontendFor:
        assert self._can
        return partial(Editor, self._connection, self._can, cwd)

    def _opened(self, session: Session) -> Json:
        session.tasks.start_soon(_greet, session)
        return {
            "modes": shapes.modes(session.options.selector("mode")),
            "configOptions": shapes.config_options(session.options.selectors()),
        }


def _keep_details(session: Session, request: params.NewSession, folders: tuple[str, ...]) -> None:
    set_further_folders(session.journal, folders)
    if request.system_prompt:
        given = EditorInstructions(request.system_prompt.text)
        if given != session.history.records.last(EditorInstructions):
            session.journal.keep(given, lasting=True)


async def _accounts() -> ModuleType:
    return await anyio.to_thread.run_sync(import_module, "acp_server.app.accounts")


async def _greet(session: Session) -> None:
    """What follows the opening of a session, without holding it up."""
    parked = session.history.turn.parked
    await anyio.sleep(EDITOR_SETTLES)
    with suppress(AgentError):  # The first prompt meets the same error, and reports it.
        await session.ready()
        await session.parts.commands.show()
        if session.journal.damaged:
            lines = ", ".join(map(str, sorted(session.journal.damaged)))
            await session.user.warn_once(
                f"Skipped unreadable lines of {session.journal.path}: {lines}."
            )
        session.tasks.start_soon(session.options.list_models)
        session.tasks.start_soon(session.model.preload)
        if parked and session.history.turn.parked is parked:
            await session.resume()


def _result(ending: Ending) -> Json:
    """Build the prompt's response. A failure is an error: ACP 1 has no stop reason for it."""
    if ending.error and ending.verdict:
        raise _rpc_error(ending.error, shapes.verdict_meta(ending.verdict))
    return shapes.prompt_result(ending)


def _rpc_error(error: AgentError, data: Json | None = None) -> RpcError:
    codes = [
        (SignInNeeded, rpc.AUTH_REQUIRED),
        (UnknownSession, rpc.NOT_FOUND),
        (UsageError, rpc.INVALID_PARAMS),
    ]
    code = next((code for kind, code in codes if isinstance(error, kind)), rpc.INTERNAL_ERROR)
    return RpcError(code, str(error), data)
