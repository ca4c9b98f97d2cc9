"""The write_file tool."""

from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.effects import Change, Write
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.views import Location
from acp_server.source.notebooks import storable
from acp_server.tools.tool import Intent, Output, Proposal, Tool
from acp_server.workspace.encoding import to_lf
from acp_server.workspace.reconcile import BOM
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call


class WriteArguments(Data):
    """Create a file, or replace all of it."""

    path: str
    content: str


class WriteFile(Tool[WriteArguments]):
    """Proposes creating a file or replacing all of it."""

    name = "write_file"
    arguments = WriteArguments
    kind = "edit"

    def intent(self, args: WriteArguments, workspace: Workspace) -> Intent:
        if args.path.endswith("/"):
            raise ToolError("bad_arguments", "Name a file. Its folders are created with it.")
        path = workspace.resolve(args.path)
        effect = Write(path, workspace.link(args.path))
        return Intent(f"Write {workspace.label(path)}", (effect,), (Location(str(path)),))

    async def run(self, args: WriteArguments, call: "Call") -> Output | Proposal:
        path = call.workspace.resolve(args.path)
        before = await call.workspace.read(path)
        # A file that exists keeps its own line ends and mark.
        after = args.content if before is None else to_lf(args.content).removeprefix(BOM)
        after = await run_sync(storable, path.name, before, after)
        if after == before:
            return Output(f"{call.workspace.label(path)} has this content already.")
        return Proposal((Change(str(path), before, after),))
