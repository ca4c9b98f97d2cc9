"""A server's tools and resources, as tools of ours."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from acp_server.core.effects import Use
from acp_server.core.json_text import schema_problem
from acp_server.core.model import ToolSpec
from acp_server.core.text import fenced, one_line
from acp_server.features.mcp.offers import RemoteTool
from acp_server.features.mcp.server import RunningServer
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

Json = dict[str, Any]

LONGEST_NAME = 64  # The strictest limit among providers.
LONGEST_DESCRIPTION = 2048
_RESOURCES = RemoteTool(
    "read_resource",
    "Read one of this MCP server's resources. Without a URI, list them.",
    {"properties": {"uri": {"type": "string"}}},
    read_only=True,
)


class McpTool(Tool[Json]):
    """Calls one tool of an MCP server."""

    arguments = Json
    timeout = None  # Each server has its own.

    def __init__(self, server: RunningServer, remote: RemoteTool) -> None:
        self.server, self.remote = server, remote
        self.full_name = full_name(server.config.name, remote.name)  # For rules and hooks.
        self.name = _short_name(self.full_name)
        self.parallel = remote.read_only
        schema = {key: value for key, value in remote.schema.items() if key != "$schema"}
        parameters = {"properties": {}, **schema, "type": "object"}
        self.spec = ToolSpec(self.name, remote.description[:LONGEST_DESCRIPTION], parameters)

    def offered(self) -> bool:
        return self.server.state in ("ready", "starting")

    def parse(self, raw: Json) -> Json:
        """Check the arguments, so the user is not asked about a call that is bound to fail."""
        if problem := _misfit(raw, self.remote.schema):
            given = {key: value for key, value in raw.items() if value is not None}
            if _misfit(given, self.remote.schema):  # Models write null for "no value".
                raise self.bad_arguments(problem)
            return given
        return raw

    def intent(self, args: Json, workspace: Workspace) -> Intent:
        about = ", ".join(f"{key}={value!r}" for key, value in args.items())
        title = f"{self.server.config.name}: {self.remote.name}({one_line(about, 200)})"
        return Intent(title, (Use(self.full_name),), details=_details(args, len(about) > 200))

    async def run(self, args: Json, call: Call) -> Output:
        return await self.send(args)

    async def send(self, args: Json) -> Output:
        return await self.server.ask(lambda connection: connection.call(self.remote.name, args))


class ResourceTool(McpTool):
    """Lists or reads an MCP server's resources."""

    on_demand = True

    async def send(self, args: Json) -> Output:
        return await self.server.ask(lambda connection: connection.read(args.get("uri", "")))


def tools_of(server: RunningServer) -> list[McpTool]:
    """A server's tools. If two names become equal once made valid, the first is kept."""
    tools = [McpTool(server, remote) for remote in server.offers.tools]
    tools += [ResourceTool(server, _RESOURCES)] if server.offers.has_resources else []
    by_name: dict[str, McpTool] = {}
    for tool in tools:
        by_name.setdefault(tool.name, tool)
    return list(by_name.values())


def full_name(server: str, item: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{item}")


def _short_name(name: str) -> str:
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 7]}_{digest}"


def _details(args: Json, needed: bool) -> str:
    """The full arguments, if the title cuts them: the user must see all that they allow."""
    return fenced(json.dumps(args, indent=2, ensure_ascii=False), "json") if needed else ""


def _misfit(arguments: Json, schema: Json) -> str:
    # If the schema itself is invalid, the check is left to the server.
    with suppress(Exception):
        if found := schema_problem(arguments, schema):
            place, message = found
            return f"{message}, at {place}"
    return ""
