"""Lets sandboxed commands reach the hosts that the user allows, and asks about new ones.

Invariant: a connection goes to the very address that was checked, and every refusal is named to
the user and to the model.
"""

import base64
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import anyio
from anyio.abc import SocketStream, TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode, Run
from acp_server.core.errors import UsageError
from acp_server.core.events import CallShown
from acp_server.core.messages import ToolResult
from acp_server.core.questions import ALLOW, REJECT, Option, Question
from acp_server.core.text import code, inert
from acp_server.features.permissions.rules import Rules
from acp_server.features.web.addresses import is_private
from acp_server.models.network import proxy_url
from acp_server.policy.decisions import Allow, Ask, Deny
from acp_server.policy.hosts import decide_host, split_entry
from acp_server.policy.offers import Offer
from acp_server.sandbox.proxy import Blocked, Destination, Route, serve_forward, serve_proxy
from acp_server.session.asker import Asker
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal

_CONNECT_WITHIN = 30  # Seconds.
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_PRIVATE = "it has a private address, and `sandbox.allow_hosts` does not list it"
_NOT_LISTED = "`sandbox.allow_hosts` does not list it, and only a running shell call can ask"


@dataclass
class _Asking:
    """A running call, on whose behalf the user can be asked."""

    call: Call
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)  # Around the command.
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    questions: set[anyio.CancelScope] = field(default_factory=set)
    stop: Exception | None = None  # Why the turn must stop, such as a question that was parked.


class Network(CallHook):
    """Opens the session's loopback and its proxy, and decides on each connection."""

    def __init__(
        self, rules: Rules, mode: Callable[[], Mode], user: Asker, tasks: TaskGroup
    ) -> None:
        self._rules = rules
        self._mode = mode
        self._user = user
        self._tasks = tasks
        self._opening = anyio.Lock()
        self._port: int | None = None  # The proxy's; 0 if there can be none.
        self._forwarded: dict[Destination, anyio.CancelScope] = {}
        self._asking: _Asking | None = None
        self._news: dict[str, None] = {}  # For the model.

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        runs = any(isinstance(effect, Run) for effect in call.intent.effects)
        if runs and not call.unsandboxed and self._rules.support().backend:
            await self._open()
        # The checks must not stop for a question, and `plan` mode sends nothing to a new host.
        if call.tool.name not in ("shell", "task") or self._mode() == "plan":
            return await run()
        self._asking = asking = _Asking(call)
        try:
            with asking.scope:
                done = await run()
                if asking.lock.locked():  # The command has given up, but the answer still counts.
                    async with asking.lock:
                        call.notes.append("[The user was asked meanwhile: it may work now.]")
        finally:
            self._asking = None
            for question in asking.questions:
                question.cancel()
            if stop := asking.stop or (asking.questions and self._user.parking):
                raise stop
        return done

    async def after(self, call: Call, result: ToolResult) -> None:
        call.notes += self._take_news()

    async def tell_model(self, turn: Turn) -> None:
        """Name the hosts that background tasks were refused between calls."""
        if news := self._take_news():
            turn.tell("\n".join(news))

    def _take_news(self) -> list[str]:
        news, self._news = list(self._news), {}
        return news

    async def _open(self) -> None:
        sandbox = self._rules.sandbox
        async with self._opening:
            if self._port is None and not sandbox.settings.network:
                listening = await run_sync(sandbox.listen, 0)
                self._port = listening.getsockname()[1] if listening else 0
                if listening:
                    self._tasks.start_soon(serve_proxy, listening, self._connect)
            if self._port and not sandbox.settings.network:
                await self._forward_listed_ports()
        sandbox.proxy_variables = self._variables()
        if sandbox.settings.allow_hosts and self._port == 0:
            await self._user.warn_once(
                "`sandbox.allow_hosts` has no effect here: it needs bubblewrap and `nsenter`."
            )

    def _variables(self) -> dict[str, str]:
        settings = self._rules.sandbox.settings
        if settings.network or not self._port:
            return {}
        whole = {host for host, port in map(split_entry, settings.allow_hosts) if not port}
        direct = ",".join(name for name in _LOCAL_NAMES if name not in whole)
        url = f"http://127.0.0.1:{self._port}"
        found = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": direct}
        return found | {name.upper(): value for name, value in found.items()}

    async def _forward_listed_ports(self) -> None:
        """Programs go straight to a local port, so each listed one is opened in the sandbox too."""
        entries = map(split_entry, self._rules.sandbox.settings.allow_hosts)
        wanted = {Destination(h, p) for h, p in entries if h in _LOCAL_NAMES and p and p < 65536}
        for target in self._forwarded.keys() - wanted:
            self._forwarded.pop(target).cancel()
        for target in wanted - self._forwarded.keys():
            self._forwarded[target] = scope = anyio.CancelScope()
            if listening := await run_sync(self._rules.sandbox.listen, target.port):
                self._tasks.start_soon(_forward, scope, listening, target)

    async def _connect(self, target: Destination, tunnel: bool) -> Route:
        try:
            may_be_private = await self._permit(target)
            with anyio.fail_after(_CONNECT_WITHIN):
                if own := await self._sandboxs_own(target):
                    return Route(own)
                return await _reach(target, tunnel, may_be_private)
        except Blocked as refusal:
            text = f"The sandbox blocked a connection to {inert(str(target))[:300]}: {refusal}."
            if len(self._news) < 10:
                self._news[f"[{text}]"] = None
            await self._user.warn_once(text)
            raise Blocked(text) from None

    async def _permit(self, target: Destination) -> bool:
        """Return whether the host may have a private address. Raises `Blocked`."""
        decision = self._decide(target)
        if isinstance(decision, Ask) and _is_private_name(target.host):
            raise Blocked(_PRIVATE)
        if isinstance(decision, Ask) and (asking := self._asking):
            async with asking.lock:  # An installer opens many connections at once.
                decision = self._decide(target)
                if isinstance(decision, Ask) and self._asking is asking:
                    decision = await self._ask(asking, target, decision)
        if isinstance(decision, Allow):
            return decision.named
        raise Blocked(decision.reason if isinstance(decision, Deny) else _NOT_LISTED)

    def _decide(self, target: Destination) -> Allow | Ask | Deny:
        listed = self._rules.sandbox.settings.allow_hosts
        return decide_host(target.host, target.port, listed, self._rules.book.rules)

    async def _ask(self, asking: _Asking, target: Destination, ask: Ask) -> Allow | Deny:
        offers = [Offer(ALLOW), Offer(REJECT)]
        if ask.rules:
            session = Option(ALLOW.id, "Allow in this session", "allow_once")
            always = Option("allow_always", f"Always allow {ask.rules[0]}", "allow_always")
            offers[:1] = Offer(session, ask.rules, for_session=True), Offer(always, ask.rules)
        view, title = asking.call.view, f"Connect to {target.host}"
        about = replace(view, id=f"{view.id}_{target.host}", title=title, kind="fetch", text="")
        reason = f"{code(inert(view.title))} wants to reach {code(str(target))}. {ask.reason}"
        about = replace(about, command=None, status="pending")
        question = Question(about, tuple(offer.option for offer in offers), reason.strip())
        with anyio.CancelScope() as scope:
            asking.questions.add(scope)
            try:
                answer = await self._user.ask(question)
            except Exception as stop:
                asking.stop = stop
                asking.scope.cancel()
                await anyio.sleep_forever()  # Until the command is gone: it must not go on.
            asking.questions.discard(scope)
            ended = replace(about, status="completed" if answer.option.allows else "failed")
            await self._user.emit(CallShown(ended))
            if not answer.option.allows:
                said = f" and said: {answer.feedback}" if answer.feedback else ""
                return Deny(f"the user rejected it{said}")
            if taken := next((o for o in offers if o.option == answer.option and o.rules), None):
                self._rules.save(taken)
            return Allow()
        raise ConnectionAbortedError("the command was stopped")

    async def _sandboxs_own(self, target: Destination) -> SocketStream | None:
        """A local name that goes through the proxy still means the sandbox's own server first."""
        if target.host not in _LOCAL_NAMES:
            return None
        connected = await run_sync(self._rules.sandbox.connect, target.port)
        return await SocketStream.from_socket(connected) if connected else None


