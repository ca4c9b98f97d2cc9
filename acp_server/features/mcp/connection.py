"""One connection to an MCP server, through the official SDK. Import this in a thread."""

import base64
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
import mcp_types as types
from anyio.to_thread import run_sync
from mcp.client.client import Client
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from acp_server import __version__
from acp_server.config.mcp import McpServerSettings
from acp_server.core.errors import ToolError
from acp_server.core.messages import Image
from acp_server.features.mcp.mending import mend_listing, with_structured
from acp_server.features.mcp.offers import NeedsSignIn, Offers, RemotePrompt, RemoteTool
from acp_server.features.mcp.sign_in import tokens_for
from acp_server.models.network import certificates, proxy_url
from acp_server.processes.running import Supervised
from acp_server.tools.read_file import attachable_image
from acp_server.tools.tool import Output

MOST_PAGES = 100
Answer = TypeVar("Answer")
_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)

# Its failures reach the user as the server's state. Its own log might hold a URL with a key.
logging.getLogger("mcp").setLevel(logging.CRITICAL)
logging.getLogger("client").setLevel(logging.CRITICAL)


class McpConnection:
    """Lists what one server offers, and sends requests to it."""

    def __init__(
        self, settings: McpServerSettings, root: Path, environment: dict[str, str], log: TextIO
    ) -> None:
        self.news = anyio.Event()  # Its offers have changed, or it is `lost`.
        self.lost: Exception | None = None
        self._settings, self._root, self._environment, self._log = settings, root, environment, log
        self._has_spoken = False
        self._client: Client

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Connect. The older handshake is tried first, since the newer one crashes some servers."""
        kind = self._settings.type or ("stdio" if self._settings.command else None)
        attempts = [(kind or "http", "legacy"), (kind or "http", "auto")]
        attempts += [] if kind else [("sse", "legacy")]
        async with AsyncExitStack() as stack:
            failures = []
            for transport, mode in attempts:
                try:
                    self._client = await stack.enter_async_context(self._new(transport, mode))
                    break
                except Exception as error:
                    failures.append(error)
                    refused = isinstance(cause := root_cause(error), MCPError)
                    if not refused or isinstance(cause, ConnectionClosedError):
                        raise
            else:
                raise failures[0]
            self.news, self.lost = anyio.Event(), None
            yield

    async def offers(self) -> Offers:
        client = self._client
        can = client.server_capabilities
        tools = await _all(client.list_tools, "tools") if can.tools else []
        prompts = await _optional(client.list_prompts, "prompts") if can.prompts else []
        return Offers(
            tuple(map(_tool, tools)),
            tuple(map(_prompt, prompts)),
            bool(can.resources and await self._resources()),
            client.instructions or "",
        )

    async def call(self, tool: str, arguments: dict[str, Any]) -> Output:
        result = await self._ask(self._client.call_tool(tool, arguments))
        text, images = _content(result.content)
        text = with_structured(text, result.structured_content)
        return Output(text, failed=result.is_error, images=images)

    async def read(self, uri: str) -> Output:
        """Read a resource or, without a URI, list the resources."""
        if not uri:
            return Output("\n".join(await self._ask(self._resources())))
        text, images = _content((await self._ask(self._client.read_resource(uri))).contents)
        return Output(text, images=images)

    async def prompt(self, name: str, arguments: dict[str, str]) -> Output:
        result = await self._ask(self._client.get_prompt(name, arguments))
        text, images = _content([message.content for message in result.messages])
        return Output(text, images=images)

    async def _resources(self) -> list[str]:
        fixed = await _optional(self._client.list_resources, "resources")
        patterns = await _optional(self._client.list_resource_templates, "resource_templates")
        named = [(r.uri, r) for r in fixed] + [(r.uri_template, r) for r in patterns]
        return [f"{uri}: {resource.description or resource.name}" for uri, resource in named]

    async def _ask(self, request: Awaitable[Answer]) -> Answer:
        try:
            return await request
        except Exception as error:
            cause = root_cause(error)
            if isinstance(cause, ConnectionClosedError | SessionNotFoundError | NeedsSignIn):
                self._lose(cause)
                advice = "The connection to the server was lost; the call may have taken effect."
                raise ToolError("failed", f"{advice} It reconnects if it can.") from error
            raise ToolError("failed", explain(cause)) from error

    def _lose(self, why: Exception) -> None:
        self.lost = self.lost or why
        self.news.set()

    def _new(self, transport: str, mode: str) -> Client:
        async def hear(message: object) -> None:
            if isinstance(message, _CHANGES):
                self.news.set()

        async def roots(context: object) -> types.ListRootsResult:
            return types.ListRootsResult.model_validate({"roots": [{"uri": self._root.as_uri()}]})

        return Client(
            self._watched(transport),
            mode=mode,
            cache=None,
            message_handler=hear,
            list_roots_callback=roots,
            validate_tool_results=False,  # A result that strays from its schema is still a result.
            client_info=types.Implementation(name="acp-agent", version=__version__),
        )

    @asynccontextmanager
    async def _watched(self, transport: str) -> AsyncIterator[Any]:
        """Open the transport and notice when it closes.

        The SDK only notices at the next request.
        """
        streams = self._over_stdio() if transport == "stdio" else self._over_http(transport)
        async with streams as (read, write), anyio.create_task_group() as group:
            forward, received = anyio.create_memory_object_stream[Any]()

            async def relay() -> None:
                with forward, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in read:
                        self._has_spoken = True
                        mend_listing(getattr(getattr(message, "message", None), "result", None))
                        await forward.send(message)
                self._lose(ConnectionError("it closed the connection"))

            group.start_soon(relay)
            with received:
                yield received, write
            group.cancel_scope.cancel()

    @asynccontextmanager
    async def _over_stdio(self) -> AsyncIterator[Any]:
        program = Supervised()
        try:
            async with stdio_client(self._launch(program.mark), self._log) as streams:
                try:
                    yield streams
                finally:
                    if not self._has_spoken:  # The SDK would give it seconds to exit by itself.
                        await program.end()
        finally:
            await program.end()

    @asynccontextmanager
    async def _over_http(self, transport: str) -> AsyncIterator[Any]:
        url, auth = self._settings.url, await tokens_for(self._settings)
        timeout = httpx2.Timeout(30, read=None)  # A stream of events may be silent for long.
        options: dict[str, Any] = {
            "headers": self._settings.headers,
            "auth": auth,
            "timeout": timeout,
        }
        client = await run_sync(
            lambda: httpx2.AsyncClient(
                **options, verify=certificates(), proxy=proxy_url(url), trust_env=False
            )
        )

        def given(*_: object, **__: object) -> httpx2.AsyncClient:
            return client

        if transport == "sse":
            async with sse_client(url, httpx_client_factory=given) as streams:
                yield streams
        else:
            async with client, streamable_http_client(url, http_client=client) as streams:
                yield streams

    def _launch(self, mark: dict[str, str]) -> StdioServerParameters:
        settings = self._settings
        if data := settings.env.get("CLAUDE_PLUGIN_DATA"):
            os.makedirs(data, exist_ok=True)
        return StdioServerParameters(
            command=os.path.expanduser(settings.command),
            args=list(settings.args),
            env=self._environment | settings.env | mark,
            cwd=self._root / os.path.expanduser(settings.cwd),
        )


def root_cause(error: BaseException) -> Exception:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if any(isinstance(e, AuthorizationRequiredError) for e in (error, error.__cause__)):
        return NeedsSignIn()
    return error if isinstance(error, Exception) else ConnectionError(repr(error))


def explain(error: Exception) -> str:
    if isinstance(error, httpx2.HTTPStatusError):  # Its own words hold the URL.
        return f"HTTP {error.response.status_code}"
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        return str(error.__cause__) or type(error.__cause__).__name__
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


async def _all(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items: list[Any] = []
    cursor = None
    for _ in range(MOST_PAGES):
        page = await ask(cursor=cursor)
        items += getattr(page, field)
        if page.next_cursor in (None, "", cursor):
            break
        cursor = page.next_cursor
    return items


async def _optional(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """List all items, or none if that fails: many servers claim more than they implement."""
    try:
        return await _all(ask, field)
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except (MCPError, ValueError):
        return []


def _tool(tool: types.Tool) -> RemoteTool:
    read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return RemoteTool(tool.name, tool.description or tool.title or "", tool.input_schema, read_only)


def _prompt(prompt: types.Prompt) -> RemotePrompt:
    arguments = prompt.arguments or []
    required = tuple(each.name for each in arguments if each.required)
    about = prompt.description or prompt.title or prompt.name
    return RemotePrompt(prompt.name, about, tuple(each.name for each in arguments), required)


def _content(blocks: list[Any]) -> tuple[str, tuple[Image, ...]]:
    texts, images = [], []
    for block in (getattr(block, "resource", block) for block in blocks):
        data = getattr(block, "data", None) or getattr(block, "blob", "")
        if isinstance(block, types.TextContent | types.TextResourceContents):
            texts.append(block.text)
        elif isinstance(block, types.ResourceLink):
            texts.append(f"[Resource {block.uri}: {block.description or block.name}]")
        elif image := _image(data):
            images.append(image)
            texts.append("[An image is attached.]")
        else:
            texts.append(f"[{block.mime_type or 'Binary'} data, which cannot be shown.]")
    return "\n".join(texts), tuple(images)


def _image(data: str) -> Image | None:
    try:
        return attachable_image(base64.b64decode(data))
    except ValueError:
        return None
