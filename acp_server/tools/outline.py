"""The outline tool."""

from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.effects import Read
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.views import Location
from acp_server.source.outline import outline
from acp_server.source.syntax import MOST_TOKENS, is_too_large
from acp_server.tools.excerpts import not_found
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call


class OutlineArguments(Data):
    """List a source file's classes, functions and other symbols, with their lines."""

    path: str


class Outline(Tool[OutlineArguments]):
    """Lists the symbols of a source file."""

    name = "outline"
    arguments = OutlineArguments
    kind = "read"
    parallel = True
    on_demand = True

    def intent(self, args: OutlineArguments, workspace: Workspace) -> Intent:
        path = workspace.resolve(args.path)
        return Intent(
            f"Outline {workspace.label(path)}",
            (Read(path, workspace.link(args.path)),),
            (Location(str(path)),),
        )

    async def run(self, args: OutlineArguments, call: "Call") -> Output:
        path = call.workspace.resolve(args.path)
        text = await call.workspace.read(path)
        if text is None:
            raise await not_found(path, call)
        if await run_sync(is_too_large, text):
            size = f"over {MOST_TOKENS:,} words and signs"
            raise ToolError("unsupported", f"It is too large to outline: {size}. Use grep.")
        symbols = await run_sync(outline, path, text)
        if symbols is None:
            raise ToolError("unsupported", f"There is no parser for {path.name}. Use read_file.")
        lines = (f"{'  ' * s.depth}{s.first_line}-{s.last_line} {s.header}" for s in symbols)
        return Output("\n".join(lines) or "It defines no classes or functions.")
