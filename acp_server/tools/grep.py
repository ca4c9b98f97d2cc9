"""The grep tool."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.core.effects import Read
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.tools.excerpts import NOTE_ROOM, not_found
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.listing import find_files
from acp_server.workspace.search import BadPattern, Hit, search
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call


class GrepArguments(Data):
    """Search files for a regex."""

    pattern: str
    path: str = "."
    glob: str = ""


class Grep(Tool[GrepArguments]):
    """Searches files for a regular expression."""

    name = "grep"
    arguments = GrepArguments
    kind = "search"
    parallel = True

    def intent(self, args: GrepArguments, workspace: Workspace) -> Intent:
        if not args.pattern or "\n" in args.pattern or "\0" in args.pattern:
            raise ToolError("bad_arguments", "Give a pattern that matches within one line.")
        path = workspace.resolve(args.path or ".")
        where = "" if path == workspace.root else f" in {workspace.label(path)}"
        effect = Read(path, workspace.link(args.path or "."))
        return Intent(f"Search for {args.pattern}{where}", (effect,))

    async def run(self, args: GrepArguments, call: "Call") -> Output:
        path = call.workspace.resolve(args.path or ".")
        if not path.exists():
            raise await not_found(path, call)
        if path.is_dir():
            folder, names = path, await find_files(path, args.glob)
        else:
            folder, names = path.parent, [path.name]
        if not names:
            return Output("No files to search: check path and glob. Ignored files are left out.")
        try:
            return Output(await _matches(args.pattern, folder, names, call))
        except BadPattern as error:
            # Models search for `total(` and mean just that.
            matches = await _matches(re.escape(args.pattern), folder, names, call)
            return Output(f"{matches}\n[Searched as plain text. As a regex: {error}.]")


async def _matches(pattern: str, folder: Path, names: list[str], call: "Call") -> str:
    lines: list[str] = []
    room = call.room - NOTE_ROOM
    may_read = functools.cache(call.may_read)

    def take(hit: Hit) -> bool:
        nonlocal room
        if not may_read(hit.path):
            return True
        line = f"{call.workspace.label(hit.path)}:{hit.line}:{hit.text}"
        room -= len(line) + 1
        if lines and room < 0:
            return False
        lines.append(line)
        return True

    if not await search(pattern, folder, names, take):
        lines.append("[There are more matches. Narrow the pattern, path or glob.]")
    return "\n".join(lines) or "No matches."