async def _forward(scope: anyio.CancelScope, listening: socket.socket, target: Destination) -> None:
    with scope:
        await serve_forward(listening, target)


async def _reach(target: Destination, tunnel: bool, may_be_private: bool) -> Route:
    addresses = []
    with suppress(OSError, UnicodeError):  # Behind a proxy, only that may know the name.
        found = await anyio.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not may_be_private and any(map(is_private, addresses)):
        raise Blocked(_PRIVATE)
    if upstream := _upstream(f"{'https' if tunnel else 'http'}://{target}"):
        return await _through(upstream)
    failure = OSError(f"{target.host} has no address")
    for address in addresses:
        try:
            return Route(await anyio.connect_tcp(address, target.port))
        except OSError as error:
            failure = error
    raise failure


def _upstream(url: str) -> str | None:
    try:
        return proxy_url(url)
    except UsageError as error:
        raise Blocked(str(error).rstrip(".")) from error


async def _through(proxy: str) -> Route:
    """Connect to the user's own proxy."""
    url = urlsplit(proxy)
    if url.scheme != "http":
        raise Blocked(f"your proxy speaks {url.scheme}, and the sandbox can use only http://")
    secret = f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()
    header = (b"Proxy-Authorization", b"Basic " + base64.b64encode(secret))
    stream = await anyio.connect_tcp(url.hostname or "", url.port or 80)
    return Route(stream, (header,) if url.username else ())


def _is_private_name(host: str) -> bool:
    """Whether no answer could open it, so that asking would be pointless."""
    try:
        return is_private(host)
    except ValueError:
        return host == "localhost"
