"""Connects the terminal interface to the daemon over ACP."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec

from acp_server import __version__
from acp_server.acp import rpc
from acp_server.acp.client import spawn_agent
from acp_server.acp.rpc import Json, RpcConnection, RpcError
from acp_server.core.review import Review
from acp_server.processes.running import Launch
from acp_server.terminal.conversation import Conversation, ConversationEntry, Judged, Note, Said
from acp_server.terminal.mentions import prompt_blocks
from acp_server.terminal.questions import Asked

CLOSING = 5  # Seconds for the daemon to end a turn and its commands.
HELLO = {
    "protocolVersion": 1,
    "clientInfo": {"name": "acp-agent-terminal", "version": __version__},
    "clientCapabilities": {
        "session": {"notices": {}},
        "elicitation": {"form": {}},
        "_meta": {"terminal_output": True},
    },
}


class Client:
    """Sends requests to the daemon, and holds the conversation and its open questions."""

    connection: RpcConnection

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd
        self.session_id = ""
        self.conversation = Conversation()
        self.questions: list[Asked] = []
        self.on_change: Callable[[], None] = lambda: None
        self._loading: dict[str, Conversation] = {}
        self._requests = 0
        self._resumed = False  # A parked turn goes on after loading, with no prompt of ours.

    @property
    def busy(self) -> bool:
        return bool(self._requests or self._resumed or self.questions)

    def add(self, entry: ConversationEntry) -> None:
        self.conversation.add(entry)
        self.on_change()

    async def open(self, session_id: str | None = None) -> None:
        """Open a new session or a stored one. If that fails, the current one stays open."""
        conversation, previous = Conversation(), self.session_id
        params = {"cwd": str(self.cwd), "mcpServers": []}
        if session_id:
            self._loading = {session_id: conversation}
            params["sessionId"] = session_id
        opened = await self.connection.request(f"session/{'load' if session_id else 'new'}", params)
        conversation.set_options(opened)
        self.conversation, self.session_id = conversation, session_id or opened["sessionId"]
        self._loading, self._resumed = {}, False
        self.on_change()
        if previous and previous != self.session_id:
            await self.connection.request("session/close", {"sessionId": previous})

    async def sessions(self) -> list[Json]:
        """List this workspace's sessions that are not empty, the latest first."""
        found, params = [], {"cwd": str(self.cwd)}
        while True:
            page = await self.connection.request("session/list", params)
            found += [session for session in page["sessions"] if session["title"]]
            if "nextCursor" not in page:
                return found
            params["cursor"] = page["nextCursor"]

    async def prompt(self, text: str) -> None:
        self.add(Said("user", text))
        try:
            with self._working():
                await self._request("session/prompt", prompt=prompt_blocks(text, self.cwd))
        except RpcError as error:
            if not error.data:  # Otherwise it carries the verdict, which has been shown.
                raise

    async def prompts(self) -> list[str]:
        """What the user asked in each turn, in the order by which `/rewind` numbers them."""
        return list((await self._request("_acp-agent/prompts"))["prompts"])

    async def review(self, turn: str | None = None) -> Review:
        answer = await self._request("_acp-agent/review", turn=turn)
        return msgspec.convert(answer["review"], Review)

    async def take_back(self, turn: str | None, path: str, hunk: str | None) -> tuple[str, Review]:
        """Undo one file or hunk. Return what happened, in Markdown, and what is left to review."""
        with self._working():
            answer = await self._request("_acp-agent/take_back", turn=turn, path=path, hunk=hunk)
        self.add(Said("agent", answer["message"], "taken back"))
        return answer["message"], msgspec.convert(answer["review"], Review)

    async def pick(self, option: str, value: str) -> None:
        result = await self._request("session/set_config_option", configId=option, value=value)
        self.conversation.set_options(result)
        self.on_change()

    async def cancel(self) -> None:
        await self.connection.notify("session/cancel", {"sessionId": self.session_id})

    async def park(self) -> None:
        """Leave the open questions unanswered, so that they are asked again after `--continue`."""
        if self.questions:
            with anyio.move_on_after(CLOSING):
                while self.busy:
                    for asked in self.questions:
                        asked.dismiss()
                    await anyio.sleep(0.05)

    async def close(self) -> None:
        with anyio.move_on_after(CLOSING, shield=True), suppress(RpcError):
            await self._request("session/close")

    def report(self, error: Exception) -> None:
        words = str(error)
        if words == "the connection closed":
            self._resumed = False
            self.questions.clear()
            words = "The agent has stopped. Quit, then run `acp-agent --continue`."
        self.add(Note(words, "error"))

    async def handle(self, method: str, params: Any) -> Json:
        match method:
            case "session/update":
                self._update(params["sessionId"], params["update"])
                return {}
            case "session/request_permission":
                return await self._ask(Asked.permission(params))
            case "elicitation/create":
                return await self._ask(Asked.form(params))
        raise RpcError(rpc.METHOD_NOT_FOUND, f"There is no method {method!r}.")

    def _update(self, session_id: str, update: Json) -> None:
        if session_id in self._loading:
            self._loading[session_id].take(update)
        elif session_id == self.session_id:
            self.conversation.take(update)
            if isinstance(self.conversation.entries[-1], Judged) and "content" in update:
                self._resumed = False
            self.on_change()

    async def _ask(self, asked: Asked) -> Json:
        self._resumed = self._resumed or not self._requests
        self.questions.append(asked)
        self.on_change()
        try:
            await asked.answered.wait()
            return asked.result
        finally:  # Also when the daemon withdraws it.
            self.questions = [each for each in self.questions if each is not asked]
            self.on_change()

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Wrap a request during which the daemon may ask questions."""
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1
            self.on_change()

    async def _request(self, method: str, **params: Any) -> Any:
        return await self.connection.request(method, {"sessionId": self.session_id, **params})


@asynccontextmanager
async def connect(launch: Launch, cwd: Path, stderr: int) -> AsyncIterator[Client]:
    """Start the daemon and yield a client. Exceptions from the block are not wrapped in a group."""
    client, failure = Client(cwd), None
    async with spawn_agent(launch, client.handle, stderr) as client.connection:
        try:
            await client.connection.request("initialize", HELLO)
            yield client
        except Exception as error:
            failure = error
        finally:
            await client.close()
    if failure:
        raise failure
